/* Finds whether a lexeme can accept a class of tokens by length alone, with no trie walk.
 *
 * Tokens are classed by the characters that they use, such as "lower-case letters only" (see token_classes.h). If a
 * lexeme allows any run of up to n of a class's characters, it allows every token of the class up to that length. To
 * find n, this follows all of the class's characters at once, level by level, until some character is refused. */
#include "base/lock.h"
#include "lexeme/lexeme.h"

enum { WIDEST_LEVEL = 64 };

/* The states that the runs of one length lead to. */
typedef struct {
    uint32_t states[WIDEST_LEVEL];
    uint32_t count;
    bool has_gap;      /* some character is not allowed */
    bool is_undecided; /* too many states to follow, or one of them cannot be completed */
} level;

static bool holds(const level *set, uint32_t state) {
    for (uint32_t at = 0; at < set->count; at++)
        if (set->states[at] == state) return true;
    return false;
}

static void follow_alphabet(const lx_lexeme *lexeme, uint32_t state, const lx_token_class *token_class, level *next) {
    const uint32_t *edge = lexeme->records[state] + 2, *end = edge + 3 * lexeme->records[state][1];
    for (const lx_range *range = token_class->alphabet; range < token_class->alphabet + token_class->range_count;
         range++) {
        for (uint32_t point = range->low; point <= range->high; point = edge[1] + 1) {
            while (edge < end && edge[1] < point) edge += 3;
            next->has_gap |= edge == end || edge[0] > point;
            if (edge == end || edge[0] > range->high) break;
            uint32_t target = edge[2] + 1;
            if (holds(next, target)) continue;
            if (next->count == WIDEST_LEVEL || lexeme->states[target].distance == LX_NONE) next->is_undecided = true;
            else next->states[next->count++] = target;
        }
    }
}

static lx_class_effect measure(const lx_lexeme *lexeme, uint32_t state, const lx_token_class *token_class) {
    lx_class_effect result = {.least_steps = LX_NONE, .known = true};
    level current = {.states = {state}, .count = 1};
    while (result.allowed_length < token_class->longest) {
        level next;
        next.count = next.has_gap = next.is_undecided = 0;
        for (uint32_t at = 0; at < current.count && !(next.has_gap && next.count); at++)
            follow_alphabet(lexeme, current.states[at], token_class, &next);
        if (next.is_undecided || next.has_gap) {
            result.longer_fail = !next.is_undecided && !next.count;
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
        bool is_settled = next.count == 1 && (!result.allowed_length || result.only_state == next.states[0]);
        result.only_state = is_settled ? next.states[0] : 0;
        /* If a level is a subset of the one before, so are all later ones, and every length is allowed. */
        result.allowed_length = (uint8_t)(is_new ? result.allowed_length + 1u : token_class->longest);
        current = next;
    }
    return result;
}

lx_class_effect lx_class_effect_of(lx_lexeme *lexeme, uint32_t state, const lx_vocabulary *vocabulary,
                                   int token_class) {
    lx_class_effect *stored = &lexeme->class_effects[(size_t)(state - 1) * LX_TOKEN_CLASS_COUNT + (size_t)token_class];
    lx_lock_shared();
    lx_class_effect effect = *stored;
    lx_unlock_shared();
    if (effect.known) return effect;
    effect = measure(lexeme, state, &vocabulary->token_classes[token_class]);
    lx_lock_shared();
    *stored = effect;
    lx_unlock_shared();
    return effect;
}
