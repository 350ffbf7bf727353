/* Interns the memories of lists. Memories that have used the same parts are one, whatever the order, and a new one
 * costs one path of a tree. */
#include "match/memory.h"

/* Recurses once for each level of the trees. */
static bool same_parts(const lx_used *a, const lx_used *b) {
    if (a == b) return true;
    if (a->bits != b->bits || a->least_rank != b->least_rank) return false;
    return same_parts(a->halves[0], b->halves[0]) && same_parts(a->halves[1], b->halves[1]);
}

static bool same_memory(const void *record, const void *key) {
    const lx_memory *a = record, *b = key;
    return a->list == b->list && a->size == b->size && same_parts(a->used, b->used);
}

/* Writes the path from the root of the tree to the part's leaf, as it is once the part is used. */
static const lx_used *copy_path(const lx_memory *memory, uint32_t part, lx_used *path) {
    uint32_t height = memory->list->height, leaf = part / LX_LEAF_PARTS;
    path[0] = *memory->used;
    for (uint32_t at = 0; at < height; at++) {
        const lx_used **half = &path[at].halves[leaf >> (height - 1 - at) & 1];
        path[at + 1] = **half;
        *half = &path[at + 1];
    }
    path[height].bits |= 1u << part % LX_LEAF_PARTS;
    if (path[height].least_rank == memory->list->elements[part].rank)
        path[height].least_rank = lx_least_rank_in_leaf(memory->list, leaf, path[height].bits);
    for (uint32_t at = height; at--;)
        path[at].least_rank = LX_MIN(path[at].halves[0]->least_rank, path[at].halves[1]->least_rank);
    return path;
}

static const lx_memory *take_element(lx_tables *tables, const lx_memory *memory, uint32_t element) {
    lx_states *states = &tables->states;
    const lx_list *list = memory->list;
    bool is_part = element < list->part_count;
    lx_used path[32];
    lx_memory next = *memory;
    next.size += list->max != LX_NONE || next.size < LX_MAX(list->min, 1);
    if (!is_part && next.size == memory->size) return memory;
    lx_spend(&tables->work, 8);
    if (is_part) {
        next.used = copy_path(memory, element, path);
        next.hash += lx_mix(lx_mix(1, element), 2);
        next.used_count++;
    }
    uint64_t hash = lx_mix(next.hash, next.size);
    const lx_memory *known = lx_map_find(&states->memories, hash, same_memory, &next);
    if (known) return known;

    lx_check_growth(&states->arena);
    if (is_part) next.used = copy_path(memory, element, LX_NEW(&states->arena, lx_used, list->height + 1));
    next.parent = memory;
    next.spared = lx_spared_part(memory, element);
    next.needs = lx_needs_without(list, next.needs, next.spared);
    while (next.needs.end && lx_is_used(&next, list->by_rank[next.needs.end - 1])) next.needs.end--;
    next.number = (uint32_t)states->numbered_memories.size + 1;
    lx_memory *made = LX_COPY(&states->arena, &next, 1);
    LX_PUSH(states->numbered_memories, made);
    lx_map_add(&states->memories, hash, made);
    return made;
}

lx_item lx_after_element(lx_tables *tables, const lx_item *item, uint32_t element) {
    const lx_memory *memory = lx_memory_of(tables, item);
    const lx_list *list = memory->list;
    while (list->is_ordered && list->by_place[memory->used_count] != element)
        memory = take_element(tables, memory, list->by_place[memory->used_count]);
    return (lx_item){item->context, item->position, LX_NONE, take_element(tables, memory, element)->number, LX_NONE};
}

uint64_t lx_list_item_distance(const lx_tables *tables, const lx_item *item) {
    const lx_network *network = &tables->network;
    const lx_memory *memory = lx_memory_of(tables, item);
    const lx_list *list = memory->list;
    bool is_in_head = item->at != LX_NONE;
    if (!is_in_head && item->guard != LX_SEPARATED) return lx_list_distance(network, memory);
    uint32_t element = is_in_head ? lx_best_part_of(tables, item) : lx_best_element(memory);
    if (element == LX_NONE) return LX_NEVER;
    uint32_t depth = is_in_head ? list->depths[item->at - list->trie] : 0;
    return lx_add_distances(lx_element_distance(network, tables->vocabulary, &list->elements[element], depth),
                            lx_list_distance_after(network, memory, element));
}

typedef struct {
    lx_note_key key;
    uint64_t content[];
} note;

static bool same_note(const void *record, const void *key) { return !memcmp(record, key, sizeof(lx_note_key)); }

void *lx_note(lx_tables *tables, lx_note_key key, size_t size) {
    lx_states *states = &tables->states;
    uint64_t hash = lx_mix(lx_mix((uint64_t)key.kind << 32 | key.index, (uintptr_t)key.subject), (uintptr_t)key.detail);
    note *found = lx_map_find(&states->notes, hash, same_note, &key);
    if (found) return found->content;
    lx_check_growth(&states->arena);
    found = memset(lx_allocate(&states->arena, 1, sizeof(note) + size), 0, sizeof(note) + size);
    found->key = key;
    lx_map_add(&states->notes, hash, found);
    return found->content;
}
