/* The tokens that begin the unused heads of a long list.
 *
 * Thousands of tokens may, and each pick removes a few. So the parts are cut into blocks, and a block's tokens are kept
 * for its node in the tree of used parts. A pick changes one block, and the next mask shares all the others. The tries
 * are intersected once for each block; after that its tokens are only filtered. */
#include "match/mask.h"
#include "match/memory.h"

/* All the tokens of a block, whatever is used. */
typedef struct {
    const struct lx_head_token *tokens;
    const lx_node_pair *head_ends;
    size_t token_count, head_end_count;
    bool is_known;
} whole_block;

static const whole_block *whole_block_of(lx_tables *tables, const lx_item *item, lx_cursor cursor, uint32_t low) {
    lx_workspace *w = tables->workspace;
    const lx_list *list = lx_position_of(tables, item)->list;
    lx_note_key key = {lx_used_above(&list->empty, low, LX_BLOCK_HEIGHT), cursor.node, LX_WHOLE_BLOCK, item->at};
    whole_block *block = lx_note(tables, key, sizeof *block);
    if (block->is_known) return block;
    const lx_trie_node *literals = tables->network.literals.at, *root = literals + list->trie;
    size_t visits = 0;
    w->head_tokens.size = w->head_ends.size = 0;
    for (lx_pair_children(&w->pairs, (lx_node_pair){cursor.node, literals + item->at}); w->pairs.size; visits++) {
        lx_node_pair pair = w->pairs.at[--w->pairs.size];
        uint32_t first = LX_MAX(low, pair.literal->first);
        uint32_t end = LX_MIN(low + LX_BLOCK_PARTS, list->ends[pair.literal - root]);
        if (first >= end) continue;
        lx_tokens tokens = lx_ids_at(cursor.ids, pair.token);
        for (uint32_t at = 0; at < tokens.count; at++)
            LX_PUSH(w->head_tokens,
                    (struct lx_head_token){tokens.ids[at], (uint8_t)(first - low), (uint8_t)(end - low)});
        if (!pair.token->fanout) continue;
        if (pair.literal->ends) LX_PUSH(w->head_ends, pair);
        lx_pair_children(&w->pairs, pair);
    }
    lx_spend(&tables->work, visits);
    lx_arena *arena = &tables->states.arena;
    *block =
        (whole_block){LX_COPY(arena, w->head_tokens.at, w->head_tokens.size),
                      LX_COPY(arena, w->head_ends.at, w->head_ends.size), w->head_tokens.size, w->head_ends.size, true};
    return block;
}

/* For each n up to the size of a block, how many of its first n parts are unused. */
static void count_unused(const lx_used *block, uint8_t *counts) {
    counts[0] = 0;
    for (uint32_t at = 0, bits = 0; at < LX_BLOCK_PARTS; at++, bits >>= 1) {
        if (at % LX_LEAF_PARTS == 0) bits = block->halves[at / LX_LEAF_PARTS / 2]->halves[at / LX_LEAF_PARTS % 2]->bits;
        counts[at + 1] = (uint8_t)(counts[at] + !(bits & 1));
    }
}

_Static_assert(LX_BLOCK_HEIGHT == 2, "count_unused() descends two levels");

const lx_block_tokens *lx_block_tokens_of(lx_tables *tables, const lx_item *item, lx_cursor cursor, uint32_t first) {
    const lx_used *used = lx_used_above(lx_memory_of(tables, item), first, LX_BLOCK_HEIGHT);
    lx_block_tokens *block =
        lx_note(tables, (lx_note_key){used, cursor.node, LX_BLOCK_TOKENS, item->at}, sizeof *block);
    if (block->is_known) return block;
    const whole_block *whole = whole_block_of(tables, item, cursor, first);
    lx_words *kept = &tables->workspace->subset;
    uint8_t unused[LX_BLOCK_PARTS + 1];
    uint32_t count = 0;
    if (whole->token_count) count_unused(used, unused);
    LX_RESERVE(*kept, whole->token_count);
    for (size_t at = 0; at < whole->token_count; at++) {
        kept->at[count] = whole->tokens[at].token;
        count += unused[whole->tokens[at].first] != unused[whole->tokens[at].end];
    }
    lx_spend(&tables->work, whole->token_count / 8);
    lx_tokens tokens = {LX_COPY(&tables->states.arena, kept->at, count), NULL, count};
    *block = (lx_block_tokens){tokens, whole->head_ends, whole->head_end_count, true};
    return block;
}
