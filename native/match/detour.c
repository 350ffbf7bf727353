/* Finds a completion that repeats no value, where the cached one, which knows no text, might.
 *
 * The search follows the cached completion with a watch. If that meets a repeat, it goes back to the waypoints that it
 * passed, tries each other byte there, and follows the cached completion again. Waypoints nearer to the end come first,
 * and those on a longer way later. Once a value is new and lies in no other that could be a repeat, the way so far is
 * final. A search that has branched too often gives up, since a number has very many spellings. */
#include "match/detour.h"

#include "match/memory.h"

enum { FEWEST_BRANCHINGS = 400 };

typedef struct {
    lx_tables *tables;
    lx_workspace *w;
    lx_reading reading;
    bool ends_early;   /* as soon as no value can run out */
    bool has_moved_on; /* the waypoints were dropped for a final one */
    bool is_done;
    size_t branchings;
    unsigned first_choice;     /* where the next branching begins: after the byte that last led on */
    lx_item_set *state;        /* where the search ended */
    const lx_completion *tail; /* the cached completion from there; NULL if that is too long */
} detour_search;

static uint32_t add_waypoint(detour_search *s, lx_item_set *state, uint32_t parent, uint32_t symbol, uint64_t hash) {
    lx_waypoint point = {state, s->reading.watch, hash, s->reading.text.ahead->size, parent, symbol, false};
    LX_PUSH(s->w->waypoints, point);
    return (uint32_t)s->w->waypoints.size - 1;
}

static void start_at(detour_search *s, lx_item_set *state) {
    s->w->waypoints.size = s->w->queue.size = s->branchings = 0;
    lx_seen_reset(&s->w->ways);
    add_waypoint(s, state, LX_NONE, 0, 0);
}

/* Restores the text of a waypoint. */
static void return_to(detour_search *s, uint32_t index) {
    uint8_t *text = s->reading.text.ahead->at;
    for (const lx_waypoint *point = &s->w->waypoints.at[index]; point->parent != LX_NONE;
         point = &s->w->waypoints.at[point->parent]) {
        lx_spend(&s->tables->work, 1);
        if (point->symbol < 256) {
            text[point->size - 1] = (uint8_t)point->symbol;
            continue;
        }
        lx_string piece = lx_token_text(s->tables->vocabulary, point->symbol - 256);
        if (piece.size) memcpy(text + point->size - piece.size, piece.bytes, piece.size);
    }
}

static void make_final(detour_search *s, uint32_t index) {
    lx_words *way = &s->w->way;
    const lx_waypoint *points = s->w->waypoints.at;
    size_t first = way->size;
    for (uint32_t at = index; at; at = points[at].parent) LX_PUSH(*way, points[at].symbol);
    for (size_t last = way->size; first + 1 < last; first++) {
        uint32_t symbol = way->at[first];
        way->at[first] = way->at[--last], way->at[last] = symbol;
    }
    s->reading.watch = points[index].watch;
    s->reading.text.ahead->size = points[index].size;
    s->has_moved_on = true;
    start_at(s, s->state = points[index].state);
}

/* The waypoint after a symbol, or LX_NONE if that is dead or known. Whitespace between values makes no new one. */
static uint32_t go_on(detour_search *s, uint32_t index, uint32_t symbol) {
    lx_tables *tables = s->tables;
    lx_waypoint from = s->w->waypoints.at[index];
    lx_item_set *state;
    s->w->symbols_tried++;
    s->reading.watch = from.watch;
    s->reading.text.ahead->size = from.size;
    if (symbol >= 256) {
        state = lx_read_token(tables, from.state, symbol - 256, &s->reading);
    } else {
        lx_frontier next = lx_read_byte(tables, lx_frontier_of(from.state), (uint8_t)symbol, true, &s->reading);
        if (!next.size) return LX_NONE;
        state = next.state ? next.state : lx_intern(tables, next.items, next.size);
    }
    lx_spend(&tables->work, 4);
    uint64_t hash =
        lx_is_json_space(symbol) && lx_risks(&from.watch.outside) ? from.hash : lx_mix(from.hash + 1, symbol);
    lx_item mark = {state, (uint32_t)hash, (uint32_t)(hash >> 32), 0, 0};
    if (state->distance == LX_NEVER || !lx_seen_add(&s->w->ways, &mark)) return LX_NONE;
    return add_waypoint(s, state, index, symbol, hash);
}

static void queue_waypoint(detour_search *s, uint32_t index) {
    const lx_waypoint *point = &s->w->waypoints.at[index];
    lx_heap_push(&s->w->queue, 2 * point->state->distance + point->size, index);
}

static bool is_settled_at(const lx_watch *watch) { return watch->is_at_fresh && !watch->outside.outer_risks; }

static bool cannot_run_out(const lx_watch *watch) {
    return is_settled_at(watch) || !(lx_watch_risks(watch) & LX_MAY_RUN_OUT);
}

/* Follows `rest`, or if that is NULL the state's own completion, until it is done or cannot go on. After a repeat,
 * another branch of the grammar may be reading, so `rest` then counts only as a guess. */
