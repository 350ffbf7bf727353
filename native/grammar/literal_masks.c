/* Precomputes token sets for a very long list of literals, such as a choice among 100,000 names.
 *
 * A trie node with many literals below it (a crowded node) may allow thousands of tokens. There are so many such nodes
 * that a generation seldom meets one twice, so caching on demand does not help. Intersecting them with the vocabulary
 * while the trie is built keeps a step as quick as in a short list. */
#include "grammar/network.h"

enum { LONG_LIST = 1 << 15, CROWD = 8, FEWEST_VISITS = 24 };

typedef struct {
    lx_network *network;
    const lx_vocabulary *vocabulary;
    uint32_t root, count;
    lx_node_pairs pairs;
    LX_VECTOR(const lx_trie_node *) exits;
    lx_words pending, crowded, tokens;
} precomputation;

static bool same_node(const void *stored, const void *node) {
    return *(const uint32_t *)stored == *(const uint32_t *)node;
}

const lx_literal_mask *lx_literal_mask_at(const lx_network *network, uint32_t node) {
    return lx_map_find(&network->literal_masks, lx_mix(0, node), same_node, &node);
}

static void precompute_node(precomputation *s, uint32_t node) {
    lx_network *network = s->network;
    lx_cursor trie = s->vocabulary->trie;
    size_t visits = 0;
    s->exits.size = s->tokens.size = 0;
    for (lx_pair_children(&s->pairs, (lx_node_pair){trie.node, network->literals.at + node}); s->pairs.size; visits++) {
        lx_node_pair pair = s->pairs.at[--s->pairs.size];
        if (pair.token->ends && pair.literal->distance != LX_NONE) {
            lx_tokens tokens = lx_ids_at(trie.ids, pair.token);
            for (uint32_t at = 0; at < tokens.count; at++) LX_PUSH(s->tokens, tokens.ids[at]);
        }
        if (pair.literal->ends && pair.token->fanout) LX_PUSH(s->exits, pair.token);
        lx_pair_children(&s->pairs, pair);
    }
    if (visits < FEWEST_VISITS) return;
    lx_literal_mask *stored = LX_NEW(&network->arena, lx_literal_mask, 1);
    *stored = (lx_literal_mask){node, (uint32_t)s->exits.size, {NULL, NULL, (uint32_t)s->tokens.size}, NULL};
    if (s->tokens.size > s->vocabulary->words / 2) {
        uint32_t *bits = LX_ZEROED(&network->arena, uint32_t, s->vocabulary->words);
        lx_set_bits(bits, s->tokens.at, s->tokens.size);
        stored->tokens.bits = bits;
    } else {
        stored->tokens.ids = LX_COPY(&network->arena, s->tokens.at, s->tokens.size);
    }
    stored->exits = LX_COPY(&network->arena, s->exits.at, s->exits.size);
    lx_map_add(&network->literal_masks, lx_mix(0, node), stored);
}

/* The stack holds each node with the end of its slice of strings. Tokens seldom end in a space, so a mask is seldom
 * wanted just after one, and those nodes are skipped. */
static void find_crowded_nodes(precomputation *s) {
    LX_PUSH(s->pending, s->count);
    LX_PUSH(s->pending, s->root);
    while (s->pending.size) {
        uint32_t index = s->pending.at[--s->pending.size], end = s->pending.at[--s->pending.size];
        const lx_trie_node *node = s->network->literals.at + index;
        if (node->byte != ' ') LX_PUSH(s->crowded, index);
        for (uint32_t child = node->fanout; child--; end = node[node->link + child].first) {
            if (end - node[node->link + child].first < CROWD) continue;
            LX_PUSH(s->pending, end);
            LX_PUSH(s->pending, index + node->link + child);
        }
    }
}

/* The crowded nodes are found first, because a node's `distance` overwrites its `first`. */
static void precompute_trie(void *argument) {
    precomputation *s = argument;
    find_crowded_nodes(s);
    lx_measure_literals(s->network, s->vocabulary, s->root);
    for (size_t at = 0; at < s->crowded.size; at++) precompute_node(s, s->crowded.at[at]);
}

uint32_t lx_add_literal_list(lx_network *network, const lx_vocabulary *vocabulary, lx_trie_builder *builder,
                             lx_string *strings, size_t count) {
    if (count < LONG_LIST || vocabulary->is_for_text)
        return lx_add_literals(network, vocabulary, builder, strings, count);
    uint32_t root = lx_trie_append(builder, strings, count, &network->literals);
    precomputation s = {.network = network, .vocabulary = vocabulary, .root = root, .count = (uint32_t)count};
    lx_status status = lx_catch(precompute_trie, &s);
    LX_FREE(s.pairs.at, s.exits.at, s.pending.at, s.crowded.at, s.tokens.at);
    lx_require(!status, status);
    return root;
}
