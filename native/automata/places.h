/* The places in an expression: the states of a nondeterministic automaton that is built as it is walked.
 * A job owns all of their memory. See places.c. */
#ifndef LX_PLACES_H
#define LX_PLACES_H

#include "expression.h"

/* The places with no term: the end of the text, and any rest of the text. */
enum { LX_PLACE_END, LX_PLACE_ANYTHING };

typedef struct {
    uint32_t term;
    uint32_t progress; /* the characters, parts or copies that are done */
    uint32_t then;     /* the place after the term */
    uint32_t id;
    uint32_t family; /* a hash that is equal where one place may cover another, or 0 if none can */
    uint32_t visit;  /* for the walker's use */
    uint32_t successor_count;
    uint32_t *successors; /* NULL until lx_place_expand() */
} lx_place;

typedef struct {
    lx_job *job;
    const lx_expression *expression;
    LX_VECTOR(lx_place *) all;
} lx_places;

lx_places lx_places_new(lx_job *job, const lx_expression *expression);
/* The place at the start of `term`, after which comes the place `then`. */
uint32_t lx_place_before(lx_places *places, uint32_t term, uint32_t then);
/* Fills in the successors. A text, a set or an assertion has one. */
void lx_place_expand(lx_places *places, lx_place *place);
/* True only if every text that matches from `other` matches from `place`. */
bool lx_place_covers(lx_places *places, uint32_t place, uint32_t other);

#endif
