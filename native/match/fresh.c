/* Corrects masks and the budget for repeated values.
 *
 * A cached completion that passes FRESH positions may hold repeats, and a fresh one is a little longer. So a successor
 * fits for certain only with a margin to spare. Within that margin, each of its tokens gets a fresh completion of its
 * own. The inside of a string, or of other text, shares one among all tokens but its suspects. */
#include "match/fresh.h"

#include "match/detour.h"

enum {
    LEAST_MARGIN = 16,
    MARGIN_A_VALUE = 4,
    LONGEST_USUAL_DETOUR = 4,
    LARGEST_GROUP_OF_NUMBERS = 2048,
    SYMBOLS_TRIED_A_SUCCESSOR = 1 << 17,
    MOST_CHECKS_SEARCHED = 256,
    /* With this many times the distance left, even a list of many needed values is taken to fit. */
    AMPLE = 32
};

typedef struct {
    lx_item_set *state;
    lx_reading reading;
    uint64_t detour;
    bool is_viable;
} trial;

static lx_reading reading_at(lx_tables *tables, const lx_moment *now) {
    return lx_begin_trial(tables, now->history.watch, now->history.text, now->history.text_size);
}

static trial try_token(lx_tables *tables, const lx_moment *now, uint32_t token) {
    trial t = {.reading = reading_at(tables, now)};
    t.state = lx_read_token(tables, now->parse.state, token, &t.reading);
    t.is_viable = t.state->distance != LX_NEVER && lx_can_end_fresh(tables, t.state, &t.reading, &t.detour);
    return t;
}

/* Whether the successors that hold the token say too little of its cost. */
static bool is_irregular(const trial *t) { return t->reading.has_met_repeat || t->detour > LONGEST_USUAL_DETOUR; }

static const lx_words *suspects_among(lx_tables *tables, const lx_moment *now, const uint32_t *allowed) {
    tables->workspace->suspects.size = 0;
    lx_find_suspects(tables, now->history, now->parse.state, allowed);
    return &tables->workspace->suspects;
}

void lx_remove_repeats(lx_tables *tables, const lx_moment *now, uint32_t *out) {
    const lx_words *suspects = suspects_among(tables, now, out);
    for (size_t at = 0; at < suspects->size; at++)
        if (lx_has_bit(out, suspects->at[at]) && !try_token(tables, now, suspects->at[at]).is_viable)
            lx_clear_bit(out, suspects->at[at]);
}

/* ---- The budget ---- */

typedef struct {
    lx_tables *tables;
    const lx_moment *now;
    uint64_t margin;
    uint32_t checks; /* those that the margin covers already */
} judge;

static const lx_completion *own_completion(lx_tables *tables, const lx_moment *now) {
    if (now->parse.state->distance == LX_NEVER) return NULL;
    lx_reading reading = reading_at(tables, now);
    return lx_fresh_completion(tables, now->parse.state, &reading, NULL, &tables->states.arena);
}

/* Where a container needs many values, the margin grows by what freshness adds to the state's own completion. */
static judge judge_at(lx_tables *tables, const lx_moment *now) {
    judge j = {tables, now, LEAST_MARGIN, 0};
    lx_item_set *state = now->parse.state;
    if (!(tables->network.fresh_flags & LX_IS_COUNTED) || state->distance < now->left / AMPLE) return j;
    const lx_completion *fresh = own_completion(tables, now);
    const lx_completion *cached = fresh ? lx_state_completion(tables, state) : NULL;
    if (!cached) return j;
    uint64_t added = fresh->cost - LX_MIN(fresh->cost, cached->cost);
    j.margin += added + added / 4;
    j.checks = cached->checks;
    return j;
}

/* A value with its comma takes two bytes or more, so this covers the margins too. */
static bool is_far(const judge *j, uint64_t distance) {
    return distance < LX_MAX_DISTANCE &&
           distance * (1 + MARGIN_A_VALUE / 2) + MARGIN_A_VALUE + j->margin + 2 <= j->now->left;
}

static bool plan_fits(const judge *j, const lx_completion *plan) { return plan && plan->cost + 2ull <= j->now->left; }

static unsigned flags_in_play(lx_tables *tables, const lx_moment *now) {
    return lx_watch_flags(now->history.watch) | lx_mask_of(tables, now->parse.state)->fresh_flags;
}

bool lx_text_affects_budget(lx_tables *tables, const lx_moment *now) {
    unsigned flags = tables->network.fresh_flags;
    if (!flags || now->left == LX_NEVER || tables->network.is_dynamic) return false;
    return flags & LX_IS_COUNTED || flags_in_play(tables, now);
}

