/* Finds the literal that takes the fewest tokens. Of `xqz` and `information`, the longer is the cheaper, and a budget
 * that planned for the other in each of many places would refuse outputs that fit.
 *
 * It is a breadth-first search of the literals' trie whose edges are tokens. In a large trie it gives up. */
#include "match/budget.h"

enum { MOST_VISITS = 4096 };

static bool has_a_choice(const lx_trie_node *node) {
    while (node->fanout == 1 && !node->ends) node = lx_children(node);
    return !node->ends;
}

/* Queues the nodes that one token leads to from a stop. Returns the number of visits. */
static size_t add_stops(lx_tables *tables, uint32_t from) {
    lx_workspace *w = tables->workspace;
    lx_cursor trie = tables->vocabulary->trie;
    const lx_trie_node *literals = tables->network.literals.at;
    size_t visits = 0;
    for (lx_pair_children(&w->pairs, (lx_node_pair){trie.node, literals + w->stops.at[from].node}); w->pairs.size;
         visits++) {
        lx_node_pair pair = w->pairs.at[--w->pairs.size];
        if (!tables->vocabulary->has_byte[pair.token->byte]) continue;
        lx_pair_children(&w->pairs, pair);
        uint32_t node = (uint32_t)(pair.literal - literals);
        if (!pair.token->ends || !lx_seen_add(&w->walked, &(lx_item){NULL, node, 0, 0, 0})) continue;
        lx_string token = lx_token_text(tables->vocabulary, trie.ids[pair.token->first]);
        struct lx_stop stop = {node, from, token.id, w->stops.at[from].size + token.size};
        LX_PUSH(w->stops, stop);
    }
    return visits;
}

/* The stop at the end of the cheapest literal, and of those the shortest. Otherwise 0. */
static uint32_t find_cheapest(lx_tables *tables, uint32_t node) {
    lx_workspace *w = tables->workspace;
    size_t visits = 0;
    uint32_t best = 0;
    lx_seen_reset(&w->walked);
    w->stops.size = w->pairs.size = 0;
    LX_PUSH(w->stops, (struct lx_stop){node, 0, 0, 0});
    for (uint32_t at = 0; !best && at < w->stops.size && visits <= MOST_VISITS;) {
        uint32_t end = (uint32_t)w->stops.size;
        while (at < end && visits <= MOST_VISITS) visits += add_stops(tables, at++);
        for (uint32_t stop = end; stop < w->stops.size; stop++)
            if (tables->network.literals.at[w->stops.at[stop].node].ends &&
                (!best || w->stops.at[stop].size < w->stops.at[best].size))
                best = stop;
    }
    lx_spend(&tables->work, visits / 4);
    /* A completion never takes more tokens than its distance, which a path around a missing byte could. */
    uint32_t count = 0;
    for (uint32_t at = best; at; at = w->stops.at[at].parent) count++;
    return count <= tables->network.literals.at[node].distance ? best : 0;
}

void lx_spell_cheapest_literal(lx_tables *tables, uint32_t node, lx_bytes *text) {
    const lx_network *network = &tables->network;
    bool is_worth_it =
        !tables->vocabulary->is_for_text && !network->literal_masks.size && has_a_choice(network->literals.at + node);
    uint32_t last = is_worth_it ? find_cheapest(tables, node) : 0;
    if (!last) {
        lx_complete_literal(network, tables->vocabulary, node, text);
        return;
    }
    const struct lx_stop *stops = tables->workspace->stops.at;
    LX_RESERVE(*text, text->size + stops[last].size);
    for (uint32_t at = last; at; at = stops[at].parent) {
        lx_string token = lx_token_text(tables->vocabulary, stops[at].token);
        memcpy(text->at + text->size + stops[at].size - token.size, token.bytes, token.size);
    }
    text->size += stops[last].size;
}
