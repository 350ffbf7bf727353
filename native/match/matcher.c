/* The matcher's public functions. Each packs its arguments into a job, which lx_with_cache() runs under the lock. */
#include "match/matcher.h"

#include <math.h>

#include "match/detour.h"

static lx_step *last_step(const lx_matcher *matcher) { return &matcher->steps.at[matcher->steps.size - 1]; }

static uint64_t tokens_left(const lx_matcher *matcher, size_t used) {
    if (matcher->max_tokens == LX_NEVER) return LX_NEVER;
    return matcher->max_tokens > used ? matcher->max_tokens - used : 0;
}

static lx_moment moment_after(const lx_matcher *matcher, size_t used) {
    const lx_step *step = &matcher->steps.at[used];
    return (lx_moment){step->parse, {&step->watch, matcher->text.at, step->text_size}, tokens_left(matcher, used)};
}

static lx_item_set *read_watched(lx_tables *tables, const lx_moment *now, uint32_t token, lx_watch *watch) {
    lx_history history = now->history;
    lx_reading reading =
        lx_begin_reading(tables, history.watch, history.text, history.text_size, &tables->states.arena);
    lx_item_set *next = lx_read_token(tables, now->parse.state, token, &reading);
    *watch = reading.watch;
    reading.arena = &tables->workspace->trials;
    lx_require(next->distance != LX_NEVER && lx_can_end_fresh(tables, next, &reading, &(uint64_t){0}),
               LX_TOKEN_REFUSED);
    return next;
}

/* Sets the parse and the watch of the step after `token`, if it follows the sequence's first `used` tokens. Fails if it
 * is not allowed there. */
static void parse_token(lx_matcher *matcher, size_t used, uint32_t token, lx_step *after) {
    lx_tables *tables = matcher->tables;
    const lx_step *step = &matcher->steps.at[used];
    lx_moment now = moment_after(matcher, used);
    if (tables->vocabulary->kinds[token] == LX_TOKEN_END) {
        lx_require(step->is_complete, LX_TOKEN_REFUSED);
        after->parse = step->parse, after->watch = step->watch;
        return;
    }
    lx_require(!step->has_ended, LX_TOKEN_REFUSED);
    lx_item_set *next = tables->network.fresh_flags ? read_watched(tables, &now, token, &after->watch)
                                                    : lx_read_token(tables, step->parse.state, token, NULL);
    lx_require(next->distance != LX_NEVER, LX_TOKEN_REFUSED);
    after->parse = (lx_parse){next, NULL};
    if (now.left == LX_NEVER) return;
    lx_require(now.left >= 2 || step->is_complete, LX_OVER_BUDGET);
    after->parse.plan = lx_text_affects_budget(tables, &now) ? lx_fresh_plan_after(tables, &now, token)
                                                             : lx_plan_after(tables, now.parse, now.left, token, next);
}

static void replay(lx_matcher *matcher) {
    lx_tables *tables = matcher->tables;
    size_t before = lx_footprint(tables);
    lx_give_notice(&tables->work.notice);
    matcher->steps.at[0].parse.state = lx_start_state(tables);
    for (size_t used = 0; used < matcher->tokens.size; used++, tables->work.spent = 0)
        parse_token(matcher, used, (uint32_t)matcher->tokens.at[used], &matcher->steps.at[used + 1]);
    matcher->epoch = tables->epoch;
    tables->replayed_bytes += lx_footprint(tables) - before;
}

lx_item_set *lx_matcher_state(lx_matcher *matcher) {
    if (matcher->epoch != matcher->tables->epoch) replay(matcher);
    return last_step(matcher)->parse.state;
}

static uint64_t min_tokens(lx_tables *tables) {
    lx_item_set *start = lx_start_state(tables);
    if (tables->network.is_dynamic) return start->is_accepting ? 1 : 2;
    if (start->distance != LX_NEVER) {
        const lx_completion *completion = lx_whole_completion(tables);
        return (completion ? completion->cost : start->distance) + 1;
    }
    lx_successors *successors = lx_successors_of(tables, start, LX_NONE);
    uint64_t least = LX_MAX_DISTANCE;
    for (size_t at = 0; at < successors->count; at++) {
        uint64_t cost = lx_cost_of(tables, &successors->at[at]);
        least = LX_MIN(least, cost);
    }
    return least + 2;
}

typedef struct {
    lx_tables *tables;
    uint64_t *count;
} counting;

