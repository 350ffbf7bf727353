/* Byte tries. They hold the vocabulary's tokens, suffixes of tokens, and a grammar's literals.
 *
 * A node's children are adjacent and sorted by byte. The strings' ids are in one array, in the strings' sorted order,
 * so the ids at and below a node are a slice of it, with the node's own first. */
#ifndef LX_TRIE_H
#define LX_TRIE_H

#include "base/bits.h"

enum { LX_MAX_HEIGHT = (1 << 14) - 1 };

typedef struct {
    uint32_t link; /* the offset to the first child; in a leaf, the end of its slice of ids */
    union {
        uint32_t first;    /* the start of the node's slice of ids */
        uint32_t distance; /* in a trie of literals: the bytes to the nearest end of a string, or LX_NONE */
    };
    unsigned byte : 8;
    unsigned fanout : 9;
    unsigned ends : 1;    /* a string ends here */
    unsigned height : 14; /* the longest path down, or LX_MAX_HEIGHT */
} lx_trie_node;

typedef LX_VECTOR(lx_trie_node) lx_trie_nodes;

/* A node, with the array of ids of its trie. */
typedef struct {
    const lx_trie_node *node;
    const uint32_t *ids;
} lx_cursor;

typedef struct {
    const uint8_t *bytes;
    uint32_t size;
    uint32_t id;
} lx_string;

/* A node whose strings are still to be split among children. */
struct lx_unsorted {
    uint32_t node, first, end, depth;
};

/* Its owner zeroes it, fills `strings`, and in the end calls lx_trie_builder_free(). */
typedef struct {
    LX_VECTOR(lx_string) strings;
    LX_VECTOR(lx_string) spare;
    LX_VECTOR(uint16_t) keys;
    LX_VECTOR(struct lx_unsorted) pending;
    lx_trie_nodes nodes;
} lx_trie_builder;

/* Sorts `strings`, appends their trie to `nodes`, and returns the index of its root. */
uint32_t lx_trie_append(lx_trie_builder *builder, lx_string *strings, size_t count, lx_trie_nodes *nodes);
/* The trie of builder->strings, which it empties. The arena owns the result. */
lx_cursor lx_trie_build(lx_trie_builder *builder, lx_arena *arena);
void lx_trie_builder_free(lx_trie_builder *builder);

static inline const lx_trie_node *lx_children(const lx_trie_node *node) {
    return node + (node->fanout ? node->link : 0);
}

static inline const lx_trie_node *lx_child(const lx_trie_node *node, unsigned byte) {
    unsigned count = node->fanout;
    if (!count) return NULL;
    const lx_trie_node *low = node + node->link;
    /* The children's bytes ascend, so the wanted child's index is at most its byte minus the first child's. */
    unsigned furthest = byte - low->byte;
    if (furthest < count) {
        if (low[furthest].byte == byte) return low + furthest;
        count = furthest;
    }
    while (count > 1) {
        unsigned half = count / 2;
        low += low[half].byte <= byte ? half : 0;
        count -= half;
    }
    return low->byte == byte ? low : NULL;
}

static inline const lx_trie_node *lx_descend(const lx_trie_node *node, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; node && at < size; at++) node = lx_child(node, bytes[at]);
    return node;
}

/* The nodes that one text leads to in a trie of tokens and in a trie of literals. */
typedef struct {
    const lx_trie_node *token, *literal;
} lx_node_pair;

typedef LX_VECTOR(lx_node_pair) lx_node_pairs;

/* One step of intersecting two tries: queues the pairs of children that have the same byte. */
static inline void lx_pair_children(lx_node_pairs *pairs, lx_node_pair pair) {
    const lx_trie_node *token = lx_children(pair.token), *token_end = token + pair.token->fanout;
    const lx_trie_node *literal = lx_children(pair.literal), *literal_end = literal + pair.literal->fanout;
    if (pair.literal->fanout * 4 <= pair.token->fanout || pair.literal->fanout == 1) {
        for (; literal < literal_end; literal++)
            if ((token = lx_child(pair.token, literal->byte)) != NULL) LX_PUSH(*pairs, (lx_node_pair){token, literal});
        return;
    }
    while (token < token_end && literal < literal_end) {
        unsigned token_byte = token->byte, literal_byte = literal->byte;
        if (token_byte == literal_byte) LX_PUSH(*pairs, (lx_node_pair){token, literal});
        token += token_byte <= literal_byte;
        literal += literal_byte <= token_byte;
    }
}

/* The ids of the strings that end at `node`. */
static inline lx_tokens lx_ids_at(const uint32_t *ids, const lx_trie_node *node) {
    uint32_t end = node->fanout ? node[node->link].first : node->link;
    return (lx_tokens){ids + node->first, NULL, end - node->first};
}

/* The ids of the strings that end at or below `node`. */
static inline lx_tokens lx_ids_under(const uint32_t *ids, const lx_trie_node *node) {
    const lx_trie_node *last = node;
    while (last->fanout) last += last->link + last->fanout - 1;
    return (lx_tokens){ids + node->first, NULL, last->link - node->first};
}

#endif
