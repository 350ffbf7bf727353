/* A llama_sampler around a matcher.
 *
 * It removes the forbidden candidates instead of setting them to -infinity, so the samplers after it have less to do.
 * If candidate i is still token i, that takes time in proportion to the allowed or to the forbidden tokens, whichever
 * are fewer. */
#include <math.h>

#include "llama/types.h"
#include "match/matcher.h"

typedef struct {
    lx_matcher *matcher;
    lx_sampler_init make;
} context;

static lx_matcher *matcher_of(const lx_sampler *self) { return ((context *)self->context)->matcher; }

static bool is_allowed(const lx_matcher *matcher, int32_t token) {
    return (uint32_t)token < matcher->tables->vocabulary->size && lx_has_bit(matcher->bits.at, (uint32_t)token);
}

/* Each keep_ function moves the allowed candidates to the front, and returns how many they are. */
static size_t keep_by_id(const lx_matcher *matcher, lx_candidates *all) {
    size_t kept = 0;
    for (size_t at = 0; at < all->size; at++)
        if (is_allowed(matcher, all->data[at].id)) all->data[kept++] = all->data[at];
    return kept;
}

/* Whether each token whose bit is `value` is the candidate at the index of its id. */
static bool lie_at_ids(const lx_candidates *all, const uint32_t *mask, size_t words, bool value) {
    for (uint32_t word = 0; word < words; word++) {
        for (uint32_t bits = value ? mask[word] : ~mask[word]; bits; bits &= bits - 1) {
            uint32_t token = word * 32 + lx_lowest_bit(bits);
            if (token < all->size && all->data[token].id != (int32_t)token) return false;
        }
    }
    return true;
}

static size_t keep_few(lx_candidates *all, const uint32_t *mask, size_t words) {
    size_t kept = 0;
    for (uint32_t word = 0; word < words; word++)
        for (uint32_t bits = mask[word]; bits; bits &= bits - 1)
            all->data[kept++] = all->data[word * 32 + lx_lowest_bit(bits)];
    return kept;
}

/* Fills each forbidden candidate's place with the last allowed one. */
static size_t keep_most(lx_candidates *all, const uint32_t *mask, size_t allowed) {
    uint32_t last = (uint32_t)all->size;
    for (uint32_t word = 0; word * 32 < allowed; word++) {
        for (uint32_t bits = ~mask[word]; bits && word * 32 + lx_lowest_bit(bits) < allowed; bits &= bits - 1) {
            while (!lx_has_bit(mask, --last)) continue;
            all->data[word * 32 + lx_lowest_bit(bits)] = all->data[last];
        }
    }
    return allowed;
}

static size_t shrink(const lx_matcher *matcher, lx_candidates *all) {
    const lx_vocabulary *vocabulary = matcher->tables->vocabulary;
    const uint32_t *mask = matcher->bits.at;
    if (all->size == vocabulary->size && !all->sorted) {
        size_t allowed = 0;
        for (uint32_t word = 0; word < vocabulary->words; word++) allowed += lx_count_bits(mask[word]);
        bool are_few = allowed < all->size / 2;
        if (lie_at_ids(all, mask, vocabulary->words, are_few))
            return are_few ? keep_few(all, mask, vocabulary->words) : keep_most(all, mask, allowed);
    }
    return keep_by_id(matcher, all);
}

static void apply(lx_sampler *self, lx_candidates *all) {
    lx_matcher *matcher = matcher_of(self);
    if (!all->size) return;
    if (!matcher->failure)
        matcher->failure =
            lx_matcher_observe_scores(matcher, (lx_scores){&all->data->logit, &all->data->id, all->size, 3});
    all->selected = -1;
    if (matcher->failure) {
        int32_t end = (int32_t)matcher->tables->vocabulary->end_tokens.ids[0];
        /* With a single candidate the host is asking whether that token is allowed, so it must not be replaced. */
        if (all->size > 1) all->data[0] = (lx_candidate){end, 0, 1}, all->size = 1;
        else if (all->data[0].id != end) all->data[0].logit = -INFINITY;
        return;
    }
    size_t kept = shrink(matcher, all);
    /* Later samplers need at least one candidate. */
    if (kept) all->size = kept;
    else
        for (size_t at = 0; at < all->size; at++) all->data[at].logit = -INFINITY;
}

static void accept_token(lx_sampler *self, int32_t token) {
    lx_matcher *matcher = matcher_of(self);
    if (!matcher->failure) matcher->failure = lx_matcher_advance(matcher, token);
}

static void reset(lx_sampler *self) {
    lx_matcher *matcher = matcher_of(self);
    lx_matcher_rollback(matcher, matcher->tokens.size);
    matcher->is_steering = false;
    matcher->failure = LX_OK;
}

static void *duplicate(const lx_sampler *self) {
    lx_matcher *copy;
    void *made = NULL;
    if (lx_matcher_fork(matcher_of(self), &copy)) return NULL;
    lx_sampler_new(copy, ((context *)self->context)->make, &made);
    lx_matcher_free(copy);
    return made;
}

static void release(lx_sampler *self) {
    lx_matcher_free(matcher_of(self));
    free(self->context);
}

static const char *name(const lx_sampler *self) { return (void)self, "llamacpp-ext"; }

static lx_sampler_functions FUNCTIONS = {name, accept_token, apply, reset, duplicate, release, {NULL}};

lx_status lx_sampler_new(lx_matcher *matcher, lx_sampler_init make, void **made) {
    if (matcher->tables->network.is_dynamic) return LX_NEEDS_OPTIONS;
    context *own = lx_try_zeroed(sizeof *own);
    if (!own) return LX_NO_MEMORY;
    *own = (context){matcher, make};
    if (!(*made = make(&FUNCTIONS, own))) {
        free(own);
        return LX_NO_MEMORY;
    }
    lx_retain(&matcher->references);
    return LX_OK;
}