bool lx_fresh_budget_may_bind(lx_tables *tables, const lx_moment *now) {
    judge j = judge_at(tables, now);
    return flags_in_play(tables, now) & LX_MAY_RUN_OUT || !is_far(&j, lx_mask_of(tables, now->parse.state)->farthest);
}

typedef enum { FITS, DOES_NOT_FIT, DEPENDS } verdict;

static verdict judge_successor(const judge *j, lx_successor *successor) {
    if (is_far(j, successor->distance)) return FITS;
    if (!lx_fits(j->tables, successor, j->now->left)) return DOES_NOT_FIT;
    uint64_t cost = lx_cost_of(j->tables, successor),
             checks = successor->completion ? successor->completion->checks : 0;
    uint64_t uncovered = LX_MAX(checks - LX_MIN(checks, j->checks), 1);
    return !checks || cost + j->margin + MARGIN_A_VALUE * uncovered + 2 <= j->now->left ? FITS
           : checks > MOST_CHECKS_SEARCHED                                              ? DOES_NOT_FIT
                                                                                        : DEPENDS;
}

/* A fresh completion after the token. `checked` is as in lx_reading. Unless it is kept, it lasts until the next. */
static const lx_completion *plan_for(const judge *j, uint32_t token, const lx_completion *hint,
                                     const lx_values **checked, bool is_kept) {
    lx_reading reading = reading_at(j->tables, j->now);
    reading.checked = checked;
    lx_item_set *state = lx_read_token(j->tables, j->now->parse.state, token, &reading);
    if (state->distance == LX_NEVER) return NULL;
    return lx_fresh_completion(j->tables, state, &reading, reading.has_met_repeat ? NULL : hint,
                               is_kept ? &j->tables->states.arena : reading.arena);
}

static uint32_t first_token(const uint32_t *bits, uint32_t words) {
    for (uint32_t word = 0; word < words; word++)
        if (bits[word]) return word * 32 + lx_lowest_bit(bits[word]);
    return LX_NONE;
}

static void clear_suspects(const judge *j, const lx_values *planned, uint32_t *tokens) {
    lx_words *suspects = &j->tables->workspace->suspects;
    size_t first = suspects->size;
    lx_find_string_suspects(j->tables, j->now->history, planned, tokens);
    for (size_t at = first; at < suspects->size; at++) lx_clear_bit(tokens, suspects->at[at]);
}

/* Inside a string, suspects.h can tell which tokens are alike. A large group elsewhere is text outside the JSON. */
static bool can_share(const lx_tables *tables, const lx_successor *successor) {
    bool is_in_string = lx_is_inside_string(tables, &successor->item);
    return successor->tokens.count > (is_in_string ? 1 : LARGEST_GROUP_OF_NUMBERS);
}

/* Splits a successor's tokens. Those in the workspace's mask `sharers` share the plan that this returns, and those in
 * its `suspects` need their own. */
static const lx_completion *share_plan(const judge *j, const lx_successor *successor) {
    lx_workspace *w = j->tables->workspace;
    uint32_t words = j->tables->vocabulary->words, token;
    const lx_completion *plan = NULL;
    bool is_shared = can_share(j->tables, successor);
    w->suspects.size = 0;
    lx_tokens tokens = successor->tokens;
    if (!is_shared && !tokens.bits && !successor->except.count) {
        LX_APPEND(w->suspects, tokens.ids, tokens.count); /* Most successors are a token or two, and need no mask. */
        return NULL;
    }
    LX_RESERVE(w->sharers, words);
    uint32_t *sharers = memset(w->sharers.at, 0, words * sizeof *sharers);
    lx_allow_successor(j->tables, successor, sharers);
    if (is_shared) {
        const lx_values *planned = NULL;
        clear_suspects(j, NULL, sharers);
        if ((token = first_token(sharers, words)) != LX_NONE)
            plan = plan_for(j, token, successor->completion, &planned, true);
        if (planned) clear_suspects(j, planned, sharers);
    } else {
        for (uint32_t word = 0; word < words; word++)
            for (; sharers[word]; sharers[word] &= sharers[word] - 1)
                LX_PUSH(w->suspects, word * 32 + lx_lowest_bit(sharers[word]));
    }
    return plan;
}

/* Plans for the suspects in turn, and sets those that fit in `out`, unless that is NULL. Stops before the token
 * `until`, and returns whether it came to that one. Once the searches have been long, the rest are refused. */
