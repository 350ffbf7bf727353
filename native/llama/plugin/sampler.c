/* The plugin's llama_sampler.
 *
 * The server asks it about one sampled token, about all tokens if that one is refused, and about the likeliest ones
 * when it verifies a draft. It reads the answer by position, so forbidden candidates get -infinity and none is moved.
 *
 * A sampler has no way back to the client but the text. So where the grammar asks for a report, one may be written
 * between the answer and the end token:
 *
 *   ~FIRST,LAST  the budget shaped the answer, first and last at these distances in bytes from its end
 *   ~!STATUS     the answer broke off with this lx_status
 *   ~            nothing happened, but the answer's own ending would pass for a report */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "llama/plugin/plugin.h"

static const char REPORT_SYMBOLS[] = "~0123456789,!";

/* The part of a sampler's state that a reset clears. */
typedef struct {
    size_t first_steered, last_steered; /* offsets in the text */
    size_t text_size;
    bool was_steered, is_steering;
    bool ends_like_report;
    bool has_mask, has_failed, is_closing;
    char report[48];
    size_t reported; /* how many of the report's symbols are written */
    int64_t microseconds;
} progress;

typedef struct {
    lx_sampler_init init;
    size_t owners;
    lx_vocabulary *vocabulary; /* kept alive by the matchers */
    lx_matcher *matcher, *unbudgeted;
    bool wants_report;
    int32_t end_token, symbol_tokens[sizeof REPORT_SYMBOLS];
    progress now;
    uint32_t token_count, words;
    uint32_t masks[]; /* the allowed tokens, and then room for those that the budget alone would not remove */
} context;

static size_t context_size(uint32_t words) { return sizeof(context) + 2 * (size_t)words * sizeof(uint32_t); }

static bool has_token(const context *own, const uint32_t *mask, int32_t token) {
    return (uint32_t)token < own->token_count && mask[token / 32] >> token % 32 & 1;
}

static lx_token_kind describe(const context *own, int32_t token, const uint8_t **text, size_t *size) {
    const uint8_t *bytes, *kinds;
    const uint32_t *offsets;
    lx_vocabulary_contents(own->vocabulary, &bytes, &offsets, &kinds);
    *text = bytes + offsets[token];
    *size = offsets[token + 1] - offsets[token];
    return (lx_token_kind)kinds[token];
}

static bool is_end(const context *own, int32_t token) {
    return describe(own, token, &(const uint8_t *){0}, &(size_t){0}) == LX_TOKEN_END;
}

/* From here on, only the report and the end token are allowed. */
static void fail(context *own, const lx_fault *fault) {
    if (own->now.has_failed) return;
    fprintf(stderr, "llamacpp-ext plugin: an answer ends early: %s.\n", fault->text);
    own->now.has_failed = own->now.is_closing = true;
    own->now.reported = 0;
    own->now.report[0] = '\0';
    if (own->wants_report) snprintf(own->now.report, sizeof own->now.report, "~!%d", (int)fault->status);
}

static void stop_meter(context *own, lx_status status) {
    lx_fault fault = {0};
    own->now.microseconds = lx_meter_stop(status, &fault);
    if (fault.status) fail(own, &fault);
}

static lx_status fill_mask(context *own) {
    lx_status status = lx_matcher_fill_mask(own->matcher, own->masks, own->words);
    own->now.has_mask = true;
    for (uint32_t word = 0; word < own->words && !status; word++)
        if (own->masks[word]) return LX_OK;
    /* With nothing allowed, the server would take any token. */
    return status ? status : LX_UNSPELLABLE;
}

static const lx_candidate *best_of(const context *own, const lx_candidates *all, const uint32_t *mask) {
    const lx_candidate *best = NULL;
    for (const lx_candidate *candidate = all->data; candidate < all->data + all->size; candidate++)
        if ((!best || candidate->logit > best->logit) && has_token(own, mask, candidate->id)) best = candidate;
    return best;
}

