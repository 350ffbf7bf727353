/* Decides which tokens fit in what is left. A completion never takes more tokens than bytes, so most of the time its
 * distance settles the matter and nothing is spelled out. See budget.h. */
#include "budget.h"

enum { BYTES_SPELLED_A_STEP = 1 << 18, BYTES_SPELLED_A_CHOICE = 256 };

/* Completions share their tails, apart from a detour and a list without repeats. Where those are long and the choices
 * many, a choice costs its bytes. That depends on the state alone, so masks do not depend on what is cached. */
static lx_choices *choices_of(lx_tables *tables, lx_set *state) {
    if (state->choices) return state->choices;
    lx_choices *choices = lx_find_choices(tables, state);
    uint64_t allowance = LX_MAX(BYTES_SPELLED_A_STEP / (choices->count + 1), (size_t)BYTES_SPELLED_A_CHOICE);
    for (lx_choice *choice = choices->at; choice < choices->at + choices->count; choice++) {
        uint64_t detour = choice->distance - LX_MIN(choice->distance, state->distance);
        choice->costs_bytes = detour + LX_MIN(choice->distance, tables->network.longest_distinct) > allowance;
    }
    return state->choices = choices;
}

static uint64_t cost_of(lx_tables *tables, lx_choice *choice) {
    if (!choice->completion && !choice->costs_bytes) choice->completion = lx_item_completion(tables, &choice->item);
    return choice->completion ? choice->completion->cost : choice->distance;
}

/* One token is this step's and one is the end's. */
static bool fits(lx_tables *tables, lx_choice *choice, uint64_t left) {
    if (choice->distance + 2 <= left) return true;
    uint64_t longest_token = LX_MAX(tables->vocabulary->trie.node->height, 1u);
    return choice->distance / longest_token + 2 <= left && cost_of(tables, choice) + 2 <= left;
}

uint64_t lx_min_tokens(lx_tables *tables) {
    lx_set *start = lx_start_state(tables);
    if (tables->network.is_dynamic) return start->is_accepting ? 1 : 2;
    if (start->distance != LX_NEVER) {
        const lx_completion *completion = lx_state_completion(tables, start);
        return (completion ? completion->cost : start->distance) + 1;
    }
    lx_choices *choices = choices_of(tables, start);
    uint64_t least = LX_FARTHEST;
    for (size_t at = 0; at < choices->count; at++) {
        uint64_t cost = cost_of(tables, &choices->at[at]);
        least = LX_MIN(least, cost);
    }
    return least + 2;
}

bool lx_budget_binds(lx_tables *tables, lx_set *state, uint64_t left) {
    const lx_mask *mask = lx_mask_of(tables, state);
    if (tables->network.is_dynamic) return left < 2;
    if (mask->farthest + 2 <= left) return false;
    lx_choices *choices = choices_of(tables, state);
    for (size_t at = 0; at < choices->count; at++)
        if (!fits(tables, &choices->at[at], left)) return true;
    return false;
}

static const lx_completion *plan_of(lx_tables *tables, lx_standing standing) {
    const lx_completion *plan = standing.plan ? standing.plan : lx_state_completion(tables, standing.state);
    return plan && plan->cost ? plan : NULL;
}

static void add_choice(lx_tables *tables, const lx_choice *choice, uint32_t *out) {
    lx_words *absent = &tables->cache->workspace.excepted;
    absent->size = 0;
    for (uint32_t at = 0; at < choice->except.count; at++)
        if (!lx_has_bit(out, choice->except.ids[at])) LX_PUSH(*absent, choice->except.ids[at]);
    lx_add_tokens(out, tables->vocabulary->words, choice->tokens);
    for (size_t at = 0; at < absent->size; at++) lx_clear_bit(out, absent->at[at]);
}

void lx_write_fitting(lx_tables *tables, lx_standing standing, uint64_t left, uint32_t *out) {
    memset(out, 0, tables->vocabulary->words * sizeof *out);
    if (left < 2) return;
    lx_choices *choices = choices_of(tables, standing.state);
    for (lx_choice *choice = choices->at; choice < choices->at + choices->count; choice++)
        if (fits(tables, choice, left)) add_choice(tables, choice, out);
    const lx_completion *plan = plan_of(tables, standing);
    if (plan) lx_set_bit(out, plan->token);
}

const lx_completion *lx_plan_after(lx_tables *tables, lx_standing standing, uint64_t left, uint32_t token,
                                   const lx_set *next) {
    lx_require(left >= 2, LX_TOKEN_REFUSED);
    if (next->distance + 2 <= left || tables->network.is_dynamic) return NULL;
    const lx_completion *plan = plan_of(tables, standing);
    if (plan && plan->token == token) return plan->after_token;
    lx_choices *choices = choices_of(tables, standing.state);
    for (lx_choice *choice = choices->at; choice < choices->at + choices->count; choice++) {
        if (!lx_has_token(choice->tokens, token) || lx_has_token(choice->except, token)) continue;
        if (fits(tables, choice, left)) return cost_of(tables, choice), choice->completion;
    }
    lx_fail(LX_TOKEN_REFUSED);
}

typedef struct {
    lx_tables *tables;
    uint64_t *count;
} counting;

static void count_min_tokens(void *argument) {
    counting *job = argument;
    *job->count = lx_min_tokens(job->tables);
}

lx_status lx_tables_min_tokens(lx_tables *tables, uint64_t *count) {
    return lx_with_cache(tables, count_min_tokens, &(counting){tables, count});
}
