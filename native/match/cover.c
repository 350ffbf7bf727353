/* Keeps item sets small where a text can be split among counted repeats in many ways.
 *
 * After n letters, `(\w{1,9} ?){1,50}` has an item for each pair of counts. But once a minimum is met, the lower count
 * can do all that the higher one can: it covers it. So among the items at one place, those with equal counts become one
 * item with the union of their contexts, and an item is dropped if another covers both its count and its context.
 * Contexts are item sets too, so uniting two prunes them in the same way, down to a fixed depth. The language of a set
 * never changes, and the result depends on the items alone. */
#include "match/tables.h"

enum { FEW_ITEMS = 6, MOST_COVERERS = 4 };

typedef struct {
    lx_item_set *first, *second;
    size_t depth;
    lx_item_set *both;
} known_union;

static size_t prune(lx_tables *tables, lx_item *items, size_t size, size_t depth);

static lx_item place_of(lx_item item) { return item.context = NULL, item.count = 0, item; }

static bool share_place(const lx_item *a, const lx_item *b) {
    if (a->position != b->position) return false;
    lx_item left = place_of(*a), right = place_of(*b);
    return !memcmp(&left, &right, sizeof left);
}

static bool has_shared_place(lx_tables *tables, const lx_item *items, size_t size) {
    if (size <= FEW_ITEMS) {
        for (size_t at = 1; at < size; at++)
            for (size_t other = 0; other < at; other++)
                if (share_place(&items[at], &items[other])) return true;
        return false;
    }
    lx_seen_reset(&tables->workspace->places);
    for (size_t at = 0; at < size; at++) {
        lx_item place = place_of(items[at]);
        if (!lx_seen_add(&tables->workspace->places, &place)) return true;
    }
    return false;
}

static bool same_union(const void *a, const void *b) { return !memcmp(a, b, offsetof(known_union, both)); }

/* The context that goes on wherever either does. It is `first` itself if that covers `second`, and NULL if the two
 * differ and lie too deep. */
static lx_item_set *unite(lx_tables *tables, lx_item_set *first, lx_item_set *second, size_t depth) {
    if (first == second) return first;
    if (!first || !second || depth == LX_DEEPEST_UNION) return NULL;
    known_union key = {first, second, depth, NULL};
    uint64_t hash = lx_mix(lx_mix(depth, (uintptr_t)first), (uintptr_t)second);
    const known_union *known = lx_map_find(&tables->states.unions, hash, same_union, &key);
    if (known) return known->both;
    lx_items *items = &tables->workspace->united[depth];
    items->size = 0;
    LX_APPEND(*items, first->items, first->size);
    LX_APPEND(*items, second->items, second->size);
    key.both = lx_intern(tables, items->at, prune(tables, items->at, items->size, depth + 1));
    lx_map_add(&tables->states.unions, hash, LX_COPY(&tables->states.arena, &key, 1));
    return key.both;
}

/* Whether the item's count covers those that rank after it. */
static bool may_cover(const lx_tables *tables, const lx_item *item) {
    const lx_position *position = lx_position_of(tables, item);
    if (position->kind != LX_LEXEME && position->kind != LX_REPEAT) return false;
    if (position->max == LX_NONE || item->count >= position->min) return true;
    return position->kind == LX_REPEAT && !tables->network.positions.at[position->target].distance;
}

/* With no maximum, the count that is nearest to the minimum is the best. */
static uint32_t rank_of_count(const lx_tables *tables, const lx_item *item) {
    return lx_position_of(tables, item)->max == LX_NONE ? ~item->count : item->count;
}

static int compare_ranked(const void *a, const void *b) {
    const lx_ranked_item *left = a, *right = b;
    int order = memcmp(&left->place, &right->place, sizeof left->place);
    return order ? order : (left->rank > right->rank) - (left->rank < right->rank);
}

static void drop_item(lx_item *item) { item->position = LX_NONE; }
static bool is_dropped(const lx_item *item) { return item->position == LX_NONE; }

static void merge_equal_counts(lx_tables *tables, const lx_ranked_item *group, size_t size, size_t depth) {
    lx_item *kept = group->item;
    for (size_t at = 1; at < size; at++) {
        lx_item *item = group[at].item;
        lx_item_set *both = item->count == kept->count ? unite(tables, kept->context, item->context, depth) : NULL;
        if (both) kept->context = both;
        if (item->count != kept->count) kept = item;
        else if (both || item->context == kept->context) drop_item(item);
    }
}

static bool covers_context(lx_tables *tables, const lx_item *a, const lx_item *b, size_t depth) {
    return a->context == b->context || (a->context && unite(tables, a->context, b->context, depth) == a->context);
}

/* Each item is tried against the few latest that were kept, so the work is linear. */
static void drop_covered(lx_tables *tables, const lx_ranked_item *group, size_t size, size_t depth) {
    const lx_item *coverers[MOST_COVERERS];
    size_t count = 0;
    for (size_t at = 0; at < size; at++) {
        lx_item *item = group[at].item;
        for (size_t other = 0; other < LX_MIN(count, (size_t)MOST_COVERERS) && !is_dropped(item); other++)
            if (covers_context(tables, coverers[other], item, depth)) drop_item(item);
        if (!is_dropped(item) && may_cover(tables, item)) coverers[count++ % MOST_COVERERS] = item;
    }
}

/* Recurses through unite(), at most LX_DEEPEST_UNION deep. */
static size_t prune(lx_tables *tables, lx_item *items, size_t size, size_t depth) {
    if (!has_shared_place(tables, items, size)) return size;
    lx_spend(&tables->work, 8 * size);
    lx_ranked_items *ranked = &tables->workspace->ranked[depth];
    LX_RESERVE(*ranked, size);
    for (size_t at = 0; at < size; at++)
        ranked->at[at] =
            (lx_ranked_item){place_of(items[at]), (uint64_t)rank_of_count(tables, &items[at]) << 32 | at, &items[at]};
    qsort(ranked->at, size, sizeof *ranked->at, compare_ranked);
    for (size_t start = 0, end = 0; start < size; start = end) {
        while (end < size && share_place(&ranked->at[start].place, &ranked->at[end].place)) end++;
        merge_equal_counts(tables, ranked->at + start, end - start, depth);
        drop_covered(tables, ranked->at + start, end - start, depth);
    }
    size_t kept = 0;
    for (size_t at = 0; at < size; at++)
        if (!is_dropped(&items[at])) items[kept++] = items[at];
    return kept;
}

void lx_prune(lx_tables *tables, lx_items *items) {
    if (items->size > 1) items->size = prune(tables, items->at, items->size, 0);
}
