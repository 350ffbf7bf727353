/* Finds each lexeme state's shortest path to an accepting state, with Dijkstra's algorithm run backwards. The edges are
 * the vocabulary's units, so every path can be spelled. A path has the fewest characters, so that it fits a maximum
 * length whenever any path does, and among those the fewest bytes. */
#include "lexeme/lexeme.h"

typedef struct {
    uint32_t source, transition;
    uint32_t unit;  /* a byte, or 256 plus a token */
    uint32_t older; /* the next edge with the same target */
} in_edge;

typedef struct {
    lx_lexeme *lexeme;
    const lx_vocabulary *vocabulary;
    lx_arena arena;
    LX_VECTOR(in_edge) in_edges;
    uint32_t *newest; /* by state: the head of its list in `in_edges` */
    uint64_t *cost;   /* by state: steps, bytes and padding rank, from the high bits down */
    lx_heap heap;
} search;

enum { STEP_SHIFT = 36, BYTE_SHIFT = 8 };

/* Of the bytes that make the same transition, only the best to pad with can be on a shortest path. */
static void add_in_edge(search *s, uint32_t source, uint32_t transition, uint32_t unit) {
    uint32_t target = lx_target(transition);
    if (!target) return;
    in_edge *latest = s->newest[target] == LX_NONE ? NULL : &s->in_edges.at[s->newest[target]];
    if (latest && unit < 256 && latest->source == source && latest->transition == transition) {
        if (s->vocabulary->padding_rank[unit] < s->vocabulary->padding_rank[latest->unit]) latest->unit = unit;
        return;
    }
    LX_PUSH(s->in_edges, (in_edge){source, transition, unit, s->newest[target]});
    s->newest[target] = (uint32_t)s->in_edges.size - 1;
}

static void add_wide_units(search *s, uint32_t state) {
    lx_tokens units = s->vocabulary->wide_units;
    uint32_t previous = 0, previous_size = 0;
    for (uint32_t unit = 0; unit < units.count; unit++) {
        lx_string text = lx_token_text(s->vocabulary, units.ids[unit]);
        uint32_t transition = state;
        for (uint32_t at = 0; at < text.size && lx_target(transition); at++)
            transition =
                lx_transition(s->lexeme, lx_target(transition), text.bytes[at]) | (transition & LX_BEGINS_CHARACTER);
        if (!lx_target(transition) || (transition == previous && text.size >= previous_size)) continue;
        add_in_edge(s, state, previous = transition, 256 + text.id);
        previous_size = text.size;
    }
}

static void find_in_edges(search *s) {
    static const lx_edge ALL_BYTES = {0, 255, 0};
    const lx_lexeme *lexeme = s->lexeme;
    const uint8_t *rank = s->vocabulary->padding_rank;
    uint32_t best[256];
    memset(best, 0xFF, sizeof best);
    for (unsigned byte = 0; byte < 256; byte++) {
        uint32_t *kept = &best[lexeme->classes[byte]];
        if (s->vocabulary->has_byte[byte] && (*kept == LX_NONE || rank[byte] < rank[*kept])) *kept = byte;
    }
    s->newest = memset(LX_NEW(&s->arena, uint32_t, lexeme->state_count), 0xFF, lexeme->state_count * sizeof(uint32_t));
    for (uint32_t state = 1; state < lexeme->state_count; state++) {
        const lx_edge *edge = &ALL_BYTES, *end = edge + 1;
        if (!lexeme->transitions)
            edge = lexeme->edges + lexeme->row_starts[state], end = lexeme->edges + lexeme->row_starts[state + 1];
        for (; edge < end; edge++)
            for (unsigned kind = lexeme->classes[edge->low]; kind <= lexeme->classes[edge->high]; kind++)
                if (best[kind] != LX_NONE) add_in_edge(s, state, lx_transition(lexeme, state, best[kind]), best[kind]);
        add_wide_units(s, state);
        lx_check_deadline();
    }
}