static bool plan_for_suspects(const judge *j, const lx_successor *successor, uint32_t until, uint32_t *out) {
    lx_workspace *w = j->tables->workspace;
    w->symbols_tried = 0;
    for (size_t at = 0; at < w->suspects.size && w->symbols_tried < SYMBOLS_TRIED_A_SUCCESSOR; at++) {
        uint32_t token = w->suspects.at[at];
        if (token == until) return true;
        if (plan_fits(j, plan_for(j, token, successor->completion, NULL, false)) && out) lx_set_bit(out, token);
    }
    return false;
}

static void allow_fitting(const judge *j, lx_successor *successor, uint32_t *out) {
    const lx_completion *shared = share_plan(j, successor);
    if (plan_fits(j, shared)) lx_merge_bits(out, j->tables->workspace->sharers.at, j->tables->vocabulary->words);
    plan_for_suspects(j, successor, LX_NONE, out);
}

static const lx_completion *standing_plan(lx_tables *tables, const lx_moment *now) {
    const lx_completion *plan = now->parse.plan ? now->parse.plan : own_completion(tables, now);
    return plan && plan->cost ? lx_unfold(tables, plan) : NULL;
}

static bool suspect_fits(const judge *j, uint32_t token) {
    trial t = try_token(j->tables, j->now, token);
    if (!t.is_viable || !is_irregular(&t)) return t.is_viable;
    return is_far(j, t.state->distance + t.detour) || plan_fits(j, plan_for(j, token, NULL, NULL, false));
}

void lx_write_fresh_fitting(lx_tables *tables, const lx_moment *now, uint32_t *out) {
    const lx_mask *mask = lx_mask_of(tables, now->parse.state);
    uint32_t words = tables->vocabulary->words;
    judge j = judge_at(tables, now);
    memset(out, 0, words * sizeof *out);
    if (now->left < 2) return;
    bool is_near = !is_far(&j, mask->farthest);
    if (!is_near) lx_write_mask(tables->vocabulary, mask, out);
    lx_successors *successors = is_near ? lx_successors_of(tables, now->parse.state, LX_NONE) : NULL;
    for (size_t at = 0; is_near && at < successors->count; at++) {
        verdict found = judge_successor(&j, &successors->at[at]);
        if (found == FITS) lx_allow_successor(tables, &successors->at[at], out);
        if (found == DEPENDS) allow_fitting(&j, &successors->at[at], out);
    }
    const lx_words *suspects = suspects_among(tables, now, out);
    for (size_t at = 0; at < suspects->size; at++)
        if (lx_has_bit(out, suspects->at[at]) && !suspect_fits(&j, suspects->at[at]))
            lx_clear_bit(out, suspects->at[at]);
    const lx_completion *plan = standing_plan(tables, now);
    if (plan) lx_set_bit(out, plan->token);
    lx_require(plan || now->parse.state->is_accepting || first_token(out, words) != LX_NONE, LX_OVER_BUDGET);
}

/* Whether one of the successors that hold the token lets it through, as in lx_write_fresh_fitting(). */
static bool find_plan(const judge *j, uint32_t token, const lx_completion **plan) {
    lx_successors *successors = lx_successors_of(j->tables, j->now->parse.state, token);
    for (lx_successor *successor = successors->at; successor < successors->at + successors->count; successor++) {
        if (!lx_holds_token(successor, token)) continue;
        verdict found = judge_successor(j, successor);
        if (found == DOES_NOT_FIT) continue;
        lx_cost_of(j->tables, successor);
        if (found == DEPENDS) *plan = share_plan(j, successor);
        if (found == FITS || !*plan || !lx_has_bit(j->tables->workspace->sharers.at, token)) {
            if (found == DEPENDS && !plan_for_suspects(j, successor, token, NULL)) continue;
            *plan = plan_for(j, token, successor->completion, NULL, true);
        }
        if (found == FITS || plan_fits(j, *plan)) return true;
    }
    return false;
}

const lx_completion *lx_fresh_plan_after(lx_tables *tables, const lx_moment *now, uint32_t token) {
    lx_require(now->left >= 2, LX_TOKEN_REFUSED);
    judge j = judge_at(tables, now);
    trial t = try_token(tables, now, token);
    if (is_far(&j, t.state->distance + (is_irregular(&t) ? t.detour : 0))) return NULL;
    const lx_completion *plan = standing_plan(tables, now);
    if (plan && plan->token == token) return plan->after_token;
    lx_require(find_plan(&j, token, &plan), LX_TOKEN_REFUSED);
    if (!is_irregular(&t)) return plan;
    plan = plan_for(&j, token, NULL, NULL, true);
    lx_require(plan_fits(&j, plan), LX_TOKEN_REFUSED);
    return plan;
}
