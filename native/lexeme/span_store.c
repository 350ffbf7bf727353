/* Keeps spans by key, and interns their masks and exits by content. Many spans have equal parts. A span's key holds a
 * trie node, so equal exits must be the very same trie for the spans computed on them to be shared. */
#include "lexeme/span.h"

void lx_span_store_empty(lx_span_store *store) {
    lx_arena_free(&store->arena);
    lx_map_free(&store->spans);
    lx_map_free(&store->exits);
    lx_map_free(&store->masks);
    lx_map_free(&store->filtered_exits);
    lx_map_free(&store->token_ranges);
    lx_trie_builder_free(&store->builder);
    LX_FREE(store->groups.at, store->pieces.at, store->visits.at, store->descents.at, store->remainders.at,
            store->bits.at, store->group_of_state.at, store->older_group.at);
    *store = (lx_span_store){.vocabulary = store->vocabulary, .work = store->work};
}

size_t lx_span_store_size(const lx_span_store *store) {
    size_t slots = store->spans.capacity + store->exits.capacity + store->filtered_exits.capacity;
    return store->arena.bytes + slots * sizeof(struct lx_slot);
}

static bool same_span(const void *span, const void *key) { return !memcmp(span, key, sizeof(lx_span_key)); }

static uint64_t hash_key(const lx_span_key *key) {
    uint64_t follow[4];
    memcpy(follow, &key->follow, sizeof follow);
    uint64_t place = lx_mix((uintptr_t)key->node + ((uint64_t)key->state << 40), (uintptr_t)key->lexeme * 31);
    uint64_t counts = key->room | (uint64_t)(key->shortfall * 2 + key->by_state) << 32;
    return lx_mix(place + lx_mix(counts, follow[0] * 3), lx_mix(follow[1], follow[2] * 5 + follow[3] * 7));
}

const lx_span *lx_span_find(const lx_span_store *store, const lx_span_key *key) {
    return lx_map_find(&store->spans, hash_key(key), same_span, key);
}

const lx_span *lx_span_keep(lx_span_store *store, const lx_span *span) {
    const lx_span *known = lx_span_find(store, &span->key);
    if (known) return known;
    lx_span *copy = LX_COPY(&store->arena, span, 1);
    lx_map_add(&store->spans, hash_key(&span->key), copy);
    return copy;
}

typedef struct {
    const uint32_t *bits;
    size_t size;
} mask_key;

static bool same_mask(const void *bits, const void *key) {
    return !memcmp(bits, ((const mask_key *)key)->bits, ((const mask_key *)key)->size);
}

const uint32_t *lx_shared_mask(lx_span_store *store, const uint32_t *bits) {
    const lx_vocabulary *vocabulary = store->vocabulary;
    mask_key key = {bits, vocabulary->words * sizeof *bits};
    uint64_t hash = lx_hash(bits, key.size, 0);
    uint32_t *kept = lx_map_find(&store->masks, hash, same_mask, &key);
    if (!kept) lx_map_add(&store->masks, hash, kept = LX_COPY(&store->arena, bits, vocabulary->words));
    return kept;
}

static bool same_exits(const void *record, const void *key) {
    const lx_exits *exits = record;
    const lx_remainders *wanted = key;
    return exits->count == wanted->size && !memcmp(exits->remainders, wanted->at, wanted->size * sizeof *wanted->at);
}

const lx_exits *lx_shared_exits(lx_span_store *store) {
    const lx_vocabulary *vocabulary = store->vocabulary;
    const lx_remainders *remainders = &store->remainders;
    if (!remainders->size) return NULL;
    uint64_t hash = lx_hash(remainders->at, remainders->size * sizeof *remainders->at, 0);
    lx_exits *exits = lx_map_find(&store->exits, hash, same_exits, remainders);
    if (exits) return exits;
    store->builder.strings.size = 0;
    for (size_t at = 0; at < remainders->size; at++) {
        lx_string text = lx_token_text(vocabulary, remainders->at[at].token);
        uint32_t size = remainders->at[at].size;
        LX_PUSH(store->builder.strings, (lx_string){text.bytes + text.size - size, size, text.id});
    }
    exits = LX_NEW(&store->arena, lx_exits, 1);
    exits->trie = lx_trie_build(&store->builder, &store->arena);
    exits->remainders = LX_COPY(&store->arena, remainders->at, remainders->size);
    exits->count = remainders->size;
    lx_map_add(&store->exits, hash, exits);
    return exits;
}

