/* A matcher: the tokens of one sequence, and where it stood after each. */
#ifndef LX_MATCHER_H
#define LX_MATCHER_H

#include "match/budget.h"

typedef struct {
    lx_parse parse; /* valid in the matcher's epoch only */
    size_t text_size;
    bool is_complete, has_ended, was_steered;
} lx_step;

struct lx_matcher {
    lx_tables *tables;
    size_t references;
    uint64_t epoch;
    uint64_t max_tokens;      /* or LX_NEVER */
    LX_VECTOR(lx_step) steps; /* one more than the tokens */
    LX_VECTOR(int32_t) tokens;
    lx_bytes text;
    lx_words bits;    /* room for a mask */
    bool is_steering; /* what was observed at this step */
    lx_status failure;
};

/* The matcher's state, after a replay if the cache was emptied. Under the cache's lock. */
lx_item_set *lx_matcher_state(lx_matcher *matcher);

/* Fills matcher->bits with the allowed tokens. */
lx_status lx_matcher_fill_bits(lx_matcher *matcher);

/* Logits at a stride, of tokens 0 and up, or of the tokens whose ids lie at the same stride. */
typedef struct {
    const float *logits;
    const int32_t *ids;
    size_t count, stride;
} lx_scores;

/* Fills matcher->bits too, and notes whether the budget removes the best of the scores. */
lx_status lx_matcher_observe_scores(lx_matcher *matcher, lx_scores scores);

#endif
