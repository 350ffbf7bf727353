/* The tokens that begin the unused heads of a long list.
 *
 * Thousands of tokens may, and each pick removes a few. So the parts are cut into blocks, and a block's tokens are kept
 * for its node in the tree of used parts. A pick changes one block, and the next mask shares all the others. */
#include "match/mask.h"
#include "match/memory.h"

/* For each n up to the size of a block, how many of its first n parts may be taken. */
static void count_available(const lx_memory *memory, uint32_t low, uint8_t *counts) {
    const lx_list *list = memory->list;
    counts[0] = 0;
    for (uint32_t at = 0, bits = 0; at < LX_BLOCK_PARTS; at++, bits >>= 1) {
        if (at % LX_LEAF_PARTS == 0) bits = lx_used_above(memory, low + at, 0)->bits;
        bool is_live = low + at < list->part_count && list->elements[low + at].rank < list->live_count;
        counts[at + 1] = (uint8_t)(counts[at] + (is_live && !(bits & 1)));
    }
}

static void find_block_tokens(lx_tables *tables, const lx_memory *memory, lx_node_pair start, const uint32_t *ids,
                              uint32_t low, lx_block_tokens *block) {
    lx_workspace *w = tables->workspace;
    const lx_list *list = memory->list;
    const lx_trie_node *root = tables->network.literals.at + list->trie;
    uint32_t high = low + LX_BLOCK_PARTS;
    uint8_t available[LX_BLOCK_PARTS + 1];
    size_t visits = 0;
    count_available(memory, low, available);
    w->subset.size = w->head_ends.size = 0;
    for (lx_pair_children(&w->pairs, start); w->pairs.size; visits++) {
        lx_node_pair pair = w->pairs.at[--w->pairs.size];
        uint32_t first = LX_MAX(low, pair.literal->first), end = LX_MIN(high, list->ends[pair.literal - root]);
        if (first >= end || available[first - low] == available[end - low]) continue;
        lx_tokens tokens = lx_ids_at(ids, pair.token);
        LX_APPEND(w->subset, tokens.ids, tokens.count);
        if (!pair.token->fanout) continue;
        if (pair.literal->ends) LX_PUSH(w->head_ends, pair);
        lx_pair_children(&w->pairs, pair);
    }
    lx_spend(&tables->work, visits);
    lx_arena *arena = &tables->states.arena;
    lx_tokens tokens = {LX_COPY(arena, w->subset.at, w->subset.size), NULL, (uint32_t)w->subset.size};
    *block = (lx_block_tokens){tokens, LX_COPY(arena, w->head_ends.at, w->head_ends.size), w->head_ends.size, true};
}

const lx_block_tokens *lx_block_tokens_of(lx_tables *tables, const lx_item *item, lx_cursor cursor, uint32_t first) {
    const lx_memory *memory = lx_memory_of(tables, item);
    lx_note_key key = {lx_used_above(memory, first, LX_BLOCK_HEIGHT), cursor.node, LX_BLOCK_TOKENS, item->at};
    lx_block_tokens *block = lx_note(tables, key, sizeof *block);
    lx_node_pair start = {cursor.node, tables->network.literals.at + item->at};
    if (!block->is_known) find_block_tokens(tables, memory, start, cursor.ids, first, block);
    return block;
}
