/* Drives tables through the whole C interface, and checks what must hold for any grammar. The sanitizer tests and the
 * fuzzers share it. */
#ifndef EXERCISE_H
#define EXERCISE_H

#include <stdio.h>
#include <stdlib.h>

#include "match/tables.h"

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* All bytes, a few thousand longer tokens, the special tokens <think> and </think>, and an end token. The caller frees
 * *vocabulary. */
lx_status make_vocabulary(lx_vocabulary **vocabulary);

/* Takes random walks, with and without a budget, and mixes their masks into *digest. With `is_trusted`, the masks must
 * also agree with advance and every budget must be met. Returns the first status that is not a refusal. */
lx_status exercise(lx_tables *tables, uint64_t seed, bool is_trusted, uint64_t *digest);

#endif