/* Notes whether the budget removes the best candidate that the constraint allows. */
static lx_status watch_budget(context *own, const lx_candidates *all) {
    bool binds;
    lx_status status = lx_matcher_budget_binds(own->matcher, &binds);
    if (status || !binds) return status;
    uint32_t *without_budget = own->masks + own->words;
    if ((status = lx_matcher_fill_mask(own->unbudgeted, without_budget, own->words))) return status;
    const lx_candidate *best = best_of(own, all, without_budget);
    own->now.is_steering |= best && !has_token(own, own->masks, best->id);
    return LX_OK;
}

static void note_steering(progress *now) {
    if (!now->is_steering) return;
    if (!now->was_steered) now->first_steered = now->text_size;
    now->last_steered = now->text_size;
    now->was_steered = true;
    now->is_steering = false;
}

/* Where a report is due, it begins if an end token is the best candidate, and no end token may come before it. */
static void put_report_before_end(context *own, lx_candidates *all) {
    progress *now = &own->now;
    if (!(now->was_steered || now->is_steering || now->ends_like_report)) return;
    if (!has_token(own, own->masks, own->end_token)) return;
    const lx_candidate *best = best_of(own, all, own->masks);
    if (best && is_end(own, best->id)) {
        note_steering(now);
        now->is_closing = true;
        snprintf(now->report, sizeof now->report, "~%zu,%zu", now->text_size - now->first_steered,
                 now->text_size - now->last_steered);
        if (!now->was_steered) now->report[1] = '\0';
        return;
    }
    for (lx_candidate *candidate = all->data; candidate < all->data + all->size; candidate++)
        if (has_token(own, own->masks, candidate->id) && is_end(own, candidate->id)) candidate->logit = -INFINITY;
}

static int32_t closing_token(const context *own) {
    char symbol = own->now.report[own->now.reported];
    return symbol ? own->symbol_tokens[strchr(REPORT_SYMBOLS, symbol) - REPORT_SYMBOLS] : own->end_token;
}

static void allow_closing_token(const context *own, lx_candidates *all) {
    int32_t token = closing_token(own);
    for (lx_candidate *candidate = all->data; candidate < all->data + all->size; candidate++) {
        candidate->logit = candidate->id == token ? 0 : -INFINITY;
        /* A logit bias may ban this token too, and then the server takes any. One candidate alone is a question. */
        if (own->now.has_failed && all->size > 1) candidate->id = token;
    }
}

static void apply(lx_sampler *self, lx_candidates *all) {
    context *own = self->context;
    progress *now = &own->now;
    if (!now->is_closing) {
        lx_meter_start(now->microseconds);
        lx_status status = now->has_mask ? LX_OK : fill_mask(own);
        if (!status && own->wants_report && !now->is_steering) status = watch_budget(own, all);
        stop_meter(own, status);
    }
    if (!now->is_closing && own->wants_report) put_report_before_end(own, all);
    all->sorted = false;
    if (now->is_closing) {
        allow_closing_token(own, all);
        return;
    }
    for (lx_candidate *candidate = all->data; candidate < all->data + all->size; candidate++)
        if (!has_token(own, own->masks, candidate->id)) candidate->logit = -INFINITY;
}

static void add_text(context *own, int32_t token) {
    const uint8_t *text;
    size_t size;
    lx_token_kind kind = describe(own, token, &text, &size);
    note_steering(&own->now);
    own->now.text_size += size;
    /* The server may leave a special token out of the text, so only text can show that an ending is no report. */
    for (size_t at = 0; at < size; at++) {
        if (text[at] == '~') own->now.ends_like_report = true;
        else if (kind == LX_TOKEN_TEXT && !memchr(REPORT_SYMBOLS, text[at], strlen(REPORT_SYMBOLS)))
            own->now.ends_like_report = false;
    }
}

