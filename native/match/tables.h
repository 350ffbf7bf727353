/* Tables: one grammar's network on one vocabulary, with the parser states found so far. */
#ifndef LX_TABLES_H
#define LX_TABLES_H

#include "match/cache.h"

/* A text that a dynamic part has read, and the options after it. See dynamic.c. */
typedef struct {
    lx_string text; /* its id is the segment's number */
    uint32_t callback;
    uint32_t options; /* the root of their trie, or LX_NONE until the caller answers */
    bool is_asked;
} lx_segment;

typedef struct {
    LX_VECTOR(lx_segment *) numbered;
    lx_map by_text;
    lx_words questions;
    lx_words after_option; /* by the node where an option ends: the next segment's number plus one, or 0 */
    lx_bytes text;
} lx_segments;

struct lx_tables {
    lx_vocabulary *vocabulary;
    lx_cache *cache;
    lx_network network;

    /* Guarded by `lock`. */
    lx_lock lock;
    uint64_t epoch;
    lx_work work;            /* of the current step */
    lx_workspace *workspace; /* of the current call's thread */
    lx_states states;
    lx_span_store spans;
    lx_segments segments;
    size_t replayed_bytes;

    /* Guarded by the shared lock. */
    size_t references;
    lx_account account;

    lx_arena arena; /* for the program and the segments */
    const uint8_t *program;
    size_t program_size;
    uint32_t format;
};

static inline const lx_position *lx_position_of(const lx_tables *tables, const lx_item *item) {
    return &tables->network.positions.at[item->position];
}

/* The kernel item after an item's terminal. */
static inline lx_item lx_after(const lx_tables *tables, const lx_item *item) {
    return lx_kernel_item(lx_position_of(tables, item)->next, item->context);
}

/* The kernel item after a list item has read a whole head. */
static inline lx_item lx_after_head(lx_item item) { return item.guard = LX_HEAD_READ, item; }

/* The bytes of the shortest completion after an item's terminal. */
static inline uint64_t lx_distance_after(const lx_tables *tables, const lx_item *item) {
    uint64_t own = tables->network.positions.at[lx_position_of(tables, item)->next].distance;
    return item->context ? lx_add_distances(own, item->context->distance) : own;
}

/* The kernel item of a dynamic item's next segment, after the option that ends at `node`. */
lx_item lx_next_segment(lx_tables *tables, const lx_item *item, const lx_trie_node *node);
/* The segment of a dynamic kernel item. If it has no options yet, this queues a question and returns NULL. */
const lx_segment *lx_segment_of(lx_tables *tables, const lx_item *kernel_item);

#endif
