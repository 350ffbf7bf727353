/* Finds the tokens that must be read against the text. See suspects.h.
 *
 * Where values cannot run out, only a token that closes a repeated string is wrong. Those lie where the trie of tokens
 * meets the trie of values, or they hold a whole string. Elsewhere any token may be a dead end, except one that leaves
 * the text inside a string that no earlier value has. */
#include "match/suspects.h"

typedef struct {
    lx_tables *tables;
    lx_history history;
    const uint32_t *allowed;
} inquiry;

static void suspect(const inquiry *q, lx_tokens tokens) {
    for (uint32_t at = 0; at < tokens.count; at++)
        if (lx_has_bit(q->allowed, tokens.ids[at])) LX_PUSH(q->tables->workspace->suspects, tokens.ids[at]);
}

static void suspect_all(const inquiry *q) {
    for (uint32_t word = 0; word < q->tables->vocabulary->words; word++)
        for (uint32_t bits = q->allowed[word]; bits; bits &= bits - 1)
            LX_PUSH(q->tables->workspace->suspects, word * 32 + lx_lowest_bit(bits));
}

/* Returns whether some string of the trie still begins like this. */
static bool follow_track(lx_track *track, uint8_t byte) {
    uint8_t bytes[4];
    unsigned size = lx_unescape(&track->escape, byte, bytes);
    return (track->values = lx_values_descend(track->values, bytes, size)) != NULL;
}

static void push_track(const inquiry *q, lx_track track, const lx_trie_node *child) {
    track.token = child;
    if (child && follow_track(&track, (uint8_t)child->byte)) LX_PUSH(q->tables->workspace->tracks, track);
}

static void extend_track(const inquiry *q, lx_track track) {
    const lx_trie_node *child = lx_children(track.token);
    if (track.escape.size) {
        for (const lx_trie_node *end = child + track.token->fanout; child < end; child++)
            if (lx_fits_escape(&track.escape, child->byte)) push_track(q, track, child);
        return;
    }
    push_track(q, track, lx_child(track.token, '\\'));
    for (const lx_values *next = track.values->child; next; next = next->sibling) {
        child = next->byte == '"' || next->byte == '\\'
                    ? NULL
                    : lx_child(track.token, next->byte == LX_KEY_END ? '"' : next->byte);
        if (child && next->byte == LX_KEY_END) suspect(q, lx_ids_under(q->tables->vocabulary->trie.ids, child));
        else if (child) LX_PUSH(q->tables->workspace->tracks, (lx_track){child, next, track.escape});
    }
}

/* The tokens that close the open string as one of `values`, and with `takes_prefixes` those that stay on the way.
 * Returns whether it still can be one. */
static bool suspect_tracks(const inquiry *q, const lx_values *values, bool takes_prefixes) {
    lx_workspace *w = q->tables->workspace;
    lx_cursor trie = q->tables->vocabulary->trie;
    lx_track track = {.token = trie.node, .values = values};
    size_t visits = 0;
    for (size_t at = q->history.watch->string_start; at < q->history.text_size && track.values; at++, visits++)
        follow_track(&track, q->history.text[at]);
    if (!track.values) return false;
    w->tracks.size = 0;
    for (extend_track(q, track); w->tracks.size; visits++) {
        track = w->tracks.at[--w->tracks.size];
        if (takes_prefixes) suspect(q, lx_ids_at(trie.ids, track.token));
        if (track.token->fanout) extend_track(q, track);
    }
    lx_spend(&q->tables->work, visits);
    return true;
}

/* The tokens whose first two quotes enclose one of `values`. */
static void suspect_whole_strings(const inquiry *q, const lx_values *values) {
    lx_tokens tokens = q->tables->vocabulary->punctuated[LX_WITH_STRING];
    for (const uint32_t *token = tokens.ids; token < tokens.ids + tokens.count; token++) {
        if (!lx_has_bit(q->allowed, *token)) continue;
        lx_string text = lx_token_text(q->tables->vocabulary, *token);
        const uint8_t *at = memchr(text.bytes, '"', text.size), *end = text.bytes + text.size;
        lx_track track = {.values = values};
        while (follow_track(&track, *at) && ++at < end && (*at != '"' || track.escape.size)) continue;
        if (track.values && at < end && lx_values_descend(track.values, &(uint8_t){LX_KEY_END}, 1))
            LX_PUSH(q->tables->workspace->suspects, *token);
    }
}

static bool suspect_tracks_at_risk(const inquiry *q) {
    bool is_on_track = false;
    for (const lx_container *open = &q->history.watch->inside; open && lx_risks(open); open = open->outer)
        if (lx_own_risks(open)) is_on_track |= suspect_tracks(q, open->values, true);
    return is_on_track;
}

void lx_find_string_suspects(lx_tables *tables, lx_history history, const lx_values *planned, const uint32_t *allowed) {
    inquiry q = {tables, history, allowed};
    suspect(&q, tables->vocabulary->punctuated[LX_WITH_QUOTE]);
    suspect_tracks(&q, planned, true);
    suspect_tracks_at_risk(&q);
}

static bool is_inside_strings(const lx_tables *tables, const lx_item_set *state) {
    for (const lx_item *item = state->items; item < state->items + state->size; item++)
        if (!lx_is_inside_string(tables, item)) return false;
    return true;
}

void lx_find_suspects(lx_tables *tables, lx_history history, lx_item_set *state, const uint32_t *allowed) {
    const lx_tokens *punctuated = tables->vocabulary->punctuated;
    const lx_container *outside = &history.watch->outside, *inside = &history.watch->inside;
    unsigned passed = lx_mask_of(tables, state)->fresh_flags;
    inquiry q = {tables, history, allowed};
    if (lx_risks(outside) & LX_MAY_RUN_OUT) {
        suspect_all(&q);
        return;
    }
    if (lx_risks(inside) & LX_MAY_RUN_OUT) {
        if (suspect_tracks_at_risk(&q)) suspect(&q, punctuated[LX_WITH_QUOTE]);
    } else if (lx_own_risks(inside) && passed) {
        suspect_tracks(&q, inside->values, false);
    }
    if (lx_own_risks(outside) && passed) suspect_whole_strings(&q, outside->values);

    /* A comma begins a value that is at risk, if a value was checked before it: in the text, or in the same token. */
    unsigned checked = lx_watch_flags(history.watch);
    if (!checked && !(passed & LX_READS_ON)) return;
    if ((checked | passed) & LX_MAY_RUN_OUT)
        suspect(&q, punctuated[is_inside_strings(tables, state) ? LX_WITH_COMMA_AFTER_QUOTE : LX_WITH_COMMA]);
    else if (passed && (checked || passed & LX_PASSES_TWO)) suspect(&q, punctuated[LX_WITH_STRING_AFTER_COMMA]);
}
