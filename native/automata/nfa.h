/* The NFA of an expression, which is built as it is walked. A job owns all of its memory. */
#ifndef LX_NFA_H
#define LX_NFA_H

#include "automata/expression.h"

/* The two states with no term: one matches only the end of the text, the other any rest of it. */
enum { LX_NFA_END, LX_NFA_ANYTHING };

typedef struct {
    uint32_t term;
    uint32_t progress; /* the characters, parts or copies that are done */
    uint32_t then;     /* the state after the term */
    uint32_t id;
    uint32_t family; /* a hash shared by states that may subsume one another, or 0 */
    uint32_t visit;  /* for the walker's use */
    uint32_t successor_count;
    uint32_t *successors; /* NULL until lx_nfa_expand() */
} lx_nfa_state;

typedef struct {
    lx_job *job;
    const lx_expression *expression;
    LX_VECTOR(lx_nfa_state *) all;
} lx_nfa;

lx_nfa lx_nfa_new(lx_job *job, const lx_expression *expression);
/* The state at the start of `term`, which goes on to the state `then`. */
uint32_t lx_nfa_enter(lx_nfa *nfa, uint32_t term, uint32_t then);
/* Fills in the successors. A text, a set or an assertion has one. */
void lx_nfa_expand(lx_nfa *nfa, lx_nfa_state *state);
/* True only if every text that matches from `other` also matches from `state`. */
bool lx_nfa_subsumes(lx_nfa *nfa, uint32_t state, uint32_t other);

#endif
