/* Computes each position's distance, the fewest bytes from it to the end of its rule, with Knuth's generalisation of
 * Dijkstra's algorithm to grammars. Positions are settled nearest first, each from settled ones only, so following
 * `nearest` always reaches the end of the rule, even through a loop that reads nothing. */
#include "grammar/list.h"

typedef struct {
    lx_network *network;
    const lx_vocabulary *vocabulary;
    lx_heap *heap;
    uint32_t *first_user; /* users[first_user[p]] up to users[first_user[p + 1]] depend on position p */
    uint32_t *users;
    uint32_t *settled_needs; /* by position: how many that it depends on are settled; LX_NONE once it is in the heap */
    lx_heap parts;
} measurement;

/* The positions that a position's distance depends on, besides `next`. */
static const uint32_t *targets_of(const lx_network *network, const lx_position *position, uint32_t *count) {
    bool calls = position->kind == LX_CALL || position->kind == LX_REPEAT;
    *count = position->kind == LX_FORK || position->kind == LX_LIST ? position->count : calls;
    return calls || !*count ? &position->target : network->targets.at + position->target;
}

static void list_users(measurement *m, lx_arena *arena) {
    const lx_network *network = m->network;
    uint32_t size = (uint32_t)network->positions.size, *ends = LX_ZEROED(arena, uint32_t, size + 2), count;
    for (const lx_position *position = network->positions.at + 1; position < network->positions.at + size; position++) {
        const uint32_t *targets = targets_of(network, position, &count);
        while (count--) ends[targets[count] + 2]++;
        if (position->kind != LX_FORK) ends[position->next + 2]++;
    }
    for (uint32_t at = 2; at < size + 2; at++) ends[at] += ends[at - 1];
    m->users = LX_NEW(arena, uint32_t, ends[size + 1]);
    for (uint32_t user = 1; user < size; user++) {
        const lx_position *position = &network->positions.at[user];
        const uint32_t *targets = targets_of(network, position, &count);
        while (count--) m->users[ends[targets[count] + 1]++] = user;
        if (position->kind != LX_FORK) m->users[ends[position->next + 1]++] = user;
    }
    m->first_user = ends;
}

static bool is_settled(const measurement *m, uint32_t position) {
    return m->network->positions.at[position].distance != LX_NEVER;
}

/* Ranking takes long, so it waits until enough of the list's rules are settled. m->parts has room for the parts. */
static uint64_t list_distance(measurement *m, lx_list *list, uint32_t settled_needs) {
    for (; list->settled < list->part_count; list->settled++) {
        const lx_element *element = &list->elements[list->settled];
        if (element->is_required && !is_settled(m, element->tail)) return LX_NEVER;
    }
    bool has_rest = list->has_rest && is_settled(m, list->elements[list->part_count].tail);
    if ((settled_needs <= list->min && !has_rest) || (list->min > 1 && !is_settled(m, list->separator)))
        return LX_NEVER;
    lx_list_rank(m->network, list, &m->parts);
    return lx_list_distance(m->network, &list->empty);
}

/* The fewest bytes that a position reads before it goes on at `next`, judged by the positions settled so far. */
static uint64_t own_distance(measurement *m, const lx_position *position, uint32_t settled_needs) {
    const lx_network *network = m->network;
    switch (position->kind) {
    case LX_CALL: return network->positions.at[position->target].distance;
    case LX_REPEAT: return lx_repeat_distance(position->min, network->positions.at[position->target].distance);
    case LX_LIST: return list_distance(m, position->list, settled_needs);
    case LX_LITERALS: return lx_literal_distance(network, position->target);
    case LX_LEXEME:
        return lx_lexeme_distance(network, m->vocabulary, position,
                                  (lx_progress){position->lexeme->start, 0, position->target});
    case LX_TOKEN: return position->target == LX_NONE ? LX_NEVER : 1;
    default: return position->min;
    }
}

static void tell_users(measurement *m, uint32_t settled) {
    lx_position *positions = m->network->positions.at;
    for (uint32_t at = m->first_user[settled]; at < m->first_user[settled + 1]; at++) {
        uint32_t index = m->users[at];
        lx_position *user = &positions[index];
        if (m->settled_needs[index] == LX_NONE) continue;
        lx_check_deadline();
        m->settled_needs[index]++;
        uint64_t distance = positions[user->kind == LX_FORK ? settled : user->next].distance;
        if (user->kind == LX_FORK) user->nearest = settled;
        else if (distance != LX_NEVER)
            distance = lx_add_distances(distance, own_distance(m, user, m->settled_needs[index]));
        if (distance == LX_NEVER) continue;
        m->settled_needs[index] = LX_NONE;
        lx_heap_push(m->heap, distance, index);
    }
}

void lx_network_measure(lx_network *network, const lx_vocabulary *vocabulary, lx_heap *heap, lx_arena *arena) {
    measurement m = {.network = network, .vocabulary = vocabulary, .heap = heap};
    lx_position *positions = network->positions.at, *end = positions + network->positions.size;
    for (lx_position *position = positions; position < end; position++) {
        position->distance = LX_NEVER;
        if (position->kind == LX_LIST) m.parts.room = LX_MAX(m.parts.room, position->count);
    }
    m.parts.at = LX_NEW(arena, lx_heap_entry, m.parts.room);
    m.settled_needs = LX_ZEROED(arena, uint32_t, network->positions.size);
    list_users(&m, arena);
    lx_heap_push(heap, 0, 0);
    while (heap->size) {
        lx_heap_entry nearest = lx_heap_pop(heap);
        positions[nearest.value].distance = nearest.key;
        tell_users(&m, nearest.value);
    }
    for (const lx_position *position = positions; position < end; position++) {
        if (position->kind != LX_LIST) continue;
        lx_list *list = position->list;
        lx_list_rank(network, list, &m.parts);
        lx_list_finish(network, list);
        for (uint32_t at = 0; at < list->part_count + list->has_rest; at++)
            lx_require(list->elements[at].weight > 0, LX_BAD_PROGRAM);
    }
}
