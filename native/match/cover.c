/* Keeps item sets small where a text can be split among counted repeats in many ways.
 *
 * After n letters, `(\w{1,9} ?){1,50}` has an item for each pair of counts. But once a minimum is met, the lower count
 * can do all that the higher one can: it covers it. So among the items at one place, those with equal counts become one
 * item with the union of their contexts, and an item is dropped if another covers both its count and its context.
 * Contexts are item sets too, so uniting two prunes them in the same way, which also tames ambiguous recursion. The
 * language of a set never changes, and the result depends on the items alone. */
#include "match/tables.h"

enum { FEW_ITEMS = 6, MOST_COVERERS = 4 };

typedef struct {
    lx_context_pair pair;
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

static bool same_pair(const void *a, const void *b) { return !memcmp(a, b, sizeof(lx_context_pair)); }

/* The context that goes on wherever either does. It is the first itself if that covers the second. Stacks are as deep
 * as the text makes them, so at a fixed depth this postpones the pair, and all that wait for it return NULL. */
static lx_item_set *try_uniting(lx_tables *tables, lx_context_pair pair, size_t depth) {
    lx_workspace *w = tables->workspace;
    uint64_t hash = lx_mix(lx_mix(0, (uintptr_t)pair.first), (uintptr_t)pair.second);
    const known_union *known = lx_map_find(&tables->states.unions, hash, same_pair, &pair);
    if (known) return known->both;
    if (depth == LX_DEEPEST_UNION) return LX_PUSH(w->postponed, pair), NULL;
    lx_items *items = &w->united[depth];
    items->size = 0;
    LX_APPEND(*items, pair.first->items, pair.first->size);
    LX_APPEND(*items, pair.second->items, pair.second->size);
    lx_spend(&tables->work, 8 + items->size);
    size_t size = prune(tables, items->at, items->size, depth + 1);
    if (!size) return NULL;
    known_union made = {pair, lx_intern(tables, items->at, size)};
    lx_map_add(&tables->states.unions, hash, LX_COPY(&tables->states.arena, &made, 1));
    return made.both;
}

/* Replaces *context with its union with `other`, or returns false if that is postponed. The outermost call finishes
 * the postponed pairs, deepest first. Items at one place are in the same rule, so both or neither have a context. */
static bool unite(lx_tables *tables, lx_item_set **context, lx_item_set *other, size_t depth) {
    if (*context == other) return true;
    lx_context_pair pair = {*context, other};
    if (depth) return (*context = try_uniting(tables, pair, depth)) != NULL;
    lx_workspace *w = tables->workspace;
    w->postponed.size = 0;
    for (LX_PUSH(w->postponed, pair); w->postponed.size;)
        if ((*context = try_uniting(tables, w->postponed.at[w->postponed.size - 1], 0)) != NULL) w->postponed.size--;
    return true;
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

static bool merge_equal_counts(lx_tables *tables, const lx_ranked_item *group, size_t size, size_t depth) {
    lx_item *kept = group->item;
    for (size_t at = 1; at < size; at++) {
        lx_item *item = group[at].item;
        if (item->count != kept->count) kept = item;
        else if (unite(tables, &kept->context, item->context, depth)) drop_item(item);
        else return false;
    }
    return true;
}

/* Each item is tried against the few latest that were kept, so the work is linear. */
static bool drop_covered(lx_tables *tables, const lx_ranked_item *group, size_t size, size_t depth) {
    lx_item_set *coverers[MOST_COVERERS];
    size_t count = 0;
    for (size_t at = 0; at < size; at++) {
        lx_item *item = group[at].item;
        for (size_t other = 0; other < LX_MIN(count, (size_t)MOST_COVERERS) && !is_dropped(item); other++) {
            lx_item_set *both = coverers[other];
            if (!unite(tables, &both, item->context, depth)) return false;
            if (both == coverers[other]) drop_item(item);
        }
        if (!is_dropped(item) && may_cover(tables, item)) coverers[count++ % MOST_COVERERS] = item->context;
    }
    return true;
}

/* Returns the new size, or 0 if a union is postponed. Recurses through unite(), at most LX_DEEPEST_UNION deep. */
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
        const lx_ranked_item *group = ranked->at + start;
        if (!merge_equal_counts(tables, group, end - start, depth) || !drop_covered(tables, group, end - start, depth))
            return 0;
    }
    size_t kept = 0;
    for (size_t at = 0; at < size; at++)
        if (!is_dropped(&items[at])) items[kept++] = items[at];
    return kept;
}

void lx_prune(lx_tables *tables, lx_items *items) {
    if (items->size > 1) items->size = prune(tables, items->at, items->size, 0);
}
