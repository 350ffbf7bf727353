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

/* A replay asks for one token at every step, and cannot afford all the successors of a long list. */
lx_successors *lx_successors_of(lx_tables *tables, lx_item_set *state, uint32_t token) {
    if (state->successors) return state->successors;
    if (token != LX_NONE && tables->network.has_long_list) return find_successors(tables, state, token);
    return state->successors = find_successors(tables, state, LX_NONE);
}

uint64_t lx_cost_of(lx_tables *tables, lx_successor *successor) {
    if (!successor->completion && !successor->costs_bytes)
        successor->completion = lx_item_completion(tables, &successor->item);
    return successor->completion ? successor->completion->cost : successor->distance;
}

/* The 2 counts this step's token and the end token. */
bool lx_fits(lx_tables *tables, lx_successor *successor, uint64_t left) {
    if (successor->distance + 2 <= left) return true;
    uint64_t longest_token = LX_MAX(tables->vocabulary->trie.node->height, 1u);
    return successor->distance / longest_token + 2 <= left && lx_cost_of(tables, successor) + 2 <= left;
}

bool lx_budget_binds(lx_tables *tables, lx_item_set *state, uint64_t left) {
    const lx_mask *mask = lx_mask_of(tables, state);
    if (tables->network.is_dynamic) return left < 2;
    if (mask->farthest + 2 <= left) return false;
    lx_successors *successors = lx_successors_of(tables, state, LX_NONE);
    for (size_t at = 0; at < successors->count; at++)
        if (!lx_fits(tables, &successors->at[at], left)) return true;
    return false;
}

static const lx_completion *plan_of(lx_tables *tables, lx_parse parse) {
    const lx_completion *plan = parse.plan ? parse.plan : lx_state_completion(tables, parse.state);
    return plan && plan->cost ? lx_unfold(tables, plan) : NULL;
}

void lx_allow_successor(lx_tables *tables, const lx_successor *successor, uint32_t *out) {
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
    lx_successors *successors = lx_successors_of(tables, parse.state, LX_NONE);
    for (lx_successor *successor = successors->at; successor < successors->at + successors->count; successor++)
        if (lx_fits(tables, successor, left)) lx_allow_successor(tables, successor, out);
    const lx_completion *plan = plan_of(tables, parse);
    if (plan) lx_set_bit(out, plan->token);
}

const lx_completion *lx_plan_after(lx_tables *tables, lx_parse parse, uint64_t left, uint32_t token,
                                   const lx_item_set *next) {
    lx_require(left >= 2, LX_TOKEN_REFUSED);
    if (next->distance + 2 <= left || tables->network.is_dynamic) return NULL;
    const lx_completion *plan = plan_of(tables, parse);
    if (plan && plan->token == token) return plan->after_token;
    lx_successors *successors = lx_successors_of(tables, parse.state, token);
    for (lx_successor *successor = successors->at; successor < successors->at + successors->count; successor++) {
        if (!lx_holds_token(successor, token)) continue;
        if (lx_fits(tables, successor, left)) return lx_cost_of(tables, successor), successor->completion;
    }
    lx_fail(LX_TOKEN_REFUSED);
}
