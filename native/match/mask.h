/* A state's allowed tokens. The tables own these records until the next epoch. */
#ifndef LX_MASK_H
#define LX_MASK_H

#include "match/tables.h"

/* Mostly pointers to tokens that the vocabulary holds. Runs that are masks come first. */
typedef struct lx_mask {
    uint64_t farthest; /* no allowed token leads to a longer shortest completion */
    const uint32_t *singles;
    uint32_t single_count, run_count;
    lx_tokens runs[];
} lx_mask;

/* The same tokens, by the item that they lead to. */
typedef struct lx_successors {
    size_t count;
    lx_successor at[];
} lx_successors;

const lx_mask *lx_mask_of(lx_tables *tables, lx_item_set *state);
lx_successors *lx_find_successors(lx_tables *tables, lx_item_set *state);
/* Overwrites the vocabulary's words of `out`. End tokens are left out. */
void lx_write_mask(const lx_vocabulary *vocabulary, const lx_mask *mask, uint32_t *out);
/* The span of a lexeme's item below `cursor`, and in *follow the state after the lexeme. */
const lx_span *lx_item_span(lx_tables *tables, const lx_item *item, lx_cursor cursor, bool by_state,
                            lx_item_set **follow);

#endif
