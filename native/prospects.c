/* Precomputes the tokens at the crowded nodes of a very long list of literals.
 *
 * Such a node may allow thousands of tokens, and a list has so many of them that a sequence mostly meets new ones.
 * Finding their tokens while the trie is being built keeps a step as quick as in a short list. */
#include <stdlib.h>

#include "network.h"

enum { LONG_LIST = 1 << 15, CROWD = 8, FEWEST_VISITS = 24 };

typedef struct {
    lx_network *network;
    const lx_vocabulary *vocabulary;
    uint32_t root, count;
    lx_pairs pairs;
    LX_VECTOR(const lx_node *) exits;
    lx_words crowded, tokens;
} survey;

static bool same_node(const void *prospect, const void *node) {
    return *(const uint32_t *)prospect == *(const uint32_t *)node;
}

const lx_prospect *lx_prospect_at(const lx_network *network, uint32_t node) {
    return lx_map_find(&network->prospects, lx_mix(0, node), same_node, &node);
}

static void survey_node(survey *s, uint32_t node) {
    lx_network *network = s->network;
    lx_cursor trie = s->vocabulary->trie;
    size_t visits = 0;
    s->exits.size = s->tokens.size = 0;
    for (lx_pair_children(&s->pairs, (lx_pair){trie.node, network->literals.at + node}); s->pairs.size; visits++) {
        lx_pair pair = s->pairs.at[--s->pairs.size];
        if (pair.token->ends && network->literal_distances.at[pair.literal - network->literals.at] != LX_NONE) {
            lx_tokens tokens = lx_ids_at(trie.ids, pair.token);
            for (uint32_t at = 0; at < tokens.count; at++) LX_PUSH(s->tokens, tokens.ids[at]);
        }
        if (pair.literal->ends && pair.token->fanout) LX_PUSH(s->exits, pair.token);
        lx_pair_children(&s->pairs, pair);
    }
    if (visits < FEWEST_VISITS) return;
    lx_prospect *prospect = LX_NEW(&network->arena, lx_prospect, 1);
    *prospect = (lx_prospect){node, (uint32_t)s->exits.size, {NULL, NULL, (uint32_t)s->tokens.size}, NULL};
    if (s->tokens.size > s->vocabulary->words / 2) {
        uint32_t *bits = LX_ZEROED(&network->arena, uint32_t, s->vocabulary->words);
        lx_set_bits(bits, s->tokens.at, s->tokens.size);
        prospect->tokens.bits = bits;
    } else {
        prospect->tokens.ids = LX_COPY(&network->arena, s->tokens.at, s->tokens.size);
    }
    prospect->exits = LX_COPY(&network->arena, s->exits.at, s->exits.size);
    lx_map_add(&network->prospects, lx_mix(0, node), prospect);
}

/* The stack holds each node with the end of its strings. Tokens seldom end in a space, so those nodes are passed over.
 */
static void survey_trie(void *argument) {
    survey *s = argument;
    LX_PUSH(s->crowded, s->count);
    LX_PUSH(s->crowded, s->root);
    while (s->crowded.size) {
        uint32_t index = s->crowded.at[--s->crowded.size], end = s->crowded.at[--s->crowded.size];
        const lx_node *node = s->network->literals.at + index;
        if (node->byte != ' ') survey_node(s, index);
        for (uint32_t child = node->fanout; child--; end = node[node->link + child].first) {
            if (end - node[node->link + child].first < CROWD) continue;
            LX_PUSH(s->crowded, end);
            LX_PUSH(s->crowded, index + node->link + child);
        }
    }
}

void lx_add_prospects(lx_network *network, const lx_vocabulary *vocabulary, uint32_t root, uint32_t count) {
    if (count < LONG_LIST || vocabulary->is_for_text) return;
    survey s = {.network = network, .vocabulary = vocabulary, .root = root, .count = count};
    lx_status status = lx_guarded(survey_trie, &s);
    free(s.pairs.at);
    free(s.exits.at);
    free(s.crowded.at);
    free(s.tokens.at);
    lx_require(!status, status);
}
