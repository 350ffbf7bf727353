/* Decides whether a lexeme's state treats a shape's alphabet evenly. It follows all of the alphabet at once, a
 * character at a time, for as long as either every character or none is allowed. */
#include "lexeme.h"

enum { WIDEST_LEVEL = 64 };

/* The states that the bodies of one length lead to. */
typedef struct {
    uint32_t states[WIDEST_LEVEL];
    uint32_t count;
    bool has_gap;  /* some character is not allowed */
    bool is_murky; /* too wide to follow, or it holds a state that cannot be completed */
} level;

static bool holds(const level *set, uint32_t state) {
    for (uint32_t at = 0; at < set->count; at++)
        if (set->states[at] == state) return true;
    return false;
}

static void follow_alphabet(const lx_lexeme *lexeme, uint32_t state, const lx_shape *shape, level *next) {
    const uint32_t *edge = lexeme->points[state] + 2, *end = edge + 3 * lexeme->points[state][1];
    for (const lx_range *range = shape->alphabet; range < shape->alphabet + shape->range_count; range++) {
        for (uint32_t point = range->low; point <= range->high; point = edge[1] + 1) {
            while (edge < end && edge[1] < point) edge += 3;
            next->has_gap |= edge == end || edge[0] > point;
            if (edge == end || edge[0] > range->high) break;
            uint32_t target = edge[2] + 1;
            if (holds(next, target)) continue;
            if (next->count == WIDEST_LEVEL || lexeme->states[target].distance == LX_NONE) next->is_murky = true;
            else next->states[next->count++] = target;
        }
    }
}

static lx_evenness measure(const lx_lexeme *lexeme, uint32_t state, const lx_shape *shape) {
    lx_evenness result = {.least_steps = LX_NONE, .known = true};
    level current = {.states = {state}, .count = 1};
    while (result.alive < shape->longest) {
        level next;
        next.count = next.has_gap = next.is_murky = 0;
        for (uint32_t at = 0; at < current.count && !(next.has_gap && next.count); at++)
            follow_alphabet(lexeme, current.states[at], shape, &next);
        if (next.is_murky || next.has_gap) {
            result.then_dead = !next.is_murky && !next.count;
            break;
        }
        bool is_new = false;
        for (uint32_t at = 0; at < next.count; at++) {
            const lx_lexeme_state *reached = &lexeme->states[next.states[at]];
            result.least_steps = LX_MIN(result.least_steps, reached->steps);
            result.most_steps = LX_MAX(result.most_steps, reached->steps);
            result.accepts |= reached->accepting;
            is_new |= !holds(&current, next.states[at]);
        }
        bool is_settled = next.count == 1 && (!result.alive || result.settles == next.states[0]);
        result.settles = is_settled ? next.states[0] : 0;
        /* A level within the one before it leads only to levels within itself. */
        result.alive = (uint8_t)(is_new ? result.alive + 1u : shape->longest);
        current = next;
    }
    return result;
}

const lx_evenness *lx_evenness_of(lx_lexeme *lexeme, uint32_t state, const lx_vocabulary *vocabulary, int shape) {
    if (!lexeme->evenness)
        lexeme->evenness = LX_ZEROED(&lexeme->arena, lx_evenness, (size_t)lexeme->point_count * LX_SHAPE_COUNT);
    lx_evenness *result = &lexeme->evenness[(size_t)(state - 1) * LX_SHAPE_COUNT + (size_t)shape];
    if (!result->known) *result = measure(lexeme, state, &vocabulary->shapes[shape]);
    return result;
}
