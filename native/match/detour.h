/* Completions that repeat no value. All of this runs under the tables' lock. */
#ifndef LX_DETOUR_H
#define LX_DETOUR_H

#include "match/budget.h"

/* Whether the values that are open after `reading` can end as new ones. If so, *detour is how many bytes that adds to
 * the state's distance. */
bool lx_can_end_fresh(lx_tables *tables, lx_item_set *state, const lx_reading *reading, uint64_t *detour);
/* A completion of `state` after `reading` that repeats no value, or NULL if none is found or it is too long. Unless
 * `hint` is NULL, it is a completion of the state to follow as far as possible. The result lasts as long as `arena` and
 * the epoch. */
const lx_completion *lx_fresh_completion(lx_tables *tables, lx_item_set *state, const lx_reading *reading,
                                         const lx_completion *hint, lx_arena *arena);
/* The start's completion, which the tables own, or NULL if it is too long. Fails if every one repeats a value. */
const lx_completion *lx_whole_completion(lx_tables *tables);

#endif
