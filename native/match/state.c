/* Interns item sets, so that equal sets are one pointer and whatever is cached on a set is computed once. */
#include "match/memory.h"

uint64_t lx_item_distance(const lx_tables *tables, const lx_item *item) {
    const lx_network *network = &tables->network;
    const lx_position *position = lx_position_of(tables, item);
    uint64_t own;
    if (position->kind == LX_REPEAT) {
        uint32_t rounds = position->min > item->count ? position->min - item->count : 0;
        own = lx_repeat_distance(rounds, network->positions.at[position->target].distance);
    } else if (position->kind == LX_LIST) {
        own = lx_list_item_distance(tables, item);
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
