/* Builds a list's trie and ranks, and finds its distances. See list.h. */
#include "grammar/list.h"

enum { LONGEST_WEIGHED_HEAD = 512, LONGEST_OPENING = 4 };
/* Heavier parts count as this much, so that a sum can be undone. Such a sum stands for LX_MAX_DISTANCE. */
#define HEAVIEST ((uint64_t)1 << 36)

/* ---- Heads ---- */

static bool has_each_byte(const lx_vocabulary *vocabulary, const uint8_t *bytes, uint32_t size) {
    for (uint32_t at = 0; at < size && !vocabulary->has_all_bytes; at++)
        if (!vocabulary->has_byte[bytes[at]]) return false;
    return true;
}

/* Whether a text splits into units. Bit n of `reached` says that a unit ends n bytes ahead. */
static bool is_spellable(const lx_vocabulary *vocabulary, const uint8_t *bytes, uint32_t size) {
    if (vocabulary->has_all_bytes) return true;
    unsigned reached = 1;
    for (uint32_t start = 0; start < size; start++, reached >>= 1) {
        const lx_trie_node *node = vocabulary->trie.node;
        for (uint32_t at = start; reached & 1 && at < LX_MIN(size, start + 4); at++) {
            if ((at > start && !lx_continues_character(bytes[at])) || !(node = lx_child(node, bytes[at]))) break;
            if (node->ends) reached |= 2u << (at - start);
        }
    }
    return reached & 1;
}

/* The fewest tokens that spell a text, or for a rare kind of text its bytes. */
static uint32_t count_tokens(const lx_vocabulary *vocabulary, const uint8_t *bytes, uint32_t size) {
    uint32_t costs[LONGEST_WEIGHED_HEAD + 1];
    if (size > LONGEST_WEIGHED_HEAD || !has_each_byte(vocabulary, bytes, size)) return size;
    costs[size] = 0;
    for (uint32_t start = size; start--;) {
        const lx_trie_node *node = vocabulary->trie.node;
        costs[start] = size - start;
        for (uint32_t at = start; at < size && (node = lx_child(node, bytes[at])) != NULL; at++)
            if (node->ends) costs[start] = LX_MIN(costs[start], costs[at + 1] + 1);
    }
    return costs[0];
}

static void weigh_heads(lx_list *list, const lx_vocabulary *vocabulary) {
    uint32_t required_count = 0;
    for (uint32_t part = 0; part < list->part_count; part++) required_count += list->elements[part].is_required;
    for (lx_element *element = list->elements; element < list->elements + list->part_count; element++) {
        lx_string head = element->head;
        lx_check_deadline();
        if (!is_spellable(vocabulary, head.bytes, head.size)) element->head_weight = LX_NEVER;
        else if (list->min <= required_count || list->is_ordered) element->head_weight = head.size;
        else
            element->head_weight =
                list->opening + count_tokens(vocabulary, head.bytes + list->opening, head.size - list->opening);
    }
}

static bool is_ascii_punctuation(unsigned byte) { return byte < 0x80 && (byte | 0x20) - 'a' > 25 && byte - '0' > 9; }

static void measure_trie(lx_network *network, lx_list *list) {
    const lx_trie_node *root = network->literals.at + list->trie;
    size_t size = network->literals.size - list->trie;
    list->ends = LX_NEW(&network->arena, uint32_t, size);
    list->depths = LX_NEW(&network->arena, uint32_t, size);
    list->ends[0] = list->part_count, list->depths[0] = 0;
    for (size_t at = 0; at < size; at++) {
        for (size_t child = at + root[at].link, left = root[at].fanout; left--; child++) {
            list->ends[child] = left ? root[child + 1].first : list->ends[at];
            list->depths[child] = list->depths[at] + 1;
        }
    }
    for (const lx_trie_node *node = root; node->fanout == 1 && !node->ends && list->opening < LONGEST_OPENING;) {
        node = lx_children(node);
        if (!is_ascii_punctuation(node->byte)) break;
        list->opening++;
    }
}

void lx_list_index(lx_network *network, lx_list *list, const lx_vocabulary *vocabulary, lx_trie_builder *builder,
                   lx_arena *scratch) {
    uint32_t count = list->part_count;
    const lx_element *unsorted = LX_COPY(scratch, list->elements, count);
    lx_string *heads = LX_NEW(scratch, lx_string, count);
    for (uint32_t at = 0; at < count; at++) heads[at] = unsorted[at].head;
    list->trie = lx_trie_append(builder, heads, count, &network->literals);
    list->by_rank = LX_NEW(&network->arena, uint32_t, count);
    list->by_place = LX_NEW(&network->arena, uint32_t, count);
    for (uint32_t at = 0; at < count; at++) {
        list->elements[at] = unsorted[heads[at].id];
        list->by_place[heads[at].id] = at;
    }
    while ((uint64_t)LX_LEAF_PARTS << list->height < count) list->height++;
    measure_trie(network, list);
    weigh_heads(list, vocabulary);
}

