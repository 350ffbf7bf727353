/* The token budget.
 *
 * Every item has one shortest completion, and its cost is the fewest tokens that spell it. A token is allowed if an
 * item that it leads to costs no more than is left. Items merge as the text grows, and the merged item's completion may
 * be shorter in bytes yet dearer in tokens. So a matcher also carries a plan, the completion that it last relied on,
 * whose next token is always allowed. All of this runs under the cache's lock. */
#ifndef LX_BUDGET_H
#define LX_BUDGET_H

#include "match/mask.h"

/* Beyond this many bytes a completion is not spelled out, and costs a token for each. */
enum { LX_LONGEST_COMPLETION = 1 << 18 };

/* A list of bytes and named tokens, whose tails are shared. The tables own it until the next epoch. */
typedef struct lx_completion {
    const struct lx_completion *next;
    const struct lx_completion *after_token;
    uint32_t token;  /* the first of the fewest */
    uint32_t cost;   /* or LX_NONE inside a unit */
    uint32_t symbol; /* a byte, or 256 plus a token; LX_NONE at the end */
} lx_completion;

/* NULL if the distance is above LX_LONGEST_COMPLETION. */
const lx_completion *lx_item_completion(lx_tables *tables, const lx_item *item);
const lx_completion *lx_state_completion(lx_tables *tables, const lx_item_set *state);

/* Where a sequence stands. */
typedef struct {
    lx_item_set *state;
    const lx_completion *plan; /* NULL if the state's own completion fits */
} lx_parse;

/* `left` counts the tokens that may still come, the end token included. */
uint64_t lx_min_tokens(lx_tables *tables);
bool lx_budget_binds(lx_tables *tables, lx_item_set *state, uint64_t left);
/* Overwrites the vocabulary's words of `out` with the tokens that fit, end tokens aside. */
void lx_write_fitting(lx_tables *tables, lx_parse parse, uint64_t left, uint32_t *out);
/* The plan after a token that leads to `next`. Fails with LX_TOKEN_REFUSED if the token does not fit. */
const lx_completion *lx_plan_after(lx_tables *tables, lx_parse parse, uint64_t left, uint32_t token,
                                   const lx_item_set *next);

#endif
