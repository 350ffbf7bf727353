/* The tokens that a state allows, in two forms: a mask for ordinary steps, and successors for the token budget. The
 * tables own both until the next epoch. */
#ifndef LX_MASK_H
#define LX_MASK_H

#include "match/tables.h"

/* In a mask's fresh_flags: a token may go on after it passes a FRESH position, and it may pass a second one. */
enum { LX_READS_ON = 1 << 8, LX_PASSES_TWO = 1 << 9 };

/* A union of single tokens and of runs, which are token sets shared with spans and tries. Bit masks come first. */
typedef struct lx_mask {
    uint64_t farthest; /* an upper bound on the distance after any allowed token */
    const uint32_t *singles;
    uint32_t single_count, run_count;
    unsigned fresh_flags; /* of the FRESH positions that a token may pass */
    lx_tokens runs[];
} lx_mask;

/* The same tokens, grouped by the item that they lead to. */
typedef struct lx_successors {
    size_t count;
    lx_successor at[];
} lx_successors;

const lx_mask *lx_mask_of(lx_tables *tables, lx_item_set *state);
/* Unless `token` is LX_NONE, successors that do not hold it may be left out. */
lx_successors *lx_find_successors(lx_tables *tables, lx_item_set *state, uint32_t token);
/* Overwrites the mask `out`. End tokens are left out. */
void lx_write_mask(const lx_vocabulary *vocabulary, const lx_mask *mask, uint32_t *out);
/* The span of a lexeme item on the tokens below `cursor`. Sets *follow to the state after the lexeme. */
const lx_span *lx_item_span(lx_tables *tables, const lx_item *item, lx_cursor cursor, bool by_state,
                            lx_item_set **follow);

/* What the heads of a block of parts have in common with a trie of tokens. */
typedef struct {
    const lx_used *used; /* the block's node in the latest memory that was asked about */
    lx_tokens tokens;    /* those that end inside a head which that memory has not used */
    const struct lx_head_token *all;
    const lx_node_pair *head_ends; /* where any of its heads ends inside a token */
    uint32_t all_count, head_end_count;
} lx_head_block;

/* The blocks below a list item whose memory has spare room and whose parts can all be completed. The next call may
 * change the blocks, but not their arrays. */
const lx_head_block *lx_head_blocks(lx_tables *tables, const lx_item *item, lx_cursor cursor, uint32_t *count);

/* Reads each text token of the mask `tokens` from `state`, and clears those that are not allowed. Returns the greatest
 * distance after one. With by_state, the workspace's `reached` groups them by the state that they lead to. */
uint64_t lx_run_tokens(lx_tables *tables, lx_item_set *state, uint32_t *tokens, bool by_state);

#endif