/* ---- Ranks ---- */

static uint64_t weight_of_rest(const lx_list *list) {
    return list->has_rest ? list->elements[list->part_count].weight : LX_NEVER;
}

static void weigh_elements(const lx_network *network, lx_list *list) {
    list->live_count = 0;
    for (uint32_t at = 0; at < list->part_count + list->has_rest; at++) {
        lx_element *element = &list->elements[at];
        uint64_t tail = network->positions.at[element->tail].distance;
        element->weight = lx_add_distances(element->head_weight, tail);
        if (tail != LX_NEVER) list->longest = LX_MAX(list->longest, element->head.size + tail);
        list->live_count += at < list->part_count && (element->is_required || element->weight != LX_NEVER);
    }
}

void lx_list_rank(const lx_network *network, lx_list *list, lx_heap *heap) {
    weigh_elements(network, list);
    /* Required parts keep the order in which they were declared. */
    uint32_t ranked = 0;
    for (uint32_t place = 0; place < list->part_count; place++) {
        const lx_element *element = &list->elements[list->by_place[place]];
        if (element->is_required) list->by_rank[ranked++] = list->by_place[place];
        else lx_heap_push(heap, element->weight, place);
    }
    while (heap->size) list->by_rank[ranked++] = list->by_place[lx_heap_pop(heap).value];
    lx_needs needs = {0};
    for (uint32_t rank = 0; rank < list->part_count; rank++) {
        lx_element *element = &list->elements[list->by_rank[rank]];
        element->rank = rank;
        if (!element->is_required && (needs.count >= list->min || element->weight > weight_of_rest(list))) continue;
        if (element->weight == LX_NEVER) needs.dead_count++;
        else needs.weight += LX_MIN(element->weight, HEAVIEST);
        needs.required_count += element->is_required;
        needs.end = ++needs.count;
    }
    list->empty = (lx_memory){.list = list, .needs = needs, .spared = LX_NONE, .hash = list->position};
}

uint32_t lx_least_rank_in_leaf(const lx_list *list, uint32_t leaf, uint32_t bits) {
    uint32_t least = LX_NONE, first = leaf * LX_LEAF_PARTS;
    for (uint32_t part = first; part < LX_MIN(first + LX_LEAF_PARTS, list->part_count); part++)
        if (!(bits >> (part - first) & 1)) least = LX_MIN(least, list->elements[part].rank);
    return least;
}

/* The tree is an array in which node n has the children 2n and 2n + 1. */
void lx_list_finish(lx_network *network, lx_list *list) {
    uint32_t leaves = 1u << list->height;
    lx_used *nodes = LX_ZEROED(&network->arena, lx_used, 2 * (size_t)leaves);
    for (uint32_t leaf = 0; leaf < leaves; leaf++)
        nodes[leaves + leaf].least_rank = lx_least_rank_in_leaf(list, leaf, 0);
    for (size_t at = leaves; --at;) {
        const lx_used *low = &nodes[2 * at], *high = low + 1;
        nodes[at] = (lx_used){{low, high}, 0, LX_MIN(low->least_rank, high->least_rank)};
    }
    list->empty.used = nodes + 1;
}

/* ---- What may be taken ---- */

const lx_used *lx_used_above(const lx_memory *memory, uint32_t part, uint32_t height) {
    const lx_used *node = memory->used;
    for (uint32_t level = memory->list->height; level-- > height;)
        node = node->halves[part / LX_LEAF_PARTS >> level & 1];
    return node;
}

bool lx_may_take(const lx_memory *memory, uint32_t element) {
    const lx_list *list = memory->list;
    return (element == list->part_count ? list->has_rest : !lx_is_used(memory, element)) &&
           (lx_has_spare_room(memory) || list->elements[element].is_required);
}

/* Among the unused parts from `low` up to `high`. `node` covers `size` parts from `first`; it recurses by halves. */
static uint32_t least_rank(const lx_list *list, const lx_used *node, uint32_t first, uint32_t size, uint32_t low,
                           uint32_t high) {
    if (low <= first && high >= LX_MIN(first + size, list->part_count)) return node->least_rank;
    uint32_t least = LX_NONE, middle = first + size / 2;
    if (size == LX_LEAF_PARTS) {
        for (uint32_t part = LX_MAX(low, first); part < LX_MIN(high, first + size); part++)
            if (!(node->bits >> (part - first) & 1)) least = LX_MIN(least, list->elements[part].rank);
        return least;
    }
    if (low < middle) least = least_rank(list, node->halves[0], first, size / 2, low, high);
    if (high <= middle || node->halves[1]->least_rank >= least) return least;
    uint32_t upper = least_rank(list, node->halves[1], middle, size / 2, low, high);
    return LX_MIN(least, upper);
}

