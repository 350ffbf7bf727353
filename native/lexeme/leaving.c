/* Finds the tokens that may leave a lexeme, without saying where.
 *
 * If letters can follow `[a-z]+`, a word can leave it after each of its letters, and a list of all those exits is
 * several times as long as the vocabulary. This walk stops at the first place where the lexeme may end, and takes every
 * token below it. */
#include "lexeme/span.h"

const uint32_t *lx_leaving_tokens(lx_span_store *store, const lx_span_key *key, const uint32_t *ids,
                                  const bool is_large_exit[256]) {
    lx_span_scratch *scratch = store->scratch;
    size_t words = store->vocabulary->words, work = 0;
    LX_RESERVE(scratch->bits, words);
    uint32_t *bits = memset(scratch->bits.at, 0, words * sizeof *bits);
    scratch->visits.size = 0;
    for (lx_visit visit = {key->node, key->state, 0};; visit = scratch->visits.at[--scratch->visits.size]) {
        const lx_trie_node *child = lx_children(visit.node);
        for (const lx_trie_node *end = child + visit.node->fanout; child < end; child++, work++) {
            uint32_t state = lx_target(lx_transition(key->lexeme, visit.state, child->byte));
            if (!state || !child->fanout) continue;
            if (!key->lexeme->states[state].accepting || (visit.node == key->node && is_large_exit[child->byte])) {
                LX_PUSH(scratch->visits, (lx_visit){child, state, 0});
                continue;
            }
            lx_tokens tokens = lx_ids_under(ids, child);
            lx_set_bits(bits, tokens.ids, tokens.count);
            work += tokens.count / 4;
        }
        if (!scratch->visits.size) break;
    }
    lx_spend(store->work, work / 8);
    return lx_shared_mask(store, bits);
}
