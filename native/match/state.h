/* The parser's states: Earley item sets, made on demand and interned like the states of a lazy DFA.
 *
 * An item is a position in the network with its progress there. In place of an origin it has a context: the interned
 * set of items at which its rule's callers go on. That makes a graph-structured stack, so nested alternatives do not
 * multiply stacks. A kernel item has just arrived at its position, and a state is the closure of some kernel items,
 * with only the items at terminals kept. Sets keep their items in the order found, which depends on the text alone, so
 * ties are always broken the same way. */
#ifndef LX_STATE_H
#define LX_STATE_H

#include "grammar/list.h"
#include "match/watch.h"

typedef struct lx_item_set lx_item_set;

/* Items are compared with memcmp(), so the struct must have no padding. */
typedef struct {
    lx_item_set *context; /* NULL in the outermost rule, where position 0 means that the text may end */
    uint32_t position;
    uint32_t at;    /* the lexeme's state or the literal trie's node; LX_NONE in a kernel item */
    uint32_t count; /* a repeat's rounds, a lexeme's length, a list's memory, or a dynamic segment plus one */
    uint32_t guard; /* as in lx_progress; in a list, one of the two marks below */
} lx_item;

/* The kernel items of a list that has read a separator, and that has read the whole head at `at`. */
enum { LX_SEPARATED, LX_HEAD_READ };

typedef LX_VECTOR(lx_item) lx_items;

struct lx_item_set {
    uint64_t distance; /* the bytes of the shortest completion */
    /* Filled in on demand. */
    lx_item_set *closure, *closure_at_repeat;
    const struct lx_mask *mask;
    struct lx_successors *successors;
    const lx_byte_set *first_bytes;
    struct lx_row *row;

    uint32_t size;
    bool is_accepting;
    uint8_t fresh_flags; /* of the FRESH positions on the way to `closure` */
    lx_item items[];
};

typedef struct {
    lx_arena arena;
    lx_map sets, memories, notes, completions;
    LX_VECTOR(const lx_memory *) numbered_memories;
    lx_item_set *start;
    lx_map unions;
    const struct lx_byte_classes *byte_classes;
} lx_states;

static inline lx_item lx_kernel_item(uint32_t position, lx_item_set *context) {
    return (lx_item){context, position, LX_NONE, 0, LX_NONE};
}

static inline uint64_t lx_hash_item(uint64_t hash, const lx_item *item) {
    uint64_t place = item->position | (uint64_t)item->at << 32, progress = item->count | (uint64_t)item->guard << 32;
    return lx_mix(hash + (uintptr_t)item->context * 0xD6E8FEB86659FD93u + progress * 0xA0761D6478BD642Fu, place);
}

/* All of these run under the tables' lock, and the tables own what they return until the next epoch. */
lx_item_set *lx_intern(lx_tables *tables, const lx_item *items, size_t size);
uint64_t lx_item_distance(const lx_tables *tables, const lx_item *item);

/* Merges the items that differ only in their contexts, and drops those that others cover. */
void lx_prune(lx_tables *tables, lx_items *items);

/* The closure of kernel items: the state that they lead to without reading anything. It passes FRESH positions, and
 * adds their flags to the workspace's `fresh_flags`. */
lx_item_set *lx_close(lx_tables *tables, const lx_item *kernel, size_t size);
/* The same after a repeated value, which passes none. */
lx_item_set *lx_close_at_repeat(lx_tables *tables, const lx_item *kernel, size_t size);
lx_item_set *lx_start_state(lx_tables *tables);
/* Turns a kernel item at a terminal into the item at that terminal's first byte. */
lx_item lx_open_terminal(lx_tables *tables, lx_item kernel_item);

/* The items after some bytes. Unless `state` holds them, they are not interned and live in the workspace. */
typedef struct {
    const lx_item *items;
    size_t size;
    lx_item_set *state;
} lx_frontier;

static inline lx_frontier lx_frontier_of(lx_item_set *state) { return (lx_frontier){state->items, state->size, state}; }

static inline bool lx_frontier_is_accepting(lx_frontier frontier) {
    for (size_t at = 0; at < frontier.size; at++)
        if (!frontier.items[at].position) return true;
    return false;
}

/* A reading after `text`, with the workspace's scratch. It lasts until the next one begins; what it keeps is in
 * `arena`. */
lx_reading lx_begin_reading(lx_tables *tables, const lx_watch *watch, const uint8_t *text, size_t size,
                            lx_arena *arena);
/* The same for bytes that are only tried, so that it keeps nothing. */
lx_reading lx_begin_trial(lx_tables *tables, const lx_watch *watch, const uint8_t *text, size_t size);

/* These two move `reading` along. If it is NULL, every value counts as new. */
lx_frontier lx_read_byte(lx_tables *tables, lx_frontier frontier, uint8_t byte, bool begins_token, lx_reading *reading);
/* The state after a text or special token. Its distance is LX_NEVER if the token is not allowed. */
lx_item_set *lx_read_token(lx_tables *tables, lx_item_set *state, uint32_t token, lx_reading *reading);
/* The bytes after which the frontier can still be completed. If a token terminal comes next, all bytes. */
lx_byte_set lx_next_bytes(lx_tables *tables, lx_frontier frontier);

#endif
