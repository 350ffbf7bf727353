/* Keeps spans by key, and interns their masks and exits by content. Many spans have equal parts. A span's key holds a
 * trie node, so equal exits must be the very same trie for the spans computed on them to be shared. */
#include "lexeme/span.h"

void lx_span_scratch_free(lx_span_scratch *scratch) {
    lx_trie_builder_free(&scratch->builder);
    LX_FREE(scratch->groups.at, scratch->pieces.at, scratch->visits.at, scratch->descents.at, scratch->remainders.at,
            scratch->bits.at, scratch->group_of_state.at, scratch->older_group.at);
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
    return lx_record_find(&store->records, (lx_record_key){LX_SPANS, hash_key(key), same_span, key});
}

const lx_span *lx_span_keep(lx_span_store *store, const lx_span *span) {
    lx_record_key key = {LX_SPANS, hash_key(&span->key), same_span, &span->key};
    return lx_record_publish(&store->records, key, LX_COPY(lx_record_arena(&store->records), span, 1));
}

typedef struct {
    const uint32_t *bits;
    size_t size;
} mask_key;

static bool same_mask(const void *bits, const void *key) {
    return !memcmp(bits, ((const mask_key *)key)->bits, ((const mask_key *)key)->size);
}

const uint32_t *lx_shared_mask(lx_span_store *store, const uint32_t *bits) {
    size_t words = store->vocabulary->words;
    mask_key content = {bits, words * sizeof *bits};
    lx_record_key key = {LX_MASKS, lx_hash(bits, content.size, 0), same_mask, &content};
    const uint32_t *known = lx_record_find(&store->records, key);
    if (known) return known;
    return lx_record_publish(&store->records, key, LX_COPY(lx_record_arena(&store->records), bits, words));
}

static bool same_exits(const void *record, const void *key) {
    const lx_exits *exits = record;
    const lx_remainders *wanted = key;
    return exits->count == wanted->size && !memcmp(exits->remainders, wanted->at, wanted->size * sizeof *wanted->at);
}

const lx_exits *lx_shared_exits(lx_span_store *store) {
    const lx_vocabulary *vocabulary = store->vocabulary;
    const lx_remainders *remainders = &store->scratch->remainders;
    if (!remainders->size) return NULL;
    uint64_t hash = lx_hash(remainders->at, remainders->size * sizeof *remainders->at, 0);
    lx_record_key key = {LX_EXITS, hash, same_exits, remainders};
    const lx_exits *known = lx_record_find(&store->records, key);
    if (known) return known;
    store->scratch->builder.strings.size = 0;
    for (size_t at = 0; at < remainders->size; at++) {
        lx_string text = lx_token_text(vocabulary, remainders->at[at].token);
        uint32_t size = remainders->at[at].size;
        LX_PUSH(store->scratch->builder.strings, (lx_string){text.bytes + text.size - size, size, text.id});
    }
    lx_arena *arena = lx_record_arena(&store->records);
    lx_exits *exits = LX_NEW(arena, lx_exits, 1);
    exits->trie = lx_trie_build(&store->scratch->builder, arena);
    exits->remainders = LX_COPY(arena, remainders->at, remainders->size);
    exits->count = remainders->size;
    return lx_record_publish(&store->records, key, exits);
}

void lx_gather_remainders(lx_span_store *store, lx_cursor place, uint32_t size) {
    store->scratch->descents.size = 0;
    for (lx_visit visit = {place.node, 0, size};;
         visit = store->scratch->descents.at[--store->scratch->descents.size]) {
        lx_tokens tokens = lx_ids_at(place.ids, visit.node);
        for (uint32_t at = 0; at < tokens.count; at++)
            LX_PUSH(store->scratch->remainders, (lx_remainder){tokens.ids[at], visit.length});
        for (unsigned child = visit.node->fanout; child--;)
            LX_PUSH(store->scratch->descents, (lx_visit){lx_children(visit.node) + child, 0, visit.length + 1});
        if (!store->scratch->descents.size) return;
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
    if (!exits) return NULL;
    filtered_exits key = {exits, place.node, NULL};
    uint64_t hash = lx_mix(lx_mix(0, (uintptr_t)exits), (uintptr_t)place.node);
    lx_record_key record = {LX_FILTERED_EXITS, hash, same_filter, &key};
    const filtered_exits *known = lx_record_find(&store->records, record);
    if (known) return known->rest;

    lx_remainders *list = &store->scratch->remainders;
    list->size = 0;
    lx_gather_remainders(store, place, 0);
    lx_sort_remainders(list);
    size_t removed = list->size;
    for (const lx_remainder *one = exits->remainders; one < exits->remainders + exits->count; one++)
        if (!bsearch(one, list->at, removed, sizeof *one, compare_remainders)) LX_PUSH(*list, *one);
    list->size -= removed;
    memmove(list->at, list->at + removed, list->size * sizeof *list->at);
    key.rest = lx_shared_exits(store);
    lx_record_publish(&store->records, record, LX_COPY(lx_record_arena(&store->records), &key, 1));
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
    lx_record_key record = {LX_TOKEN_RANGES, hash, same_range, &key};
    const token_range *known = lx_record_find(&store->records, record);
    if (known) return known->tokens;

    lx_arena *arena = lx_record_arena(&store->records);
    store->scratch->bits.size = 0;
    uint32_t last = negated ? vocabulary->size - 1 : LX_MIN(ids.high, vocabulary->size - 1);
    for (uint32_t token = negated ? 0 : ids.low; token <= last; token++)
        if (lx_token_in_range(vocabulary, token, ids, negated)) LX_PUSH(store->scratch->bits, token);
    key.tokens.count = (uint32_t)store->scratch->bits.size;
    if (key.tokens.count <= lx_longest_list(vocabulary)) {
        key.tokens.ids = LX_COPY(arena, store->scratch->bits.at, store->scratch->bits.size);
    } else {
        uint32_t *bits = LX_ZEROED(arena, uint32_t, vocabulary->words);
        lx_set_bits(bits, store->scratch->bits.at, store->scratch->bits.size);
        key.tokens.bits = bits;
    }
    lx_record_publish(&store->records, record, LX_COPY(arena, &key, 1));
    return key.tokens;
}