uint32_t lx_best_part_in(const lx_memory *memory, uint32_t low, uint32_t high) {
    const lx_list *list = memory->list;
    uint32_t rank = least_rank(list, memory->used, 0, (uint32_t)LX_LEAF_PARTS << list->height, low, high);
    if (rank >= list->live_count) return LX_NONE;
    uint32_t part = list->by_rank[rank];
    return lx_has_spare_room(memory) || list->elements[part].is_required ? part : LX_NONE;
}

/* As least_rank(), but only whether any part is unused. */
static bool has_unused(const lx_used *node, uint32_t first, uint32_t size, uint32_t low, uint32_t high) {
    if (node->least_rank == LX_NONE || high <= first || low >= first + size) return false;
    if (low <= first && high >= first + size) return true;
    if (size > LX_LEAF_PARTS)
        return has_unused(node->halves[0], first, size / 2, low, high) ||
               has_unused(node->halves[1], first + size / 2, size / 2, low, high);
    uint32_t start = LX_MAX(low, first) - first, end = LX_MIN(high - first, size);
    return (~node->bits & (uint32_t)(((uint64_t)1 << end) - ((uint64_t)1 << start))) != 0;
}

bool lx_has_part_in(const lx_memory *memory, uint32_t low, uint32_t high) {
    const lx_list *list = memory->list;
    if (list->live_count < list->part_count || !lx_has_spare_room(memory))
        return lx_best_part_in(memory, low, high) != LX_NONE;
    return has_unused(memory->used, 0, (uint32_t)LX_LEAF_PARTS << list->height, low, high);
}

uint32_t lx_best_element(const lx_memory *memory) {
    const lx_list *list = memory->list;
    uint32_t part = lx_best_part_in(memory, 0, list->part_count);
    if (memory->needs.count || !lx_may_take(memory, list->part_count)) return part;
    return part != LX_NONE && list->elements[part].weight <= weight_of_rest(list) ? part : list->part_count;
}

/* ---- Distances ---- */

uint32_t lx_spared_part(const lx_memory *memory, uint32_t element) {
    const lx_list *list = memory->list;
    const lx_needs *needs = &memory->needs;
    if (element < list->part_count && list->elements[element].rank < needs->end) return element;
    return needs->count > needs->required_count && !lx_needed_rest(memory) ? list->by_rank[needs->end - 1] : LX_NONE;
}

lx_needs lx_needs_without(const lx_list *list, lx_needs needs, uint32_t part) {
    if (part == LX_NONE) return needs;
    const lx_element *element = &list->elements[part];
    if (element->weight == LX_NEVER) needs.dead_count--;
    else needs.weight -= LX_MIN(element->weight, HEAVIEST);
    needs.required_count -= element->is_required;
    needs.end -= element->rank + 1 == needs.end;
    needs.count--;
    return needs;
}

static uint64_t distance_of_needs(const lx_network *network, const lx_list *list, lx_needs needs, uint32_t size) {
    uint32_t count = LX_MAX(needs.count, list->min > size ? list->min - size : 0);
    if (!count) return 0;
    if (needs.dead_count || (uint64_t)size + count > list->max) return LX_NEVER;
    uint64_t parts = needs.weight < HEAVIEST ? needs.weight : LX_MAX_DISTANCE;
    uint64_t rest = lx_repeat_distance(count - needs.count, weight_of_rest(list));
    uint64_t separators = lx_repeat_distance(count - !size, network->positions.at[list->separator].distance);
    return lx_add_distances(lx_add_distances(parts, rest), separators);
}

uint64_t lx_list_distance(const lx_network *network, const lx_memory *memory) {
    return distance_of_needs(network, memory->list, memory->needs, memory->size);
}

uint64_t lx_list_distance_after(const lx_network *network, const lx_memory *memory, uint32_t element) {
    lx_needs needs = lx_needs_without(memory->list, memory->needs, lx_spared_part(memory, element));
    return distance_of_needs(network, memory->list, needs, memory->size + 1);
}

uint64_t lx_element_distance(const lx_network *network, const lx_vocabulary *vocabulary, const lx_element *element,
                             uint32_t depth) {
    if (!depth) return element->weight;
    uint32_t left = element->head.size - depth;
    if (!is_spellable(vocabulary, element->head.bytes + depth, left)) return LX_NEVER;
    return lx_add_distances(left, network->positions.at[element->tail].distance);
}
