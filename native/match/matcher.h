/* A matcher follows one sequence. It keeps the parse after every token, so a rollback only shortens its arrays. */
#ifndef LX_MATCHER_H
#define LX_MATCHER_H

#include "match/fresh.h"

typedef struct {
    lx_parse parse; /* valid in the matcher's epoch only */
    lx_watch watch; /* likewise */
    size_t text_size;
    bool is_complete, has_ended, was_steered;
    int32_t wish; /* what the budget removed in favour of the token that led here, or -1 */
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
    bool is_steering; /* the budget removed the best token observed at this step */
    int32_t wish;     /* that token */
    lx_status failure;
};

/* The matcher's state, after a replay if the cache was emptied. Under the tables' lock. */
lx_item_set *lx_matcher_state(lx_matcher *matcher);

/* lx_matcher_fill_mask() and lx_matcher_advance(), which give notice before they wait or work for long. */
lx_status lx_fill_mask_with_notice(lx_matcher *matcher, uint32_t *mask, size_t words, lx_notice *notice);
lx_status lx_advance_with_notice(lx_matcher *matcher, int32_t token, lx_notice *notice);

/* Fills matcher->bits with the allowed tokens. */
lx_status lx_matcher_fill_bits(lx_matcher *matcher);

/* Logits at a stride. `ids` has their tokens at the same stride, or is NULL if logit i belongs to token i. */
typedef struct {
    const float *logits;
    const int32_t *ids;
    size_t count, stride;
} lx_scores;

/* Fills matcher->bits, and notes whether the budget removes the best token that the grammar allows. */
lx_status lx_matcher_observe_scores(lx_matcher *matcher, lx_scores scores);

#endif
