/* Forced text: the bytes that must come next whatever the model does. A host can feed their tokens without sampling,
 * except for a tail where the model could have chosen a longer token that reaches past the forced text. */
#include "match/matcher.h"

typedef struct {
    lx_matcher *matcher;
    uint8_t *text;
    size_t room, size;
} forcing;

static bool only_byte(const lx_byte_set *bytes, uint8_t *byte) {
    uint32_t count = 0;
    for (uint32_t word = 0; word < 8; word++) {
        count += lx_count_bits(bytes->bits[word]);
        if (bytes->bits[word]) *byte = (uint8_t)(word * 32 + lx_lowest_bit(bytes->bits[word]));
    }
    return count == 1;
}

static void find_forced_text(void *argument) {
    forcing *job = argument;
    lx_tables *tables = job->matcher->tables;
    lx_frontier frontier = lx_frontier_of(lx_matcher_state(job->matcher));
    for (; job->size < job->room && !lx_frontier_is_accepting(frontier); job->size++) {
        lx_byte_set bytes = lx_next_bytes(tables, frontier);
        if (!only_byte(&bytes, &job->text[job->size])) break;
        frontier = lx_read_byte(tables, frontier, job->text[job->size], !job->size, NULL);
    }
}

lx_status lx_matcher_forced_text(lx_matcher *matcher, uint8_t *text, size_t room, size_t *size) {
    forcing job = {matcher, text, room, 0};
    lx_status status = lx_with_cache(matcher->tables, find_forced_text, &job);
    *size = job.size;
    return status;
}

/* Whether an allowed token begins with all of `text` and goes on. */
static lx_status may_span(lx_matcher *matcher, const uint8_t *text, size_t size, bool *spans) {
    lx_cursor trie = matcher->tables->vocabulary->trie;
    const lx_trie_node *node = lx_descend(trie.node, text, size);
    *spans = false;
    if (!node || !node->fanout) return LX_OK;
    lx_status status = lx_matcher_fill_bits(matcher);
    lx_tokens tokens = lx_ids_under(trie.ids, node);
    for (uint32_t at = lx_ids_at(trie.ids, node).count; !status && at < tokens.count && !*spans; at++)
        *spans = lx_has_bit(matcher->bits.at, tokens.ids[at]);
    return status;
}

lx_status lx_matcher_trim_forced(lx_matcher *matcher, const uint8_t *text, size_t size, const int32_t *tokens,
                                 size_t *count) {
    size_t kept = 0, start = matcher->text.size;
    bool was_steering = matcher->is_steering, spans = false;
    lx_status status = LX_OK;
    for (size_t done = 0; kept < *count && done < size; kept++, done = matcher->text.size - start) {
        status = may_span(matcher, text + done, size - done, &spans);
        if (status || spans || (status = lx_matcher_advance(matcher, tokens[kept])) != LX_OK) break;
    }
    lx_matcher_rollback(matcher, kept);
    matcher->is_steering = was_steering;
    if (status && status != LX_TOKEN_REFUSED && status != LX_OVER_BUDGET) return status;
    *count = kept;
    return LX_OK;
}
