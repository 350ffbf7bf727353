/* Decides which tokens fit in the budget. A completion never takes more tokens than bytes, so its length in bytes
 * usually settles the question, and it is tokenized only when the budget is nearly spent. */
#include "match/budget.h"

enum { BYTES_SPELLED_A_STEP = 1 << 18, BYTES_SPELLED_A_SUCCESSOR = 256 };

/* Completions share their tails, so building one usually costs only its detour from the state's shortest one. If that
 * is too much for this many successors, a successor is charged one token per byte instead. The rule looks only at the
 * state, so masks do not depend on what is cached. A long list has many successors, found or not. */
static lx_successors *find_successors(lx_tables *tables, lx_item_set *state, uint32_t token) {
    lx_successors *successors = lx_find_successors(tables, state, token);
    size_t count = tables->network.has_long_list ? BYTES_SPELLED_A_SUCCESSOR : successors->count + 1;
    uint64_t allowance = LX_MAX(BYTES_SPELLED_A_STEP / count, (size_t)BYTES_SPELLED_A_SUCCESSOR);
    for (lx_successor *successor = successors->at; successor < successors->at + successors->count; successor++)
        successor->costs_bytes = successor->distance > state->distance + allowance && state->distance != LX_NEVER;
    return successors;
}

static lx_successors *successors_of(lx_tables *tables, lx_item_set *state) {
    return state->successors ? state->successors : (state->successors = find_successors(tables, state, LX_NONE));
}

static uint64_t cost_of(lx_tables *tables, lx_successor *successor) {
    if (!successor->completion && !successor->costs_bytes)
        successor->completion = lx_item_completion(tables, &successor->item);
    return successor->completion ? successor->completion->cost : successor->distance;
}

/* The 2 counts this step's token and the end token. */
static bool fits(lx_tables *tables, lx_successor *successor, uint64_t left) {
    if (successor->distance + 2 <= left) return true;
    uint64_t longest_token = LX_MAX(tables->vocabulary->trie.node->height, 1u);
    return successor->distance / longest_token + 2 <= left && cost_of(tables, successor) + 2 <= left;
}

uint64_t lx_min_tokens(lx_tables *tables) {
    lx_item_set *start = lx_start_state(tables);
    if (tables->network.is_dynamic) return start->is_accepting ? 1 : 2;
    if (start->distance != LX_NEVER) {
        const lx_completion *completion = lx_state_completion(tables, start);
        return (completion ? completion->cost : start->distance) + 1;
    }
    lx_successors *successors = successors_of(tables, start);
    uint64_t least = LX_MAX_DISTANCE;
    for (size_t at = 0; at < successors->count; at++) {
        uint64_t cost = cost_of(tables, &successors->at[at]);
        least = LX_MIN(least, cost);
    }
    return least + 2;
}

bool lx_budget_binds(lx_tables *tables, lx_item_set *state, uint64_t left) {
    const lx_mask *mask = lx_mask_of(tables, state);
    if (tables->network.is_dynamic) return left < 2;
    if (mask->farthest + 2 <= left) return false;
    lx_successors *successors = successors_of(tables, state);
    for (size_t at = 0; at < successors->count; at++)
        if (!fits(tables, &successors->at[at], left)) return true;
    return false;
}

static const lx_completion *plan_of(lx_tables *tables, lx_parse parse) {
    const lx_completion *plan = parse.plan ? parse.plan : lx_state_completion(tables, parse.state);
    return plan && plan->cost ? lx_unfold(tables, plan) : NULL;
}

static void allow_successor(lx_tables *tables, const lx_successor *successor, uint32_t *out) {
    lx_words *absent = &tables->workspace->excepted;
    absent->size = 0;
    for (uint32_t at = 0; at < successor->except.count; at++)
        if (!lx_has_bit(out, successor->except.ids[at])) LX_PUSH(*absent, successor->except.ids[at]);
    lx_add_tokens(out, tables->vocabulary->words, successor->tokens);
    for (size_t at = 0; at < absent->size; at++) lx_clear_bit(out, absent->at[at]);
}

void lx_write_fitting(lx_tables *tables, lx_parse parse, uint64_t left, uint32_t *out) {
    memset(out, 0, tables->vocabulary->words * sizeof *out);
    if (left < 2) return;
    lx_successors *successors = successors_of(tables, parse.state);
    for (lx_successor *successor = successors->at; successor < successors->at + successors->count; successor++)
        if (fits(tables, successor, left)) allow_successor(tables, successor, out);
    const lx_completion *plan = plan_of(tables, parse);
    if (plan) lx_set_bit(out, plan->token);
}

const lx_completion *lx_plan_after(lx_tables *tables, lx_parse parse, uint64_t left, uint32_t token,
                                   const lx_item_set *next) {
    lx_require(left >= 2, LX_TOKEN_REFUSED);
    if (next->distance + 2 <= left || tables->network.is_dynamic) return NULL;
    const lx_completion *plan = plan_of(tables, parse);
    if (plan && plan->token == token) return plan->after_token;
    /* A replay comes here at every step, and cannot afford all the successors of a long list. */
    bool is_narrow = tables->network.has_long_list && !parse.state->successors;
    lx_successors *successors =
        is_narrow ? find_successors(tables, parse.state, token) : successors_of(tables, parse.state);
    for (lx_successor *successor = successors->at; successor < successors->at + successors->count; successor++) {
        if (!lx_has_token(successor->tokens, token) || lx_has_token(successor->except, token)) continue;
        if (fits(tables, successor, left)) return cost_of(tables, successor), successor->completion;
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
