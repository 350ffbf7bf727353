/* Masks and the budget in a grammar with FRESH positions, where they depend on the text as well as on the state. All of
 * this runs under the tables' lock. */
#ifndef LX_FRESH_H
#define LX_FRESH_H

#include "match/budget.h"
#include "match/suspects.h"

typedef struct {
    lx_parse parse;
    lx_history history;
    uint64_t left; /* as in budget.h, or LX_NEVER */
} lx_moment;

/* Whether the text can matter to the budget at this step. If not, budget.h applies. */
bool lx_text_affects_budget(lx_tables *tables, const lx_moment *now);
/* Where it can: false only if the budget removes no token. */
bool lx_fresh_budget_may_bind(lx_tables *tables, const lx_moment *now);
/* Clears the tokens of the mask `out` that write a repeat, or after which only a repeat can follow. */
void lx_remove_repeats(lx_tables *tables, const lx_moment *now, uint32_t *out);
/* As lx_write_fitting() and lx_plan_after(), where the text can matter. */
void lx_write_fresh_fitting(lx_tables *tables, const lx_moment *now, uint32_t *out);
const lx_completion *lx_fresh_plan_after(lx_tables *tables, const lx_moment *now, uint32_t token);

#endif