/* The edge as a step of a path. Sets *cost to the cost of the edge's source by that path. */
static lx_path_step weigh(const search *s, const in_edge *edge, uint64_t *cost) {
    lx_path_step step = {edge->transition, 1, {(uint8_t)edge->unit}};
    if (edge->unit >= 256) {
        lx_string text = lx_token_text(s->vocabulary, edge->unit - 256);
        step.size = (uint8_t)text.size;
        memcpy(step.bytes, text.bytes, text.size);
    }
    uint64_t steps = s->lexeme->key.counts_tokens ? step.size : edge->transition / LX_BEGINS_CHARACTER;
    *cost = (s->cost[lx_target(edge->transition)] & ~(uint64_t)0xFF) + (steps << STEP_SHIFT) +
            ((uint64_t)step.size << BYTE_SHIFT) + s->vocabulary->padding_rank[step.bytes[0]];
    return step;
}

/* Fills s->cost and lexeme->first_steps for the paths to `goal`, or to the accepting states if that is 0. */
static void search_backwards(search *s, uint32_t goal) {
    lx_lexeme *lexeme = s->lexeme;
    for (uint32_t state = 0; state < lexeme->state_count; state++) {
        s->cost[state] = (goal ? state == goal : lexeme->states[state].accepting) ? 0 : UINT64_MAX;
        if (!s->cost[state]) lx_heap_push(&s->heap, 0, state);
    }
    while (s->heap.size) {
        lx_heap_entry nearest = lx_heap_pop(&s->heap);
        if (nearest.key != s->cost[nearest.value]) continue;
        for (uint32_t at = s->newest[nearest.value]; at != LX_NONE; at = s->in_edges.at[at].older) {
            uint32_t source = s->in_edges.at[at].source;
            uint64_t cost;
            lx_path_step step = weigh(s, &s->in_edges.at[at], &cost);
            if (cost >= s->cost[source]) continue;
            s->cost[source] = cost;
            lexeme->first_steps[source] = step;
            lx_heap_push(&s->heap, cost, source);
        }
    }
}

/* The cheapest character that leads from the automaton's only state back to it. */
static void find_padding(search *s) {
    lx_lexeme *lexeme = s->lexeme;
    search_backwards(s, 1);
    uint64_t least = UINT64_MAX, cost;
    for (size_t at = 0; at < s->in_edges.size; at++) {
        const in_edge *edge = &s->in_edges.at[at];
        if (edge->source != 1 || s->cost[lx_target(edge->transition)] == UINT64_MAX) continue;
        lx_path_step step = weigh(s, edge, &cost);
        if (cost < least) least = cost, lexeme->padding = step;
    }
    lx_path_step *padding = &lexeme->padding;
    while (padding->size && lx_target(padding->transition) != 1) {
        const lx_path_step *step = &lexeme->first_steps[lx_target(padding->transition)];
        memcpy(padding->bytes + padding->size, step->bytes, step->size);
        padding->size += step->size;
        padding->transition = step->transition | LX_BEGINS_CHARACTER;
    }
}

static void find_paths(void *argument) {
    search *s = argument;
    lx_lexeme *lexeme = s->lexeme;
    lexeme->first_steps = LX_ZEROED(&lexeme->arena, lx_path_step, lexeme->state_count);
    s->cost = LX_NEW(&s->arena, uint64_t, lexeme->state_count);
    find_in_edges(s);
    if (lexeme->boundary_count == 1) find_padding(s);
    search_backwards(s, 0);
    for (uint32_t index = 0; index < lexeme->state_count; index++) {
        lx_lexeme_state *state = &lexeme->states[index];
        state->distance = LX_NONE;
        if (s->cost[index] == UINT64_MAX) continue;
        state->steps = (uint32_t)(s->cost[index] >> STEP_SHIFT);
        state->distance = (uint32_t)(s->cost[index] >> BYTE_SHIFT) & ((1u << (STEP_SHIFT - BYTE_SHIFT)) - 1);
        lexeme->most_steps = LX_MAX(lexeme->most_steps, state->steps);
        lexeme->longest_distance = LX_MAX(lexeme->longest_distance, state->distance);
    }
}

void lx_lexeme_find_paths(lx_lexeme *lexeme, const lx_vocabulary *vocabulary) {
    search s = {.lexeme = lexeme, .vocabulary = vocabulary};
    lx_status status = lx_catch(find_paths, &s);
    lx_arena_free(&s.arena);
    LX_FREE(s.in_edges.at, s.heap.at);
    lx_require(!status, status);
}