static void count_min_tokens(void *argument) {
    counting *job = argument;
    *job->count = min_tokens(job->tables);
}

lx_status lx_tables_min_tokens(lx_tables *tables, uint64_t *count) {
    return lx_with_cache(tables, count_min_tokens, &(counting){tables, count});
}

static void begin(void *argument) {
    lx_matcher *matcher = argument;
    lx_tables *tables = matcher->tables;
    lx_item_set *start = lx_start_state(tables);
    bool may_be_tight = start->distance >= matcher->max_tokens || tables->network.fresh_flags & LX_IS_COUNTED;
    if (matcher->max_tokens != LX_NEVER && may_be_tight)
        lx_require(min_tokens(tables) <= matcher->max_tokens, LX_OVER_BUDGET);
    LX_RESERVE(matcher->steps, 128);
    LX_RESERVE(matcher->tokens, 128);
    LX_RESERVE(matcher->text, 512);
    LX_PUSH(matcher->steps, (lx_step){.parse = {start, NULL}, .is_complete = start->is_accepting, .wish = -1});
    matcher->epoch = tables->epoch;
}

lx_status lx_matcher_new(lx_tables *tables, int64_t max_tokens, lx_matcher **made) {
    if (max_tokens < -1) return LX_BAD_ARGUMENT;
    lx_matcher *matcher = lx_try_zeroed(sizeof *matcher);
    if (!matcher) return LX_NO_MEMORY;
    *matcher = (lx_matcher){.tables = tables, .references = 1, .max_tokens = (uint64_t)max_tokens};
    lx_retain(&tables->references);
    lx_status status = lx_with_cache(tables, begin, matcher);
    if (status) lx_matcher_free(matcher);
    else *made = matcher;
    return status;
}

typedef struct {
    const lx_matcher *original;
    lx_matcher *copy;
} forking;

static void copy_history(void *argument) {
    const lx_matcher *original = ((forking *)argument)->original;
    lx_matcher *copy = ((forking *)argument)->copy;
    copy->epoch = original->epoch;
    copy->is_steering = original->is_steering;
    copy->wish = original->wish;
    copy->failure = original->failure;
    LX_APPEND(copy->steps, original->steps.at, original->steps.size);
    LX_APPEND(copy->tokens, original->tokens.at, original->tokens.size);
    LX_APPEND(copy->text, original->text.at, original->text.size);
}

lx_status lx_matcher_fork(const lx_matcher *matcher, lx_matcher **made) {
    lx_matcher *copy = lx_try_zeroed(sizeof *copy);
    if (!copy) return LX_NO_MEMORY;
    *copy = (lx_matcher){.tables = matcher->tables, .references = 1, .max_tokens = matcher->max_tokens};
    lx_retain(&copy->tables->references);
    lx_status status = lx_with_cache(copy->tables, copy_history, &(forking){matcher, copy});
    if (status) lx_matcher_free(copy);
    else *made = copy;
    return status;
}

void lx_matcher_free(lx_matcher *matcher) {
    if (!matcher || !lx_release(&matcher->references)) return;
    lx_tables_free(matcher->tables);
    LX_FREE(matcher->steps.at, matcher->tokens.at, matcher->text.at, matcher->bits.at, matcher);
}

typedef struct {
    lx_matcher *matcher;
    uint32_t *out;
    uint32_t token;
    bool binds;
    lx_scores scores;
} matcher_job;

static void find_whether_budget_may_bind(void *argument) {
    matcher_job *job = argument;
    lx_tables *tables = job->matcher->tables;
    lx_item_set *state = lx_matcher_state(job->matcher);
    lx_moment now = moment_after(job->matcher, job->matcher->tokens.size);
    if (now.left == LX_NEVER || last_step(job->matcher)->has_ended) job->binds = false;
    else if (lx_text_affects_budget(tables, &now)) job->binds = lx_fresh_budget_may_bind(tables, &now);
    else job->binds = lx_budget_binds(tables, state, now.left);
}

static void write_text_tokens(lx_tables *tables, const lx_moment *now, bool is_bound, uint32_t *out) {
    if (is_bound && lx_text_affects_budget(tables, now)) {
        lx_write_fresh_fitting(tables, now, out);
        return;
    }
    if (is_bound) lx_write_fitting(tables, now->parse, now->left, out);
    else lx_write_mask(tables->vocabulary, lx_mask_of(tables, now->parse.state), out);
    if (tables->network.fresh_flags) lx_remove_repeats(tables, now, out);
}