static void accept_token(lx_sampler *self, int32_t token) {
    context *own = self->context;
    progress *now = &own->now;
    if (now->is_closing) {
        if (token == closing_token(own)) {
            now->reported += now->report[now->reported] != '\0';
            return;
        }
        /* After verifying a draft, the server may keep a token that it had sampled before the report was begun. */
        if (now->has_failed || now->reported) {
            fail(own, &(lx_fault){LX_TOKEN_REFUSED, "a token was chosen that the report does not allow"});
            return;
        }
        now->is_closing = false;
    }
    now->has_mask = false;
    now->microseconds += LX_MICROSECONDS_A_TOKEN;
    lx_meter_start(now->microseconds < LX_MOST_MICROSECONDS ? now->microseconds : LX_MOST_MICROSECONDS);
    lx_status status = lx_matcher_advance(own->matcher, token);
    if (!status && own->wants_report) status = lx_matcher_advance(own->unbudgeted, token);
    stop_meter(own, status);
    if (!status) add_text(own, token);
}

static void reset(lx_sampler *self) {
    context *own = self->context;
    if (!own->matcher || !own->unbudgeted) return;
    lx_matcher_rollback(own->matcher, lx_matcher_tokens(own->matcher, NULL, 0));
    lx_matcher_rollback(own->unbudgeted, lx_matcher_tokens(own->unbudgeted, NULL, 0));
    own->now = (progress){.microseconds = LX_MOST_MICROSECONDS};
}

static void release_context(context *own) {
    if (--own->owners) return;
    lx_matcher_free(own->matcher);
    lx_matcher_free(own->unbudgeted);
    free(own);
}

static void release(lx_sampler *self) { release_context(self->context); }
static const char *name(const lx_sampler *self) { return (void)self, "llamacpp-ext"; }
static void *duplicate(const lx_sampler *self);

static lx_sampler_functions FUNCTIONS = {name, accept_token, apply, reset, duplicate, release, {NULL}};

/* The server takes NULL for no grammar, so without memory the result is a sampler that has failed. */
static void *duplicate(const lx_sampler *self) {
    context *own = self->context, *copy = malloc(context_size(own->words));
    bool is_whole = false;
    if (copy) {
        memcpy(copy, own, context_size(own->words));
        copy->owners = 1;
        copy->matcher = copy->unbudgeted = NULL;
        is_whole = own->matcher && own->unbudgeted && !lx_matcher_fork(own->matcher, &copy->matcher) &&
                   !lx_matcher_fork(own->unbudgeted, &copy->unbudgeted);
    } else {
        (copy = own)->owners++;
    }
    if (!is_whole) fail(copy, &(lx_fault){LX_NO_MEMORY, "out of memory"});
    return own->init(&FUNCTIONS, copy);
}

/* A vocabulary that lacks a symbol gives no reports. */
static void find_closing_tokens(context *own) {
    while (!is_end(own, own->end_token)) own->end_token++;
    for (size_t at = 0; REPORT_SYMBOLS[at]; at++) {
        own->symbol_tokens[at] = lx_vocabulary_find(own->vocabulary, (const uint8_t *)REPORT_SYMBOLS + at, 1);
        own->wants_report &= own->symbol_tokens[at] >= 0;
    }
}

void *lx_plugin_sampler(lx_vocabulary *vocabulary, const lx_embedded *embedded, lx_sampler_init init, lx_fault *fault) {
    uint32_t token_count = lx_vocabulary_size(vocabulary), words = (token_count + 31) / 32;
    context *own = malloc(context_size(words));
    if (!own) return *fault = (lx_fault){LX_NO_MEMORY, "out of memory"}, NULL;
    *own = (context){init,          1, vocabulary, .wants_report = embedded->wants_report, .token_count = token_count,
                     .words = words};
    find_closing_tokens(own);

    /* The first mask is found now, while a failure can still be the request's error. */
    uint64_t needed = 0;
    lx_meter_start(LX_MOST_MICROSECONDS);
    lx_status status = lx_store_matchers(vocabulary, embedded, &own->matcher, &own->unbudgeted, &needed);
    own->now.microseconds = lx_meter_stop(status ? status : fill_mask(own), fault);
    if (fault->status == LX_OVER_BUDGET && needed)
        snprintf(fault->text, sizeof fault->text,
                 "max_tokens=%" PRId64 " is too small: this constraint needs %" PRIu64
                 " tokens, the end token included",
                 embedded->max_tokens, needed);
    if (!fault->status) return init(&FUNCTIONS, own);
    release_context(own);
    return NULL;
}
