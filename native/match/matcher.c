/* The matcher's public functions. Each packs its arguments into a job, which lx_with_cache() runs under the lock. */
#include "match/matcher.h"

#include <math.h>

static lx_step *last_step(const lx_matcher *matcher) { return &matcher->steps.at[matcher->steps.size - 1]; }

static uint64_t tokens_left(const lx_matcher *matcher, size_t used) {
    if (matcher->max_tokens == LX_NEVER) return LX_NEVER;
    return matcher->max_tokens > used ? matcher->max_tokens - used : 0;
}

/* The parse after `token`, if it follows the sequence's first `used` tokens. Fails if it is not allowed there. */
static lx_parse parse_after(lx_matcher *matcher, size_t used, uint32_t token) {
    lx_tables *tables = matcher->tables;
    const lx_step *step = &matcher->steps.at[used];
    uint64_t left = tokens_left(matcher, used);
    if (tables->vocabulary->kinds[token] == LX_TOKEN_END) {
        lx_require(step->is_complete, LX_TOKEN_REFUSED);
        return step->parse;
    }
    lx_require(!step->has_ended, LX_TOKEN_REFUSED);
    lx_item_set *next = lx_read_token(tables, step->parse.state, token);
    lx_require(next->distance != LX_NEVER, LX_TOKEN_REFUSED);
    if (left == LX_NEVER) return (lx_parse){next, NULL};
    lx_require(left >= 2 || step->is_complete, LX_OVER_BUDGET);
    return (lx_parse){next, lx_plan_after(tables, step->parse, left, token, next)};
}

static void replay(lx_matcher *matcher) {
    lx_tables *tables = matcher->tables;
    size_t before = lx_footprint(tables);
    matcher->steps.at[0].parse.state = lx_start_state(tables);
    for (size_t used = 0; used < matcher->tokens.size; used++, tables->work.spent = 0)
        matcher->steps.at[used + 1].parse = parse_after(matcher, used, (uint32_t)matcher->tokens.at[used]);
    matcher->epoch = tables->epoch;
    tables->replayed_bytes += lx_footprint(tables) - before;
}

lx_item_set *lx_matcher_state(lx_matcher *matcher) {
    if (matcher->epoch != matcher->tables->epoch) replay(matcher);
    return last_step(matcher)->parse.state;
}

static void begin(void *argument) {
    lx_matcher *matcher = argument;
    lx_tables *tables = matcher->tables;
    lx_item_set *start = lx_start_state(tables);
    if (matcher->max_tokens != LX_NEVER && start->distance >= matcher->max_tokens)
        lx_require(lx_min_tokens(tables) <= matcher->max_tokens, LX_OVER_BUDGET);
    LX_RESERVE(matcher->steps, 128);
    LX_RESERVE(matcher->tokens, 128);
    LX_RESERVE(matcher->text, 512);
    LX_PUSH(matcher->steps, (lx_step){{start, NULL}, 0, start->is_accepting, false, false, -1});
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

static void find_whether_budget_binds(void *argument) {
    matcher_job *job = argument;
    lx_matcher *matcher = job->matcher;
    lx_item_set *state = lx_matcher_state(matcher);
    uint64_t left = tokens_left(matcher, matcher->tokens.size);
    job->binds = left != LX_NEVER && !last_step(matcher)->has_ended && lx_budget_binds(matcher->tables, state, left);
}

static void write_allowed(lx_matcher *matcher, bool is_bound, uint32_t *out) {
    lx_tables *tables = matcher->tables;
    const lx_vocabulary *vocabulary = tables->vocabulary;
    const lx_step *step = last_step(matcher);
    uint64_t left = tokens_left(matcher, matcher->tokens.size);
    lx_require(left >= 2 || step->is_complete, LX_OVER_BUDGET);
    if (step->has_ended) memset(out, 0, vocabulary->words * sizeof *out);
    else if (is_bound) lx_write_fitting(tables, step->parse, left, out);
    else lx_write_mask(vocabulary, lx_mask_of(tables, step->parse.state), out);
    if (step->is_complete) lx_set_bits(out, vocabulary->end_tokens.ids, vocabulary->end_tokens.count);
}

static void fill(void *argument) {
    matcher_job *job = argument;
    find_whether_budget_binds(job);
    write_allowed(job->matcher, job->binds, job->out);
}

lx_status lx_matcher_fill_mask(lx_matcher *matcher, uint32_t *mask, size_t words) {
    size_t needed = matcher->tables->vocabulary->words;
    if (words < needed) return LX_BAD_ARGUMENT;
    if (words > needed) memset(mask + needed, 0, (words - needed) * sizeof *mask);
    return lx_with_cache(matcher->tables, fill, &(matcher_job){.matcher = matcher, .out = mask});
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
    find_whether_budget_binds(job);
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
    lx_parse parse = parse_after(matcher, matcher->tokens.size, job->token);
    bool was_steered = matcher->is_steering || last_step(matcher)->was_steered;
    int32_t wish = matcher->is_steering ? matcher->wish : -1;
    LX_RESERVE(matcher->steps, matcher->steps.size + 1);
    LX_RESERVE(matcher->tokens, matcher->tokens.size + 1);
    if (!ends) LX_APPEND(matcher->text, text.bytes, text.size);
    LX_PUSH(matcher->tokens, (int32_t)job->token);
    LX_PUSH(matcher->steps, (lx_step){parse, matcher->text.size, parse.state->is_accepting, ends, was_steered, wish});
    matcher->is_steering = false;
}

lx_status lx_matcher_advance(lx_matcher *matcher, int32_t token) {
    if ((uint32_t)token >= matcher->tables->vocabulary->size) return LX_TOKEN_REFUSED;
    return lx_with_cache(matcher->tables, advance, &(matcher_job){.matcher = matcher, .token = (uint32_t)token});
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