static void follow_completion(detour_search *s, uint32_t index, const lx_completion *rest) {
    for (bool is_a_guess = false; index != LX_NONE; index = go_on(s, index, rest->symbol), rest = rest->next) {
        lx_waypoint *point = &s->w->waypoints.at[index];
        is_a_guess |= point->watch.is_at_repeat;
        if (!rest || (is_a_guess && (!rest->checks || point->watch.is_at_fresh))) {
            rest = lx_state_completion(s->tables, point->state);
            is_a_guess = rest && rest->checks && point->watch.is_at_repeat;
        }
        s->is_done = !rest || !rest->checks || !rest->cost || (s->ends_early && cannot_run_out(&point->watch));
        if (s->is_done || (index && is_settled_at(&point->watch))) make_final(s, index), index = 0;
        s->tail = rest;
        if (s->is_done) return;
        s->w->waypoints.at[index].is_followed = true;
        queue_waypoint(s, index);
        rest = lx_unfold(s->tables, rest);
    }
}

/* Every byte once. Letters and digits come first, since they may end up in an output. */
static uint8_t nth_choice(unsigned n) {
    if (n < 62) return (uint8_t)(n < 26 ? 'a' + n : n < 36 ? '0' + n - 26 : 'A' + n - 36);
    n -= 62;
    n += n >= '0' ? 10 : 0;
    n += n >= 'A' ? 26 : 0;
    return (uint8_t)(n >= 'a' ? n + 26 : n);
}

static const lx_byte_set *choices_at(lx_tables *tables, lx_item_set *state) {
    struct {
        lx_byte_set bytes;
        bool is_known;
    } *noted = lx_note(tables, (lx_note_key){state, NULL, LX_NEXT_BYTES, 0}, sizeof *noted);
    if (!noted->is_known) noted->bytes = lx_next_bytes(tables, lx_frontier_of(state));
    noted->is_known = true;
    return &noted->bytes;
}

static void branch(detour_search *s, uint32_t index) {
    uint64_t distance = s->w->waypoints.at[index].state->distance;
    const lx_byte_set *choices = choices_at(s->tables, s->w->waypoints.at[index].state);
    s->has_moved_on = false;
    for (unsigned at = s->first_choice, end = at + 256; at < end && !s->has_moved_on; at++) {
        uint8_t byte = nth_choice(at % 256);
        if (!lx_has_bit(choices->bits, byte) || !s->tables->vocabulary->has_byte[byte]) continue;
        uint32_t next = go_on(s, index, byte);
        if (next == LX_NONE) continue;
        if (s->w->waypoints.at[next].state->distance <= distance) follow_completion(s, next, NULL);
        else queue_waypoint(s, next);
        if (s->has_moved_on) s->first_choice = (at + 1) % 256;
    }
}

/* Leaves the symbols up to s->tail in the workspace's `way`, and the reading's text as it was. */
static bool find_way(detour_search *s, lx_item_set *state, const lx_completion *hint) {
    size_t size = s->reading.text.ahead->size;
    s->w->way.size = 0;
    start_at(s, state);
    follow_completion(s, 0, hint);
    while (!s->is_done && s->w->queue.size && s->branchings < FEWEST_BRANCHINGS + lx_text_size(&s->reading.text)) {
        uint32_t index = lx_heap_pop(&s->w->queue).value;
        return_to(s, index);
        if (s->w->waypoints.at[index].is_followed) s->branchings++, branch(s, index);
        else follow_completion(s, index, NULL);
    }
    s->reading.text.ahead->size = size;
    return s->is_done;
}

bool lx_can_end_fresh(lx_tables *tables, lx_item_set *state, const lx_reading *reading, uint64_t *detour) {
    *detour = 0;
    if (cannot_run_out(&reading->watch)) return true;
    detour_search s = {.tables = tables, .w = tables->workspace, .reading = *reading, .ends_early = true};
    if (!find_way(&s, state, NULL)) return false;
    uint64_t distance = s.w->way.size + s.state->distance;
    *detour = distance - LX_MIN(distance, state->distance);
    return true;
}

const lx_completion *lx_fresh_completion(lx_tables *tables, lx_item_set *state, const lx_reading *reading,
                                         const lx_completion *hint, lx_arena *arena) {
    detour_search s = {.tables = tables, .w = tables->workspace, .reading = *reading};
    return find_way(&s, state, hint) && s.tail ? lx_prepend(tables, s.w->way.at, s.w->way.size, s.tail, arena) : NULL;
}

const lx_completion *lx_whole_completion(lx_tables *tables) {
    lx_item_set *start = lx_start_state(tables);
    const lx_completion *completion = lx_state_completion(tables, start);
    if (!completion || !(tables->network.fresh_flags & LX_IS_COUNTED)) return completion;
    lx_reading reading = lx_begin_trial(tables, &(lx_watch){0}, NULL, 0);
    completion = lx_fresh_completion(tables, start, &reading, completion, &tables->states.arena);
    lx_require(completion != NULL, LX_UNSPELLABLE);
    return completion;
}
