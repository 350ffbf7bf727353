/* Builds a trie by a radix sort from the first byte on: each step of the sort splits one node's strings among its
 * children. Nodes are laid out depth first, so a suffix that belongs to one string alone is contiguous in memory. */
#include "base/trie.h"

enum { FEW_STRINGS = 24, MOST_NODES = 1 << 26 };

/* 0 for a string that ends at this depth, which sorts it first. */
static unsigned key_of(const lx_string *string, uint32_t depth) {
    return depth < string->size ? string->bytes[depth] + 1u : 0;
}

static void sort_few(lx_string *strings, uint16_t *keys, size_t count) {
    for (size_t next = 1; next < count; next++) {
        lx_string string = strings[next];
        uint16_t key = keys[next];
        size_t at = next;
        for (; at && keys[at - 1] > key; at--) strings[at] = strings[at - 1], keys[at] = keys[at - 1];
        strings[at] = string, keys[at] = key;
    }
}

static void sort_many(lx_string *strings, uint16_t *keys, size_t count, lx_string *spare) {
    uint32_t ends[258] = {0};
    for (size_t at = 0; at < count; at++) ends[keys[at] + 1]++;
    for (int key = 1; key < 258; key++) ends[key] += ends[key - 1];
    for (size_t at = 0; at < count; at++) spare[ends[keys[at]]++] = strings[at];
    memcpy(strings, spare, count * sizeof *strings);
    size_t at = 0;
    for (uint16_t key = 0; key < 257; key++)
        while (at < ends[key]) keys[at++] = key;
}

static void reserve_nodes(lx_trie_nodes *nodes, size_t more) {
    lx_require(nodes->size + more <= MOST_NODES, LX_LIMIT);
    LX_RESERVE(*nodes, nodes->size + more);
}

/* Where the strings first differ. Comparing in windows that double keeps the work in proportion to the answer. */
static uint32_t end_of_shared(const lx_string *strings, struct lx_unsorted part) {
    const lx_string *model = &strings[part.first];
    if (part.end - part.first == 1) return model->size;
    for (uint32_t from = part.depth, window = 16;; from += window, window *= 2) {
        uint32_t shared = from + LX_MIN(window, model->size - from);
        for (uint32_t other = part.first + 1; other < part.end && shared > from; other++) {
            uint32_t at = from, limit = LX_MIN(shared, strings[other].size);
            while (at < limit && strings[other].bytes[at] == model->bytes[at]) at++;
            shared = at;
        }
        if (shared - from < window) return shared;
    }
}

/* Extends a node by the bytes that all its strings share. */
static void extend(lx_trie_nodes *nodes, const lx_string *strings, struct lx_unsorted *part) {
    const lx_string *model = &strings[part->first];
    uint32_t shared = end_of_shared(strings, *part);
    reserve_nodes(nodes, shared - part->depth);
    for (; part->depth < shared; part->depth++) {
        nodes->at[part->node].link = (uint32_t)nodes->size - part->node;
        nodes->at[part->node].fanout = 1;
        part->node = (uint32_t)nodes->size++;
        nodes->at[part->node] =
            (lx_trie_node){.link = part->end, .first = part->first, .byte = model->bytes[part->depth]};
    }
}

static void split_node(lx_trie_builder *builder, lx_string *strings, struct lx_unsorted part, lx_trie_nodes *nodes) {
    uint32_t count = part.end - part.first;
    uint16_t *keys = builder->keys.at;
    for (uint32_t at = 0; at < count; at++) keys[at] = (uint16_t)key_of(&strings[part.first + at], part.depth);
    if (count <= FEW_STRINGS) sort_few(strings + part.first, keys, count);
    else sort_many(strings + part.first, keys, count, builder->spare.at);

    reserve_nodes(nodes, 256);
    uint32_t children = (uint32_t)nodes->size, at = 0;
    while (at < count && !keys[at]) at++;
    nodes->at[part.node].ends = at > 0;
    while (at < count) {
        uint32_t first = at;
        while (at < count && keys[at] == keys[first]) at++;
        nodes->at[nodes->size++] =
            (lx_trie_node){.link = part.first + at, .first = part.first + first, .byte = (keys[first] - 1u) & 0xFF};
    }
    if (nodes->size == children) return;
    nodes->at[part.node].link = children - part.node;
    nodes->at[part.node].fanout = (nodes->size - children) & 0x1FF;
    for (uint32_t child = (uint32_t)nodes->size; child-- > children;) {
        const lx_trie_node *node = &nodes->at[child];
        LX_PUSH(builder->pending, (struct lx_unsorted){child, node->first, node->link, part.depth + 1});
    }
}

static void measure_heights(lx_trie_node *root, lx_trie_node *end) {
    while (end > root) {
        lx_trie_node *node = --end;
        unsigned height = 0;
        for (unsigned child = 0; child < node->fanout; child++)
            height = LX_MAX(height, node[node->link + child].height + 1u);
        node->height = LX_MIN(height, (unsigned)LX_MAX_HEIGHT) & LX_MAX_HEIGHT;
    }
}

uint32_t lx_trie_append(lx_trie_builder *builder, lx_string *strings, size_t count, lx_trie_nodes *nodes) {
    lx_require(count <= MOST_NODES, LX_LIMIT);
    reserve_nodes(nodes, 1);
    uint32_t root = (uint32_t)nodes->size++;
    nodes->at[root] = (lx_trie_node){.link = (uint32_t)count};
    if (!count) return root;
    if (count > 1) LX_RESERVE(builder->keys, count);
    if (count > FEW_STRINGS) LX_RESERVE(builder->spare, count);
    builder->pending.size = 0;
    for (struct lx_unsorted part = {root, 0, (uint32_t)count, 0};;
         part = builder->pending.at[--builder->pending.size]) {
        extend(nodes, strings, &part);
        if (part.end - part.first == 1) nodes->at[part.node].ends = true;
        else split_node(builder, strings, part, nodes);
        if (!builder->pending.size) break;
    }
    measure_heights(nodes->at + root, nodes->at + nodes->size);
    return root;
}

lx_cursor lx_trie_build(lx_trie_builder *builder, lx_arena *arena) {
    size_t count = builder->strings.size;
    builder->strings.size = builder->nodes.size = 0;
    lx_trie_append(builder, builder->strings.at, count, &builder->nodes);
    uint32_t *ids = LX_NEW(arena, uint32_t, count);
    for (size_t at = 0; at < count; at++) ids[at] = builder->strings.at[at].id;
    return (lx_cursor){LX_COPY(arena, builder->nodes.at, builder->nodes.size), ids};
}

void lx_trie_builder_free(lx_trie_builder *builder) {
    LX_FREE(builder->strings.at, builder->spare.at, builder->keys.at, builder->pending.at, builder->nodes.at);
    *builder = (lx_trie_builder){0};
}
