/* Deterministic automata as the algorithms hold them. A job owns all of their memory.
 *
 * Edges are labelled with ranges of symbols. A symbol is a letter or, while determinising, a class of letters. Letters
 * number the code points with the surrogates left out, so that no algorithm has to think of them. */
#ifndef LX_DFA_H
#define LX_DFA_H

#include "automata/job.h"

enum { LX_FIRST_SURROGATE = 0xD800, LX_SURROGATE_COUNT = 0x800, LX_LETTER_COUNT = 0x110000 - LX_SURROGATE_COUNT };

/* The number of letters below a code point, which is at most 0x110000. */
static inline uint32_t lx_letters_below(uint32_t code_point) {
    if (code_point <= LX_FIRST_SURROGATE) return code_point;
    return LX_MAX(code_point - LX_SURROGATE_COUNT, (uint32_t)LX_FIRST_SURROGATE);
}

/* The symbols from `start` up to but not including `end`. */
typedef struct {
    uint32_t start, end, target;
} lx_arc;

typedef struct {
    uint32_t first_arc, end_arc;
    bool accepting;
} lx_dfa_state;

typedef struct {
    LX_VECTOR(lx_dfa_state) states;
    LX_VECTOR(lx_arc) arcs;
} lx_dfa;

/* Letters cut into intervals, and those grouped into classes, which are numbered by their first letter. */
typedef struct {
    lx_keys cuts; /* interval i runs from cuts[i] to cuts[i + 1] */
    uint32_t *class_of_interval;
    uint32_t *next_in_class;  /* by interval, ending with LX_NONE */
    uint32_t *first_interval; /* by class */
    uint32_t class_count;
} lx_alphabet;

void lx_dfa_add_state(lx_job *job, lx_dfa *dfa, bool accepting);
/* Adds to the last state, after its other arcs. */
void lx_dfa_add_arc(lx_job *job, lx_dfa *dfa, lx_arc arc);
/* Returns the state that `key` stands for. A new one is numbered by adding the key's id to `queue`. */
uint32_t lx_dfa_state_for(lx_job *job, lx_words *queue, lx_list *key);

lx_dfa lx_dfa_read(lx_job *job, const char *bytes, size_t size);
/* `alphabet` is NULL if the symbols are letters. The caller owns the result. */
lx_automaton lx_dfa_write(lx_job *job, const lx_dfa *dfa, const lx_alphabet *alphabet);
/* The canonical automaton of the same language. */
lx_dfa lx_dfa_minimize(lx_job *job, const lx_dfa *dfa);

#endif
