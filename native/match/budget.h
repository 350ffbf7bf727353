/* The token budget: allows only the tokens after which the text can still be finished in time.
 *
 * Each item has one shortest completion, whose cost is the fewest tokens that spell it. A token is allowed if it leads
 * to an item whose cost fits in what is left. That alone could leave no token: items merge as the text grows, and the
 * merged item's completion may have fewer bytes but more tokens. So a matcher also keeps a plan, the completion that it
 * last relied on, and the plan's next token is always allowed. All of this runs under the tables' lock. */
#ifndef LX_BUDGET_H
#define LX_BUDGET_H

#include "match/mask.h"

/* A completion longer than this is not built, and is charged one token per byte. */
enum { LX_LONGEST_COMPLETION = 1 << 18 };

/* A completion as a linked list of symbols, whose tails are shared. The tables own it until the next epoch. */
typedef struct lx_completion {
    const struct lx_completion *next;
    const struct lx_completion *after_token;
    uint32_t token;  /* the first token of the cheapest tokenization from here */
    uint32_t cost;   /* the tokens in that tokenization, or LX_NONE if no token may begin here */
    uint32_t symbol; /* a byte, or 256 plus a token, or LX_FOLDED; LX_NONE at the end */
    uint32_t checks; /* the FRESH positions on the way */
} lx_completion;

/* Stands for many elements of a list. Only `cost` and `checks` may be read before lx_unfold(). */
#define LX_FOLDED (LX_NONE - 1)

/* The same completion, beginning with a byte or a token. */
const lx_completion *lx_unfold(lx_tables *tables, const lx_completion *completion);

/* Appends the bytes from a node of a trie of literals to the end of one that takes few tokens. */
void lx_spell_cheapest_literal(lx_tables *tables, uint32_t node, lx_bytes *text);
/* Puts bytes, and tokens plus 256, before a completion. The arena owns the new part. */
const lx_completion *lx_prepend(lx_tables *tables, const uint32_t *symbols, size_t count, const lx_completion *rest,
                                lx_arena *arena);
/* NULL if the distance is above LX_LONGEST_COMPLETION. */
const lx_completion *lx_item_completion(lx_tables *tables, const lx_item *item);
const lx_completion *lx_state_completion(lx_tables *tables, const lx_item_set *state);

/* The parser's state after some tokens, with the plan that shows it can finish in time. */
typedef struct {
    lx_item_set *state;
    const lx_completion *plan; /* NULL if the state's own completion fits */
} lx_parse;

/* `left` counts the tokens that may still come, the end token included. */
bool lx_budget_binds(lx_tables *tables, lx_item_set *state, uint64_t left);
/* Overwrites the mask `out` with the tokens that fit, apart from the end tokens. */
void lx_write_fitting(lx_tables *tables, lx_parse parse, uint64_t left, uint32_t *out);
/* The plan after a token that leads to `next`. Fails with LX_TOKEN_REFUSED if the token does not fit. */
const lx_completion *lx_plan_after(lx_tables *tables, lx_parse parse, uint64_t left, uint32_t token,
                                   const lx_item_set *next);

/* Unless `token` is LX_NONE, successors that do not hold it may be left out. */
lx_successors *lx_successors_of(lx_tables *tables, lx_item_set *state, uint32_t token);
/* The tokens of a successor's completion, which this fills in, or else its bytes. */
uint64_t lx_cost_of(lx_tables *tables, lx_successor *successor);
bool lx_fits(lx_tables *tables, lx_successor *successor, uint64_t left);
/* Adds its tokens to the mask `out`. */
void lx_allow_successor(lx_tables *tables, const lx_successor *successor, uint32_t *out);

static inline bool lx_holds_token(const lx_successor *successor, uint32_t token) {
    return lx_has_token(successor->tokens, token) && !lx_has_token(successor->except, token);
}

#endif
