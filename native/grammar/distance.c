/* Computes each position's distance, the fewest bytes from it to the end of its rule, with Knuth's generalisation of
 * Dijkstra's algorithm to grammars. Positions are settled nearest first, each from settled ones only, so following
 * `nearest` always reaches the end of the rule, even through a loop that reads nothing. */
#include "grammar/network.h"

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
    *count = position->kind == LX_FORK ? position->count : position->kind == LX_DISTINCT ? position->count + 1 : calls;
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

uint64_t lx_distinct_distance(const lx_network *network, const lx_position *position, const uint32_t *used,
                              uint32_t used_count, bool is_separated) {
    const uint32_t *rules = network->targets.at + position->target;
    uint32_t wanted = LX_MAX(position->min > used_count ? position->min - used_count : 0, (uint32_t)is_separated);
    if (!wanted) return 0;
    uint64_t distance =
        lx_repeat_distance(wanted - (is_separated || !used_count), network->positions.at[rules[0]].distance);
    for (uint32_t part = 0, passed = 0; wanted; part++) {
        if (passed < used_count && used[passed] == part) passed++;
        else distance = lx_add_distances(distance, network->positions.at[rules[1 + part]].distance), wanted--;
    }
    return distance;
}

/* Sorts a DISTINCT position's parts by distance. m->parts already has room for them. */
static void sort_parts(measurement *m, const lx_position *position) {
    uint32_t *parts = m->network->targets.at + position->target + 1;
    for (uint32_t at = 0; at < position->count; at++)
        lx_heap_push(&m->parts, m->network->positions.at[parts[at]].distance, parts[at]);
    while (m->parts.size) *parts++ = lx_heap_pop(&m->parts).value;
}

/* The fewest bytes that a position reads before it goes on at `next`, judged by the positions settled so far. */
static uint64_t own_distance(measurement *m, const lx_position *position, uint32_t settled_needs) {
    const lx_network *network = m->network;
    switch (position->kind) {
    case LX_CALL: return network->positions.at[position->target].distance;
    case LX_REPEAT: return lx_repeat_distance(position->min, network->positions.at[position->target].distance);
    case LX_DISTINCT:
        if (settled_needs <= position->min) return LX_NEVER;
        if (position->min > 1 && network->positions.at[network->targets.at[position->target]].distance == LX_NEVER)
            return LX_NEVER;
        sort_parts(m, position);
        return lx_distinct_distance(network, position, NULL, 0, false);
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
        if (position->kind == LX_DISTINCT) m.parts.room = LX_MAX(m.parts.room, position->count);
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
        if (position->kind != LX_DISTINCT || !position->count) continue;
        sort_parts(&m, position);
        uint64_t own = lx_distinct_distance(network, position, NULL, 0, false);
        if (own != LX_NEVER) network->longest_distinct = LX_MAX(network->longest_distinct, own);
        lx_require(positions[network->targets.at[position->target + 1]].distance > 0, LX_BAD_PROGRAM);
    }
}
