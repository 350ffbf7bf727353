/* Where spans and their parts are kept: records that never change, which all grammars on a vocabulary share.
 *
 * A grammar builds a record with no lock held, in an arena that it has borrowed from the shared records, and takes the
 * shared lock only to look one up or to publish it. Once it has used up its share of memory it keeps further records to
 * itself, so that it cannot crowd out the others'. A private record may point to a shared one, never the reverse. */
#ifndef LX_RECORDS_H
#define LX_RECORDS_H

#include "base/base.h"

typedef enum { LX_SPANS, LX_MASKS, LX_EXITS, LX_FILTERED_EXITS, LX_TOKEN_RANGES, LX_RECORD_KINDS } lx_record_kind;

typedef struct lx_loan {
    lx_arena arena;
    struct lx_loan *older, *next_idle;
} lx_loan;

/* Guarded by the shared lock. They outlive the cache's reference for as long as a grammar has one. */
typedef struct {
    size_t references;
    size_t arena_bytes;
    lx_map maps[LX_RECORD_KINDS];
    lx_loan *newest_loan, *idle_loans;
} lx_shared_records;

/* One grammar's view. A zeroed one has joined no shared records. */
typedef struct {
    lx_shared_records *shared;
    lx_loan *loan;
    size_t counted, full; /* sizes of the loan: what `shared` knows of, and where the grammar's share ends */
    lx_arena arena;
    lx_map maps[LX_RECORD_KINDS];
} lx_records;

typedef struct {
    lx_record_kind kind;
    uint64_t hash;
    bool (*same)(const void *record, const void *key);
    const void *key;
} lx_record_key;

/* The record, or NULL. */
const void *lx_record_find(const lx_records *records, lx_record_key key);
/* The arena for the next record, or for a part of it. */
lx_arena *lx_record_arena(lx_records *records);
/* Returns `record`, or an equal one that another thread has published meanwhile. */
const void *lx_record_publish(lx_records *records, lx_record_key key, const void *record);

size_t lx_private_records_size(const lx_records *records);
void lx_free_private_records(lx_records *records);

/* These four run under the shared lock. Joining makes *shared if it is NULL, and fails only for lack of memory. */
bool lx_records_join(lx_records *records, lx_shared_records **shared, size_t share);
/* Tells the shared records how much the grammar has added to them. */
void lx_records_count(lx_records *records);
/* The caller passes the result to lx_release_records(), without the lock. */
lx_shared_records *lx_records_leave(lx_records *records);
size_t lx_shared_records_size(const lx_shared_records *shared);

/* Gives up a reference. NULL is allowed. */
void lx_release_records(lx_shared_records *shared);

#endif
