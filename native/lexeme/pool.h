/* Interns a vocabulary's lexemes, so that all its grammars share them and their spans.
 *
 * A span's key holds its lexeme's address. So a lexeme that no grammar uses stays until the spans are emptied too, and
 * until then no other lexeme gets that address. */
#ifndef LX_POOL_H
#define LX_POOL_H

#include "lexeme/lexeme.h"

/* Guarded by the shared lock. A zeroed one is empty; its owner frees the unused lexemes and then the map. */
typedef struct {
    lx_map by_key;
    lx_lexeme *newest;
    size_t bytes; /* of the lexemes added since the unused ones were last taken out */
} lx_lexeme_pool;

/* Finds the lexeme, or builds it with no lock held and adds its size to *built. Once that passes `share`, what is built
 * does not count in the pool's size, and lives only while it is used. */
lx_lexeme *lx_acquire_lexeme(lx_lexeme_pool *pool, const lx_vocabulary *vocabulary, const lx_lexeme_key *key,
                             size_t *built, size_t share);
void lx_release_lexemes(lx_lexeme *const *lexemes, size_t count);
/* Under the shared lock. The caller passes the result, a list, to lx_free_lexemes(). */
lx_lexeme *lx_take_unused_lexemes(lx_lexeme_pool *pool);
void lx_free_lexemes(lx_lexeme *list);

#endif