static void write_allowed(lx_matcher *matcher, bool is_bound, uint32_t *out) {
    const lx_vocabulary *vocabulary = matcher->tables->vocabulary;
    const lx_step *step = last_step(matcher);
    lx_moment now = moment_after(matcher, matcher->tokens.size);
    lx_require(now.left >= 2 || step->is_complete, LX_OVER_BUDGET);
    if (step->has_ended) memset(out, 0, vocabulary->words * sizeof *out);
    else write_text_tokens(matcher->tables, &now, is_bound, out);
    if (step->is_complete) lx_set_bits(out, vocabulary->end_tokens.ids, vocabulary->end_tokens.count);
}

static void fill(void *argument) {
    matcher_job *job = argument;
    find_whether_budget_may_bind(job);
    write_allowed(job->matcher, job->binds, job->out);
}

lx_status lx_matcher_fill_mask(lx_matcher *matcher, uint32_t *mask, size_t words) {
    return lx_fill_mask_with_notice(matcher, mask, words, NULL);
}

lx_status lx_fill_mask_with_notice(lx_matcher *matcher, uint32_t *mask, size_t words, lx_notice *notice) {
    size_t needed = matcher->tables->vocabulary->words;
    if (words < needed) return LX_BAD_ARGUMENT;
    if (words > needed) memset(mask + needed, 0, (words - needed) * sizeof *mask);
    return lx_with_notice(matcher->tables, fill, &(matcher_job){.matcher = matcher, .out = mask}, notice);
}

static void find_whether_budget_binds(void *argument) {
    matcher_job *job = argument;
    lx_matcher *matcher = job->matcher;
    size_t words = matcher->tables->vocabulary->words;
    find_whether_budget_may_bind(job);
    lx_moment now = moment_after(matcher, matcher->tokens.size);
    bool has_run_out = now.left < 2 && !last_step(matcher)->is_complete;
    if (!job->binds || has_run_out || !lx_text_affects_budget(matcher->tables, &now)) return;
    LX_RESERVE(matcher->bits, 2 * words);
    write_allowed(matcher, false, matcher->bits.at);
    write_allowed(matcher, true, matcher->bits.at + words);
    job->binds = memcmp(matcher->bits.at, matcher->bits.at + words, words * sizeof *matcher->bits.at) != 0;
}

lx_status lx_matcher_budget_binds(lx_matcher *matcher, bool *binds) {
    matcher_job job = {.matcher = matcher};
    lx_status status = lx_with_cache(matcher->tables, find_whether_budget_binds, &job);
    *binds = job.binds;
    return status;
}

static uint32_t best_token(lx_scores scores, const uint32_t *allowed, uint32_t vocabulary_size) {
    uint32_t best = LX_NONE;
    float highest = -INFINITY;
    for (size_t at = 0; at < scores.count; at++) {
        float logit = scores.logits[at * scores.stride];
        if (!(logit > highest)) continue;
        size_t token = scores.ids ? (uint32_t)scores.ids[at * scores.stride] : at;
        if (token < vocabulary_size && lx_has_bit(allowed, (uint32_t)token)) best = (uint32_t)token, highest = logit;
    }
    return best;
}

static void observe_scores(void *argument) {
    matcher_job *job = argument;
    lx_matcher *matcher = job->matcher;
    const lx_vocabulary *vocabulary = matcher->tables->vocabulary;
    LX_RESERVE(matcher->bits, vocabulary->words);
    find_whether_budget_may_bind(job);
    write_allowed(matcher, false, matcher->bits.at);
    if (!job->binds) return;
    uint32_t best = best_token(job->scores, matcher->bits.at, vocabulary->size);
    write_allowed(matcher, true, matcher->bits.at);
    if (best == LX_NONE || lx_has_bit(matcher->bits.at, best)) return;
    matcher->is_steering = true;
    matcher->wish = (int32_t)best;
}

lx_status lx_matcher_observe_scores(lx_matcher *matcher, lx_scores scores) {
    return lx_with_cache(matcher->tables, observe_scores, &(matcher_job){.matcher = matcher, .scores = scores});
}

lx_status lx_matcher_fill_bits(lx_matcher *matcher) {
    return lx_matcher_observe_scores(matcher, (lx_scores){NULL, NULL, 0, 0});
}

lx_status lx_matcher_observe(lx_matcher *matcher, const float *logits, size_t count, size_t stride) {
    return lx_matcher_observe_scores(matcher, (lx_scores){logits, NULL, count, stride});
}

