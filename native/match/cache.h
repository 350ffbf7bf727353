/* The cache: all the mutable data of a vocabulary and its tables, behind one lock and under one memory limit.
 *
 * When the limit is reached, everything is dropped at once and a new epoch begins. Nothing is freed at any other time
 * while its tables live, so cached records may point at each other freely. A matcher from an older epoch rebuilds its
 * state by replaying its tokens. */
#ifndef LX_CACHE_H
#define LX_CACHE_H

#include "base/lock.h"
#include "lexeme/span.h"
#include "match/workspace.h"

enum {
    LX_DEFAULT_CACHE_LIMIT = 128 << 20,
    /* Items and trie nodes that one step may touch. */
    LX_MAX_STEP_WORK = 50 * 1000 * 1000
};

typedef struct lx_cache {
    lx_lock lock;
    size_t references; /* to the vocabulary */
    uint64_t epoch;
    size_t limit;
    size_t state_bytes;    /* over all tables */
    size_t lexeme_bytes;   /* of the lexemes made in this epoch */
    size_t replayed_bytes; /* what the matchers' replays have added in this epoch */
    lx_work work;          /* of the current step */

    lx_tables *newest_tables;
    lx_lexeme *newest_lexeme;
    lx_map lexemes;
    lx_span_store spans;
    lx_workspace workspace;
} lx_cache;

size_t lx_cache_size(const lx_cache *cache);

/* Count a reference under the lock. lx_release() returns whether it was the last. */
void lx_retain(lx_cache *cache, size_t *references);
bool lx_release(lx_cache *cache, size_t *references);

/* Runs work(argument) in lx_catch() and under the lock, after emptying the cache if it is full. */
lx_status lx_with_cache(lx_tables *tables, void (*work)(void *), void *argument);
/* Brings cache->state_bytes up to date with these tables. */
void lx_account_states(lx_tables *tables);

/* Under the lock. The caller gives the lexeme back by lowering its `references`, under the lock too. */
lx_lexeme *lx_acquire_lexeme(lx_vocabulary *vocabulary, const lx_lexeme_key *key);

#endif
