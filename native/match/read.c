/* Earley's scan step: moves items over text, a byte at a time. The items after all terminals that end on one byte are
 * closed together. The items in the middle of a token are not interned. */
#include "match/tables.h"

enum { MOST_KEPT_FOR_TRIALS = 32 << 10 };

/* Moves an item over a byte, or returns false. Tells whether its terminal can then go on, and whether it may end. */
static inline bool move(const lx_tables *tables, lx_item *item, uint8_t byte, bool begins_token, bool *continues,
                        bool *may_end) {
    const lx_position *position = lx_position_of(tables, item);
    const lx_trie_node *literals = tables->network.literals.at;
    if (lx_reads_trie(position->kind)) {
        const lx_trie_node *node = lx_child(literals + item->at, byte);
        if (!node) return false;
        item->at = (uint32_t)(node - literals);
        *continues = node->fanout > 0, *may_end = node->ends;
        return true;
    }
    if (position->kind != LX_LEXEME) return false;
    const lx_lexeme *lexeme = position->lexeme;
    uint32_t transition = lx_transition(lexeme, item->at, byte);
    if (!transition) return false;
    item->at = lx_target(transition);
    item->count += lexeme->key.counts_tokens ? begins_token || !item->count : transition / LX_BEGINS_CHARACTER;
    if (position->max == LX_NONE) item->count = LX_MIN(item->count, position->min);
    if (item->count > position->max) return false;
    if (item->guard != LX_NONE) {
        const lx_trie_node *node = lx_child(literals + item->guard, byte);
        if (node && node->ends) return false;
        item->guard = node ? (uint32_t)(node - literals) : LX_NONE;
    }
    *continues = lexeme->states[item->at].continues;
    *may_end = lexeme->states[item->at].accepting && item->count >= position->min;
    return true;
}

/* Adds an item, unless it is a duplicate. Only lexeme items can be, since a trie has one path to each node. */
static inline void keep(lx_tables *tables, lx_items *items, const lx_item *item, bool may_repeat) {
    if (!may_repeat || lx_position_of(tables, item)->kind != LX_LEXEME || lx_seen_add(&tables->workspace->read, item))
        LX_PUSH(*items, *item);
}

static inline lx_item after_terminal(lx_tables *tables, const lx_item *item) {
    lx_position_kind kind = lx_position_of(tables, item)->kind;
    if (kind == LX_DYNAMIC) return lx_next_segment(tables, item, tables->network.literals.at + item->at);
    return kind == LX_LIST ? lx_after_head(*item) : lx_after(tables, item);
}

lx_reading lx_begin_reading(lx_tables *tables, const lx_watch *watch, const uint8_t *text, size_t size,
                            lx_arena *arena) {
    lx_workspace *w = tables->workspace;
    w->ahead.size = 0;
    return (lx_reading){*watch, {text, size, &w->ahead}, arena, &w->value, &tables->work, NULL, false};
}

lx_reading lx_begin_trial(lx_tables *tables, const lx_watch *watch, const uint8_t *text, size_t size) {
    lx_arena *arena = &tables->workspace->trials;
    if (arena->bytes > MOST_KEPT_FOR_TRIALS) lx_arena_free(arena);
    return lx_begin_reading(tables, watch, text, size, arena);
}

static inline lx_item_set *close_kernel(lx_tables *tables, lx_reading *reading) {
    lx_workspace *w = tables->workspace;
    if (reading) w->fresh_flags = 0;
    lx_item_set *closure = lx_close(tables, w->kernel.at, w->kernel.size);
    if (!reading || !w->fresh_flags || lx_check_value(reading, w->fresh_flags)) return closure;
    return lx_close_at_repeat(tables, w->kernel.at, w->kernel.size);
}

