/* Scratch memory that each thread reuses from call to call, so that a step seldom allocates. */
#ifndef LX_WORKSPACE_H
#define LX_WORKSPACE_H

#include "lexeme/span.h"
#include "match/state.h"

/* A hash set of items. A slot counts only if it has the current round, so the set is emptied in constant time. */
typedef struct {
    struct lx_mark {
        lx_item item;
        uint64_t round;
    } *marks;
    size_t size, capacity;
    uint64_t round;
} lx_seen;

static inline void lx_seen_reset(lx_seen *seen) { seen->round++, seen->size = 0; }
void lx_seen_grow(lx_seen *seen);

/* Returns whether the item is new. */
static inline bool lx_seen_add(lx_seen *seen, const lx_item *item) {
    if (seen->size * 2 >= seen->capacity) lx_seen_grow(seen);
    for (size_t at = (size_t)lx_hash_item(0, item);; at++) {
        struct lx_mark *mark = &seen->marks[at & (seen->capacity - 1)];
        if (mark->round != seen->round) return *mark = (struct lx_mark){*item, seen->round}, ++seen->size;
        if (!memcmp(&mark->item, item, sizeof *item)) return false;
    }
}

/* An item, and the tokens that lead to it: those in `tokens` but not in `except`. */
typedef struct {
    lx_tokens tokens, except;
    lx_item item;
    uint64_t distance;
    bool costs_bytes; /* charged one token per byte, because its completion is too much work to build */
    const struct lx_completion *completion; /* filled in on demand */
} lx_successor;

/* The tokens below `cursor` are still to be read from `state`. */
typedef struct {
    lx_cursor cursor;
    lx_item_set *state;
    uint32_t lexemes; /* that these tokens have left so far */
    bool has_passed;  /* a FRESH position */
} lx_walk_task;

/* An item without its count and context, and its rank among the items at that place. */
typedef struct {
    lx_item place;
    uint64_t rank;
    lx_item *item;
} lx_ranked_item;

typedef LX_VECTOR(lx_ranked_item) lx_ranked_items;

typedef struct {
    lx_item_set *first, *second;
} lx_context_pair;

/* A text that the search of detour.c has reached: its parent's, and one symbol. */
typedef struct {
    lx_item_set *state;
    lx_watch watch;
    uint64_t hash; /* of the text, without whitespace between values */
    size_t size;   /* of the text that is being tried */
    uint32_t parent, symbol;
    bool is_followed; /* the cached completion has been tried from here */
} lx_waypoint;

/* The nodes that the inside of a string leads to in the trie of tokens and in a trie of values. */
typedef struct {
    const lx_trie_node *token;
    const lx_values *values;
    lx_escape escape;
} lx_track;

enum { LX_DEEPEST_UNION = 8 };

typedef struct {
    /* cover.c, by depth */
    lx_seen places;
    LX_VECTOR(lx_context_pair) postponed;
    lx_items united[LX_DEEPEST_UNION];
    lx_ranked_items ranked[LX_DEEPEST_UNION + 1];
    /* token_run.c */
    LX_VECTOR(struct lx_reached {
        lx_item_set *state;
        lx_tokens tokens;
    }) reached;
    LX_VECTOR(struct lx_outcome {
        uint32_t token;
        uint32_t group;
    }) outcomes;
    lx_words undecided;
    /* closure.c */
    lx_seen closed, joined;
    lx_items open, terminals, callers, context;
    lx_words callees, subset;
    lx_heap calls;
    unsigned fresh_flags;
    /* read.c */
    lx_seen read;
    lx_items frontiers[2], kernel;
    lx_bytes ahead;
    lx_value value;
    lx_arena trials;
    /* mask.c */
    lx_seen walked;
    LX_VECTOR(lx_walk_task) tasks;
    lx_node_pairs pairs, head_ends;
    LX_VECTOR(lx_tokens) runs;
    LX_VECTOR(lx_successor) successors;
    lx_words singles, bits, excepted;
    /* blocks.c: a token, and the parts of a block whose heads it may be in */
    LX_VECTOR(struct lx_head_token {
        uint32_t token;
        uint8_t first;
        uint8_t end;
    }) head_tokens;
    /* cheapest_literal.c: a node of the literals, the token that led there from its parent, and the bytes so far */
    LX_VECTOR(struct lx_stop {
        uint32_t node;
        uint32_t parent;
        uint32_t token;
        uint32_t size;
    }) stops;
    /* completion.c */
    LX_VECTOR(struct lx_checkpoint {
        lx_item item;
        size_t offset;
    }) checkpoints;
    lx_bytes text;
    lx_words symbols;
    LX_VECTOR(const lx_memory *) folded;
    /* detour.c */
    LX_VECTOR(lx_waypoint) waypoints;
    lx_heap queue;
    lx_seen ways;
    lx_words way;
    size_t symbols_tried; /* unlike work, it does not depend on what is cached */
    /* suspects.c and fresh.c */
    LX_VECTOR(lx_track) tracks;
    lx_words suspects, sharers;
    /* span.c */
    lx_span_scratch spans;
} lx_workspace;

/* Leaves it empty. */
void lx_workspace_free(lx_workspace *workspace);
/* NULL for lack of memory. The thread owns it, and passes it to lx_end_thread_workspace() when it exits. */
lx_workspace *lx_thread_workspace(void);
void lx_end_thread_workspace(void *workspace);

#endif
