/* The tokens that begin the unused heads of a long list.
 *
 * Thousands of tokens may, and each pick removes a few. So the parts are cut into blocks, and a block's tokens are kept
 * with its node in the tree of used parts. A pick changes one block, and the next mask shares all the others. The tries
 * are intersected once for each block; after that its tokens are only filtered. */
#include "match/mask.h"
#include "match/memory.h"

static void intersect_block(lx_tables *tables, const lx_item *item, lx_cursor cursor, uint32_t low,
                            lx_head_block *block) {
    lx_workspace *w = tables->workspace;
    const lx_list *list = lx_position_of(tables, item)->list;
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
    block->all = LX_COPY(&tables->states.arena, w->head_tokens.at, w->head_tokens.size);
    block->all_count = (uint32_t)w->head_tokens.size;
    block->head_ends = LX_COPY(&tables->states.arena, w->head_ends.at, w->head_ends.size);
    block->head_end_count = (uint32_t)w->head_ends.size;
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

static void filter_block(lx_tables *tables, const lx_used *used, lx_head_block *block) {
    lx_words *kept = &tables->workspace->subset;
    uint8_t unused[LX_BLOCK_PARTS + 1];
    uint32_t count = 0;
    if (block->all_count) count_unused(used, unused);
    LX_RESERVE(*kept, block->all_count);
    for (const struct lx_head_token *at = block->all; at < block->all + block->all_count; at++) {
        kept->at[count] = at->token;
        count += unused[at->first] != unused[at->end];
    }
    lx_spend(&tables->work, block->all_count / 8);
    if (count != block->tokens.count || (count && memcmp(kept->at, block->tokens.ids, count * sizeof *kept->at)))
        block->tokens = (lx_tokens){LX_COPY(&tables->states.arena, kept->at, count), NULL, count};
    block->used = used;
}

const lx_head_block *lx_head_blocks(lx_tables *tables, const lx_item *item, lx_cursor cursor, uint32_t *count) {
    const lx_memory *memory = lx_memory_of(tables, item);
    const lx_list *list = memory->list;
    uint32_t first = tables->network.literals.at[item->at].first / LX_BLOCK_PARTS;
    *count = (list->ends[item->at - list->trie] - 1) / LX_BLOCK_PARTS + 1 - first;
    lx_note_key key = {list, cursor.node, LX_HEAD_BLOCKS, item->at};
    lx_head_block *blocks = lx_note(tables, key, *count * sizeof *blocks);
    lx_spend(&tables->work, *count);
    for (uint32_t at = 0; at < *count; at++) {
        uint32_t low = (first + at) * LX_BLOCK_PARTS;
        const lx_used *used = lx_used_above(memory, low, LX_BLOCK_HEIGHT);
        if (!blocks[at].used) intersect_block(tables, item, cursor, low, &blocks[at]);
        if (blocks[at].used != used) filter_block(tables, used, &blocks[at]);
    }
    return blocks;
}