/* As lx_read_byte(), but kernel items that are already in the workspace are closed along with the new ones. */
static lx_frontier read_byte(lx_tables *tables, lx_frontier frontier, uint8_t byte, bool begins_token,
                             lx_reading *reading) {
    lx_workspace *w = tables->workspace;
    if (reading) lx_watch_byte(reading, byte);
    lx_items *moved = &w->frontiers[frontier.items == w->frontiers[0].at];
    moved->size = 0;
    lx_spend(&tables->work, frontier.size);
    lx_seen_reset(&w->read);
    for (size_t at = 0; at < frontier.size; at++) {
        lx_item item = frontier.items[at];
        bool continues, may_end;
        if (!move(tables, &item, byte, begins_token, &continues, &may_end)) continue;
        if (continues) keep(tables, moved, &item, frontier.size > 1 || may_end || w->kernel.size);
        if (may_end) LX_PUSH(w->kernel, after_terminal(tables, &item));
    }
    if (w->kernel.size) {
        lx_item_set *closure = close_kernel(tables, reading);
        w->kernel.size = 0;
        if (!moved->size) return lx_frontier_of(closure);
        for (uint32_t at = 0; at < closure->size; at++) keep(tables, moved, &closure->items[at], true);
        lx_prune(tables, moved);
    }
    return (lx_frontier){moved->at, moved->size, NULL};
}

lx_frontier lx_read_byte(lx_tables *tables, lx_frontier frontier, uint8_t byte, bool begins_token,
                         lx_reading *reading) {
    tables->workspace->kernel.size = 0;
    return read_byte(tables, frontier, byte, begins_token, reading);
}

lx_item_set *lx_read_token(lx_tables *tables, lx_item_set *state, uint32_t token, lx_reading *reading) {
    const lx_vocabulary *vocabulary = tables->vocabulary;
    lx_items *kernel = &tables->workspace->kernel;
    lx_string text = lx_token_text(vocabulary, token);
    lx_frontier frontier = lx_frontier_of(state);
    kernel->size = 0;
    if (vocabulary->kinds[token] != LX_TOKEN_TEXT) {
        for (uint32_t at = 0; reading && at < text.size; at++) lx_watch_byte(reading, text.bytes[at]);
        frontier = (lx_frontier){NULL, 0, NULL}, text = (lx_string){(const uint8_t *)"", 1, token}, reading = NULL;
    }
    for (uint32_t at = 0; at + 1 < text.size; at++)
        frontier = read_byte(tables, frontier, text.bytes[at], !at, reading);
    for (const lx_item *item = state->items; tables->network.names_tokens && item < state->items + state->size;
         item++) {
        const lx_position *position = lx_position_of(tables, item);
        if (position->kind == LX_TOKEN &&
            lx_token_in_range(vocabulary, token, (lx_range){position->min, position->max}, position->count))
            LX_PUSH(*kernel, lx_after(tables, item));
    }
    frontier = read_byte(tables, frontier, text.bytes[text.size - 1], text.size == 1, reading);
    return frontier.state ? frontier.state : lx_intern(tables, frontier.items, frontier.size);
}

static void add_next_byte(lx_tables *tables, lx_item item, unsigned byte, lx_byte_set *bytes) {
    bool continues, may_end;
    if (!lx_has_bit(bytes->bits, byte) && move(tables, &item, (uint8_t)byte, true, &continues, &may_end) &&
        lx_item_distance(tables, &item) != LX_NEVER)
        lx_set_bit(bytes->bits, byte);
}

lx_byte_set lx_next_bytes(lx_tables *tables, lx_frontier frontier) {
    lx_byte_set bytes = {{0}};
    for (const lx_item *item = frontier.items; item && item < frontier.items + frontier.size; item++) {
        lx_position_kind kind = lx_position_of(tables, item)->kind;
        if (lx_reads_trie(kind)) {
            const lx_trie_node *node = tables->network.literals.at + item->at;
            for (unsigned at = 0; at < node->fanout; at++)
                add_next_byte(tables, *item, lx_children(node)[at].byte, &bytes);
        } else if (kind == LX_LEXEME) {
            for (unsigned byte = 0; byte < 256; byte++) add_next_byte(tables, *item, byte, &bytes);
        } else if (kind == LX_TOKEN) {
            memset(&bytes, 0xFF, sizeof bytes);
        }
    }
    return bytes;
}
