/* A program: a grammar as the compiler hands it over, and as saved tables store it.
 *
 * It is 32-bit words and then bytes: the counts of nodes, automata and strings; the nodes; the automata; and the
 * strings, in UTF-8 with 0xFF between them. Node 0 is the root. Nodes take their strings in turn. `children` is a count
 * and that many node numbers, and LX_NONE stands for no maximum.
 *
 *   LITERALS     string count
 *   LEXEME       automaton, spelling, whether it counts tokens, min, max, count of excluded strings
 *   TOKEN        negated, or text, first id, last id; if the ids are LX_NONE, one string
 *   DYNAMIC      callback, whether it may be empty
 *   SEQUENCE     children
 *   ALTERNATION  children
 *   REPEAT       min, max, children (the body)
 *   SEPARATED    nonempty, has rest, children (separator, members, rest), whether each member is required
 *   DISTINCT     min, max, children (separator, parts)
 *   GRAPH        state count, children (labels), each edge's source and target, whether each state accepts
 *
 * Format 2 adds these. A DISTINCT is a LIST whose heads are empty and whose parts are all optional.
 *
 *   LIST         min, max, is ordered, has rest, children (separator, tails, rest), whether each part is required;
 *                a string, its head, for each part
 *   FRESH        flags, children (none)
 *
 * An automaton is its state count, and for each state whether it accepts, its edge count, and for each edge the first
 * and last code point and the target. */
#ifndef LX_PROGRAM_H
#define LX_PROGRAM_H

#include "lexeme/lexeme.h"

typedef enum {
    LX_OP_LITERALS,
    LX_OP_LEXEME,
    LX_OP_TOKEN,
    LX_OP_DYNAMIC,
    LX_OP_SEQUENCE,
    LX_OP_ALTERNATION,
    LX_OP_REPEAT,
    LX_OP_SEPARATED,
    LX_OP_DISTINCT,
    LX_OP_GRAPH,
    LX_OP_LIST,
    LX_OP_FRESH
} lx_op;

typedef enum {
    LX_IS_CHECKED = 1,  /* always set */
    LX_MAY_RUN_OUT = 2, /* a text can begin a value of which every ending is a repeat */
    LX_IS_COUNTED = 4   /* the container needs two or more such values */
} lx_fresh_flag;

typedef struct {
    lx_op op;
    const uint32_t *fields;   /* the words after the op */
    const uint32_t *children; /* followed by the node's last words */
    uint32_t child_count;
    uint32_t first_string, string_count;
} lx_program_node;

typedef struct {
    const uint32_t *words;
    size_t word_count;
} lx_flat_automaton;

typedef struct {
    lx_program_node *nodes;
    lx_flat_automaton *automata;
    lx_string *strings;
    uint32_t node_count, automaton_count, string_count;
    uint32_t format; /* the lowest that has all of its nodes */
} lx_program;

/* Checks every number in `data`, which is aligned and outlives the result. The arena owns the rest. */
lx_program lx_program_read(const uint8_t *data, size_t size, lx_arena *arena);
/* Splits `count` strings at 0xFF, and numbers them. The arena owns the array. */
lx_string *lx_split_strings(const uint8_t *data, size_t size, uint32_t count, lx_arena *arena);

#endif
