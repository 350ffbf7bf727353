/* The grammar as a recursive transition network. Its nodes, called positions, read a terminal, fork, or call a rule.
 *
 * Each position has a distance: the fewest bytes from it to the end of its rule, using only characters that the
 * vocabulary can spell. Zero means nullable, LX_NEVER means that it cannot be completed, and the token budget starts
 * from the same number. */
#ifndef LX_NETWORK_H
#define LX_NETWORK_H

#include "grammar/program.h"

#define LX_NEVER UINT64_MAX
#define LX_MAX_DISTANCE ((uint64_t)1 << 61)

static inline uint64_t lx_add_distances(uint64_t a, uint64_t b) {
    return a == LX_NEVER || b == LX_NEVER ? LX_NEVER : LX_MIN(a + b, LX_MAX_DISTANCE);
}

static inline uint64_t lx_repeat_distance(uint32_t count, uint64_t distance) {
    if (!count || distance == LX_NEVER) return count ? LX_NEVER : 0;
    return distance > LX_MAX_DISTANCE / count ? LX_MAX_DISTANCE : count * distance;
}

typedef enum {
    LX_RETURN, /* position 0, where every rule ends */
    LX_FORK,   /* goes on at any of `count` positions, listed in `targets` from `target` on */
    LX_CALL,   /* calls the rule that begins at `target` */
    LX_REPEAT, /* calls it from `min` to `max` times */
    LX_FRESH,  /* goes on if the JSON value just read is new in its container; `count` has lx_fresh_flag bits */
    /* Terminals */
    LX_LIST,     /* reads `list`, and calls its `count` rules, listed in `targets` from `target` on: see list.h */
    LX_LITERALS, /* reads one string of the trie at `target` */
    LX_LEXEME,   /* reads `lexeme`, `min` to `max` long, except the strings of the trie at `target`, if any */
    LX_TOKEN,    /* reads one token with an id from `min` to `max`, or outside if `count`; `target` is an example */
    LX_DYNAMIC   /* reads options that callback `target` supplies; `min` is 0 if it may read none */
} lx_position_kind;

typedef struct {
    lx_position_kind kind;
    uint32_t next, target, count, min, max;
    uint32_t nearest; /* in a fork: the target with the least distance */
    uint32_t rank;    /* at the start of a rule: its place in the order of call_order.c */
    uint64_t distance;
    union {
        lx_lexeme *lexeme;
        struct lx_list *list;
    };
} lx_position;

typedef struct {
    LX_VECTOR(lx_position) positions;
    lx_words targets;
    uint32_t start;
    lx_trie_nodes literals;         /* all of the grammar's tries */
    LX_VECTOR(lx_lexeme *) lexemes; /* one reference for each lexeme node of the program */
    lx_map literal_masks;
    lx_arena arena;       /* for the literal masks and the lists */
    unsigned fresh_flags; /* of all FRESH positions */
    bool has_long_list;   /* one of more than a block of parts */
    bool is_dynamic, names_tokens;
} lx_network;

/* What literal_masks.c precomputes for one node of a trie of literals: the tokens that end inside a literal, and the
 * nodes of the vocabulary's trie at which a literal ends inside a token. */
typedef struct {
    uint32_t node, exit_count;
    lx_tokens tokens;
    const lx_trie_node *const *exits;
} lx_literal_mask;

/* As lx_add_literals(), and precomputes the masks of a very long list. */
uint32_t lx_add_literal_list(lx_network *network, const lx_vocabulary *vocabulary, lx_trie_builder *builder,
                             lx_string *strings, size_t count);
/* The network owns the result, which is NULL for a node with no precomputed mask. */
const lx_literal_mask *lx_literal_mask_at(const lx_network *network, uint32_t node);

/* The passes that build a network whose `lexemes` are set, in order. They use the arena for scratch. */
void lx_network_lay_out(lx_network *network, const lx_program *program, const lx_vocabulary *vocabulary,
                        lx_trie_builder *builder, lx_arena *arena);
void lx_network_measure(lx_network *network, const lx_vocabulary *vocabulary, lx_heap *heap, lx_arena *arena);
void lx_network_order_calls(lx_network *network, lx_arena *arena);

/* Adds a trie of literals with its distances, and returns its root. */
uint32_t lx_add_literals(lx_network *network, const lx_vocabulary *vocabulary, lx_trie_builder *builder,
                         lx_string *strings, size_t count);
/* Sets the distances of the newest trie. */
void lx_measure_literals(lx_network *network, const lx_vocabulary *vocabulary, uint32_t root);
/* Appends the bytes of the shortest path from `node` to the end of a literal. */
void lx_complete_literal(const lx_network *network, const lx_vocabulary *vocabulary, uint32_t node, lx_bytes *text);

/* How far a lexeme has been read. `guard` is the node of the text so far in the trie of excluded strings, or LX_NONE
 * once the text is a prefix of none of them. */
typedef struct {
    uint32_t state, length, guard;
} lx_progress;

/* The fewest bytes that finish a position's lexeme. */
uint64_t lx_lexeme_distance(const lx_network *network, const lx_vocabulary *vocabulary, const lx_position *position,
                            lx_progress progress);
/* Appends the next few of those bytes, which must not be zero, and returns the progress after them. */
lx_progress lx_lexeme_step(const lx_network *network, const lx_vocabulary *vocabulary, const lx_position *position,
                           lx_progress progress, lx_bytes *text);

static inline uint64_t lx_literal_distance(const lx_network *network, uint32_t node) {
    uint32_t distance = network->literals.at[node].distance;
    return distance == LX_NONE ? LX_NEVER : distance;
}

/* Whether an item at this kind of position is at a node of a trie. */
static inline bool lx_reads_trie(lx_position_kind kind) {
    return kind == LX_LITERALS || kind == LX_LIST || kind == LX_DYNAMIC;
}

/* Whether a terminal can be passed without reading anything. */
static inline bool lx_may_skip(const lx_network *network, const lx_position *position) {
    if (position->kind == LX_LITERALS) return network->literals.at[position->target].ends;
    if (position->kind == LX_LEXEME)
        return !position->min && position->lexeme->states[position->lexeme->start].accepting;
    return position->kind == LX_DYNAMIC && !position->min;
}

#endif