lx_status lx_matcher_mask_logits(lx_matcher *matcher, float *logits, size_t count, size_t stride) {
    lx_status status = lx_matcher_observe(matcher, logits, count, stride);
    if (!status) lx_apply_mask(logits, count, stride, matcher->bits.at, matcher->tables->vocabulary->words, false);
    return status;
}

static void advance(void *argument) {
    matcher_job *job = argument;
    lx_matcher *matcher = job->matcher;
    const lx_vocabulary *vocabulary = matcher->tables->vocabulary;
    lx_string text = lx_token_text(vocabulary, job->token);
    bool ends = vocabulary->kinds[job->token] == LX_TOKEN_END;
    lx_matcher_state(matcher);
    lx_step step = {.has_ended = ends, .was_steered = matcher->is_steering || last_step(matcher)->was_steered};
    step.wish = matcher->is_steering ? matcher->wish : -1;
    parse_token(matcher, matcher->tokens.size, job->token, &step);
    LX_RESERVE(matcher->steps, matcher->steps.size + 1);
    LX_RESERVE(matcher->tokens, matcher->tokens.size + 1);
    if (!ends) LX_APPEND(matcher->text, text.bytes, text.size);
    LX_PUSH(matcher->tokens, (int32_t)job->token);
    step.text_size = matcher->text.size;
    step.is_complete = step.parse.state->is_accepting;
    LX_PUSH(matcher->steps, step);
    matcher->is_steering = false;
}

lx_status lx_matcher_advance(lx_matcher *matcher, int32_t token) {
    return lx_advance_with_notice(matcher, token, NULL);
}

lx_status lx_advance_with_notice(lx_matcher *matcher, int32_t token, lx_notice *notice) {
    if ((uint32_t)token >= matcher->tables->vocabulary->size) return LX_TOKEN_REFUSED;
    return lx_with_notice(matcher->tables, advance, &(matcher_job){.matcher = matcher, .token = (uint32_t)token},
                          notice);
}

/* These take the lock too, so that threads which wrongly share a matcher get wrong answers and nothing worse. */

lx_status lx_matcher_rollback(lx_matcher *matcher, size_t count) {
    lx_lock_acquire(&matcher->tables->lock);
    bool is_possible = count <= matcher->tokens.size;
    if (is_possible && count) {
        matcher->tokens.size -= count;
        matcher->steps.size -= count;
        matcher->text.size = last_step(matcher)->text_size;
        matcher->is_steering = false;
    }
    lx_lock_release(&matcher->tables->lock);
    return is_possible ? LX_OK : LX_BAD_ARGUMENT;
}

static lx_step current_step(const lx_matcher *matcher) {
    lx_lock_acquire(&matcher->tables->lock);
    lx_step step = *last_step(matcher);
    step.was_steered |= matcher->is_steering;
    lx_lock_release(&matcher->tables->lock);
    return step;
}

bool lx_matcher_is_complete(const lx_matcher *matcher) { return current_step(matcher).is_complete; }
bool lx_matcher_has_ended(const lx_matcher *matcher) { return current_step(matcher).has_ended; }
bool lx_matcher_was_steered(const lx_matcher *matcher) { return current_step(matcher).was_steered; }
lx_status lx_matcher_failure(const lx_matcher *matcher) { return matcher->failure; }

int32_t lx_matcher_wish(const lx_matcher *matcher, size_t position) {
    lx_lock_acquire(&matcher->tables->lock);
    int32_t wish = position < matcher->tokens.size ? matcher->steps.at[position + 1].wish : -1;
    if (position == matcher->tokens.size && matcher->is_steering) wish = matcher->wish;
    lx_lock_release(&matcher->tables->lock);
    return wish;
}

size_t lx_matcher_tokens(const lx_matcher *matcher, int32_t *tokens, size_t room) {
    lx_lock_acquire(&matcher->tables->lock);
    size_t count = matcher->tokens.size, copied = LX_MIN(count, room);
    if (copied) memcpy(tokens, matcher->tokens.at + count - copied, copied * sizeof *tokens);
    lx_lock_release(&matcher->tables->lock);
    return count;
}

size_t lx_matcher_text(const lx_matcher *matcher, uint8_t *text, size_t room) {
    lx_lock_acquire(&matcher->tables->lock);
    size_t size = matcher->text.size, copied = LX_MIN(size, room);
    if (copied) memcpy(text, matcher->text.at + size - copied, copied);
    lx_lock_release(&matcher->tables->lock);
    return size;
}
