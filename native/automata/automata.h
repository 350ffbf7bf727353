/* The compiler's automaton algebra: pure functions from words to words, safe to call from any thread.
 *
 * An automaton is its number of states, then for each state whether it accepts, its number of edges, and three words
 * an edge: first code point, last code point, target. State 0 starts, and edges are sorted and disjoint. Every result
 * is canonical, so equal languages are equal words: it is minimal, has no state that cannot accept (but the start of
 * the empty language), and is numbered breadth first. An edge spans the surrogates or stops short of them. */
#ifndef LX_AUTOMATA_H
#define LX_AUTOMATA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { LX_AUTOMATON_OK = 0, LX_AUTOMATON_NO_MEMORY, LX_AUTOMATON_LIMIT, LX_AUTOMATON_MALFORMED } lx_outcome;

/* An expression is a list of nodes, the root first. A node is its kind, the number of words that follow, and those
 * words. Nodes name each other by index, and may form cycles through the last part of a sequence. */
typedef enum {
    LX_EXPRESSION_TEXT = 0,    /* code points */
    LX_EXPRESSION_SET,         /* pairs of first and last code point, sorted and disjoint */
    LX_EXPRESSION_SEQUENCE,    /* parts */
    LX_EXPRESSION_ALTERNATION, /* options */
    LX_EXPRESSION_REPEAT,      /* body, least count, greatest count or UINT32_MAX */
    LX_EXPRESSION_AHEAD,       /* body, negated: the whole rest of the text matches the body */
    LX_EXPRESSION_BEHIND       /* body, negated: the whole text so far matches the body */
} lx_expression_kind;

typedef enum { LX_INTERSECTION = 0, LX_UNION, LX_DIFFERENCE } lx_operation;

/* Words that the caller owns, and frees with lx_automaton_free(). */
typedef struct {
    uint32_t *words;
    size_t size;
    uint64_t work; /* the elementary steps that the call took, also if it failed */
} lx_automaton;

typedef struct {
    int64_t shortest;    /* -1 if nothing is accepted */
    int64_t longest;     /* -1 if there is no bound */
    bool always_extends; /* every state has an edge */
} lx_extent;

/* Inputs are native 32-bit words at any alignment, and their sizes count bytes. `max_states` bounds the automaton
 * before it is minimised, and `max_work` the elementary steps, which take a few nanoseconds each. */
lx_outcome lx_automaton_determinize(const char *expression, size_t size, uint32_t max_states, uint64_t max_work,
                                    lx_automaton *result);
lx_outcome lx_automaton_combine(lx_operation operation, const char *left, size_t left_size, const char *right,
                                size_t right_size, uint32_t max_states, uint64_t max_work, lx_automaton *result);
void lx_automaton_free(lx_automaton *automaton);

/* `automaton` is canonical. */
lx_outcome lx_automaton_measure(const char *automaton, size_t size, lx_extent *extent);
/* `text` is one word a code point. */
lx_outcome lx_automaton_accepts(const char *automaton, size_t size, const char *text, size_t text_size, bool *accepts);

#endif
