/* The cache: the lexemes and spans of a vocabulary and the states of all its tables, under one memory limit.
 *
 * Each of the tables has its own lock, which a call holds throughout. What tables share is behind the shared lock of
 * lock.h, so a slow step delays only the matchers of its own constraint.
 *
 * The states of one of the tables are dropped all at once, and that begins its next epoch. Nothing that they point to
 * is freed before then, so cached records may point at each other freely. A matcher from an older epoch rebuilds its
 * state by replaying its tokens. */
#ifndef LX_CACHE_H
#define LX_CACHE_H

#include "base/lock.h"
#include "lexeme/pool.h"
#include "match/workspace.h"

enum {
    LX_DEFAULT_CACHE_LIMIT = 128 << 20,
    /* Items and trie nodes that one step may touch. */
    LX_MAX_STEP_WORK = 50 * 1000 * 1000
};

/* Guarded by the shared lock. */
typedef struct lx_cache {
    size_t references; /* to the vocabulary */
    size_t limit;
    size_t state_bytes, replayed_bytes; /* the sums of all accounts */
    lx_lexeme_pool lexemes;
    lx_shared_records *records; /* or NULL */
} lx_cache;

/* What the cache knows of one of its tables. Guarded by the shared lock. */
typedef struct {
    lx_tables *older, *newer; /* in the list of all tables in the process */
    size_t state_bytes;       /* with its private spans */
    size_t replayed_bytes;    /* what its matchers' replays have added in this epoch */
    bool is_evicted;          /* it counts as empty, and drops its states as soon as no call is using them */
} lx_account;

/* Makes zeroed tables a part of the vocabulary's cache, or returns false for lack of memory. */
bool lx_open_account(lx_tables *tables, lx_vocabulary *vocabulary);
/* Undoes that, and frees the states. */
void lx_close_account(lx_tables *tables);
/* The bytes of lexemes, and as many of spans, that one grammar may add to the shared ones. */
size_t lx_share_of(lx_cache *cache);

/* Runs work(argument) in lx_catch() and under the tables' lock. Afterwards it makes room if the cache is full. */
lx_status lx_with_notice(lx_tables *tables, void (*work)(void *), void *argument, lx_notice *notice);
static inline lx_status lx_with_cache(lx_tables *tables, void (*work)(void *), void *argument) {
    return lx_with_notice(tables, work, argument, NULL);
}
/* Evicts tables if the cache is full. The caller holds no lock. */
void lx_make_room(lx_cache *cache);
/* A figure that rises by the bytes that the tables add to the cache. Under their lock. */
size_t lx_footprint(const lx_tables *tables);

#endif