void lx_gather_remainders(lx_span_store *store, lx_cursor place, uint32_t size) {
    store->descents.size = 0;
    for (lx_visit visit = {place.node, 0, size};; visit = store->descents.at[--store->descents.size]) {
        lx_tokens tokens = lx_ids_at(place.ids, visit.node);
        for (uint32_t at = 0; at < tokens.count; at++)
            LX_PUSH(store->remainders, (lx_remainder){tokens.ids[at], visit.length});
        for (unsigned child = visit.node->fanout; child--;)
            LX_PUSH(store->descents, (lx_visit){lx_children(visit.node) + child, 0, visit.length + 1});
        if (!store->descents.size) return;
    }
}

static int compare_remainders(const void *a, const void *b) {
    const lx_remainder *left = a, *right = b;
    if (left->token != right->token) return left->token < right->token ? -1 : 1;
    return (left->size > right->size) - (left->size < right->size);
}

void lx_sort_remainders(lx_remainders *remainders) {
    if (remainders->size < 2) return;
    qsort(remainders->at, remainders->size, sizeof *remainders->at, compare_remainders);
    size_t kept = 1;
    for (size_t at = 1; at < remainders->size; at++)
        if (compare_remainders(&remainders->at[at], &remainders->at[kept - 1]))
            remainders->at[kept++] = remainders->at[at];
    remainders->size = kept;
}

typedef struct {
    const lx_exits *whole;
    const lx_trie_node *removed;
    const lx_exits *rest;
} filtered_exits;

static bool same_filter(const void *a, const void *b) {
    const filtered_exits *left = a, *right = b;
    return left->whole == right->whole && left->removed == right->removed;
}

const lx_exits *lx_exits_without(lx_span_store *store, const lx_exits *exits, lx_cursor place) {
    filtered_exits key = {exits, place.node, NULL};
    uint64_t hash = lx_mix(lx_mix(0, (uintptr_t)exits), (uintptr_t)place.node);
    const filtered_exits *known = lx_map_find(&store->filtered_exits, hash, same_filter, &key);
    if (known || !exits) return known ? known->rest : NULL;

    lx_remainders *list = &store->remainders;
    list->size = 0;
    lx_gather_remainders(store, place, 0);
    lx_sort_remainders(list);
    size_t removed = list->size;
    for (const lx_remainder *one = exits->remainders; one < exits->remainders + exits->count; one++)
        if (!bsearch(one, list->at, removed, sizeof *one, compare_remainders)) LX_PUSH(*list, *one);
    list->size -= removed;
    memmove(list->at, list->at + removed, list->size * sizeof *list->at);
    key.rest = lx_shared_exits(store);
    lx_map_add(&store->filtered_exits, hash, LX_COPY(&store->arena, &key, 1));
    return key.rest;
}

typedef struct {
    lx_range ids;
    bool negated;
    lx_tokens tokens;
} token_range;

static bool same_range(const void *a, const void *b) {
    const token_range *left = a, *right = b;
    return left->ids.low == right->ids.low && left->ids.high == right->ids.high && left->negated == right->negated;
}

lx_tokens lx_token_range(lx_span_store *store, lx_range ids, bool negated) {
    const lx_vocabulary *vocabulary = store->vocabulary;
    token_range key = {ids, negated, {NULL, NULL, 0}};
    uint64_t hash = lx_mix(lx_mix(negated, ids.low), ids.high);
    const token_range *known = lx_map_find(&store->token_ranges, hash, same_range, &key);
    if (known) return known->tokens;

    lx_check_growth(&store->arena);
    store->bits.size = 0;
    uint32_t last = negated ? vocabulary->size - 1 : LX_MIN(ids.high, vocabulary->size - 1);
    for (uint32_t token = negated ? 0 : ids.low; token <= last; token++)
        if (lx_token_in_range(vocabulary, token, ids, negated)) LX_PUSH(store->bits, token);
    key.tokens.count = (uint32_t)store->bits.size;
    if (key.tokens.count <= lx_longest_list(vocabulary)) {
        key.tokens.ids = LX_COPY(&store->arena, store->bits.at, store->bits.size);
    } else {
        uint32_t *bits = LX_ZEROED(&store->arena, uint32_t, vocabulary->words);
        lx_set_bits(bits, store->bits.at, store->bits.size);
        key.tokens.bits = bits;
    }
    lx_map_add(&store->token_ranges, hash, LX_COPY(&store->arena, &key, 1));
    return key.tokens;
}
