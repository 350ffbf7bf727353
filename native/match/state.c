/* Interns item sets, so that equal sets are one pointer and whatever is cached on a set is computed once. Also numbers
 * the subsets of parts that DISTINCT positions have used, so that an item can hold one in a word. */
#include "match/tables.h"

static const lx_subset EMPTY_SUBSET = {NULL, 0, 0};

const lx_subset *lx_subset_of(const lx_tables *tables, const lx_item *item) {
    return item->count ? tables->states.numbered_subsets.at[item->count - 1] : &EMPTY_SUBSET;
}

static bool same_subset(const void *a, const void *b) {
    const lx_subset *left = a, *right = b;
    return left->size == right->size && !memcmp(left->parts, right->parts, left->size * sizeof *left->parts);
}

uint32_t lx_subset_with(lx_tables *tables, const lx_item *item, uint32_t part) {
    lx_states *states = &tables->states;
    const lx_subset *smaller = lx_subset_of(tables, item);
    lx_words *parts = &tables->workspace->subset;
    parts->size = 0;
    LX_APPEND(*parts, smaller->parts, smaller->size);
    size_t at = parts->size;
    for (; at && parts->at[at - 1] > part; at--) parts->at[at] = parts->at[at - 1];
    parts->at[at] = part;
    lx_spend(&tables->work, smaller->size / 8);

    lx_subset key = {parts->at, smaller->size + 1, (uint32_t)states->numbered_subsets.size + 1};
    uint64_t hash = lx_hash(key.parts, key.size * sizeof *key.parts, 0);
    lx_subset *subset = lx_map_find(&states->subsets, hash, same_subset, &key);
    if (subset) return subset->number;
    lx_check_growth(&states->arena);
    key.parts = LX_COPY(&states->arena, key.parts, key.size);
    subset = LX_COPY(&states->arena, &key, 1);
    LX_PUSH(states->numbered_subsets, subset);
    lx_map_add(&states->subsets, hash, subset);
    return key.number;
}

uint64_t lx_item_distance(const lx_tables *tables, const lx_item *item) {
    const lx_network *network = &tables->network;
    const lx_position *position = lx_position_of(tables, item);
    uint64_t own;
    if (position->kind == LX_REPEAT) {
        uint32_t rounds = position->min > item->count ? position->min - item->count : 0;
        own = lx_repeat_distance(rounds, network->positions.at[position->target].distance);
    } else if (position->kind == LX_DISTINCT) {
        const lx_subset *used = lx_subset_of(tables, item);
        own = lx_distinct_distance(network, position, used->parts, used->size, item->guard == LX_SEPARATED);
    } else if (item->at == LX_NONE || position->kind == LX_RETURN || position->kind == LX_TOKEN) {
        return item->context ? lx_add_distances(position->distance, item->context->distance) : position->distance;
    } else if (position->kind == LX_LEXEME) {
        own = lx_lexeme_distance(network, tables->vocabulary, position,
                                 (lx_progress){item->at, item->count, item->guard});
    } else {
        own = lx_literal_distance(network, item->at);
    }
    return lx_add_distances(own, lx_distance_after(tables, item));
}

static bool same_set(const void *record, const void *key) {
    const lx_item_set *set = record;
    const lx_frontier *wanted = key;
    if (set->size != wanted->size) return false;
    for (size_t at = 0; at < wanted->size; at++)
        if (memcmp(&set->items[at], &wanted->items[at], sizeof(lx_item))) return false;
    return true;
}

lx_item_set *lx_intern(lx_tables *tables, const lx_item *items, size_t size) {
    lx_states *states = &tables->states;
    uint64_t hash = 0;
    for (size_t at = 0; at < size; at++) hash = lx_hash_item(hash, &items[at]);
    lx_item_set *set = lx_map_find(&states->sets, hash, same_set, &(lx_frontier){items, size, NULL});
    if (set) return set;

    lx_check_growth(&states->arena);
    set = lx_allocate(&states->arena, 1, sizeof *set + size * sizeof *items);
    *set = (lx_item_set){.distance = LX_NEVER, .size = (uint32_t)size};
    for (size_t at = 0; at < size; at++) {
        uint64_t distance = lx_item_distance(tables, &items[at]);
        set->items[at] = items[at];
        set->distance = LX_MIN(set->distance, distance);
        set->is_accepting |= !items[at].position && !items[at].context;
    }
    lx_map_add(&states->sets, hash, set);
    return set;
}
