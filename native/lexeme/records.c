/* Looks records up, privately and then in the shared maps, and lends out the arenas that shared records live in. */
#include "lexeme/records.h"

#include "base/lock.h"

static bool is_sharing(const lx_records *records) { return records->loan->arena.bytes <= records->full; }

static const void *find_record(const lx_map *maps, lx_record_key key) {
    return lx_map_find(&maps[key.kind], key.hash, key.same, key.key);
}

const void *lx_record_find(const lx_records *records, lx_record_key key) {
    const void *record = find_record(records->maps, key);
    if (record) return record;
    lx_lock_shared();
    record = find_record(records->shared->maps, key);
    lx_unlock_shared();
    return record;
}

lx_arena *lx_record_arena(lx_records *records) {
    lx_check_growth(&records->arena);
    return is_sharing(records) ? &records->loan->arena : &records->arena;
}

typedef struct {
    lx_map *maps;
    lx_record_key key;
    const void *record;
} publication;

static void add_record(void *argument) {
    publication *job = argument;
    const void *known = find_record(job->maps, job->key);
    if (known) job->record = known;
    else lx_map_add(&job->maps[job->key.kind], job->key.hash, (void *)job->record);
}

const void *lx_record_publish(lx_records *records, lx_record_key key, const void *record) {
    publication job = {is_sharing(records) ? records->shared->maps : records->maps, key, record};
    if (is_sharing(records)) lx_with_shared_lock(add_record, &job);
    else add_record(&job);
    return job.record;
}

static size_t size_of_maps(const lx_map *maps) {
    size_t slots = 0;
    for (int kind = 0; kind < LX_RECORD_KINDS; kind++) slots += maps[kind].capacity;
    return slots * sizeof(struct lx_slot);
}

size_t lx_private_records_size(const lx_records *records) { return records->arena.bytes + size_of_maps(records->maps); }

size_t lx_shared_records_size(const lx_shared_records *shared) {
    return shared ? shared->arena_bytes + size_of_maps(shared->maps) : 0;
}

void lx_free_private_records(lx_records *records) {
    lx_arena_free(&records->arena);
    for (int kind = 0; kind < LX_RECORD_KINDS; kind++) lx_map_free(&records->maps[kind]);
}

bool lx_records_join(lx_records *records, lx_shared_records **place, size_t share) {
    if (!*place && (*place = lx_try_zeroed(sizeof **place)) != NULL) (*place)->references = 1;
    lx_shared_records *shared = *place;
    if (!shared) return false;
    lx_loan *loan = shared->idle_loans;
    if (loan) {
        shared->idle_loans = loan->next_idle;
    } else {
        if (!(loan = lx_try_zeroed(sizeof *loan))) return false;
        loan->older = shared->newest_loan;
        shared->newest_loan = loan;
    }
    shared->references++;
    *records = (lx_records){shared, loan, .counted = loan->arena.bytes, .full = loan->arena.bytes + share};
    return true;
}

void lx_records_count(lx_records *records) {
    if (!records->shared) return;
    records->shared->arena_bytes += records->loan->arena.bytes - records->counted;
    records->counted = records->loan->arena.bytes;
}

lx_shared_records *lx_records_leave(lx_records *records) {
    lx_shared_records *shared = records->shared;
    if (!shared) return NULL;
    lx_records_count(records);
    records->loan->next_idle = shared->idle_loans;
    shared->idle_loans = records->loan;
    records->shared = NULL;
    records->loan = NULL;
    return shared;
}

void lx_release_records(lx_shared_records *shared) {
    if (!shared || !lx_release(&shared->references)) return;
    for (lx_loan *loan = shared->newest_loan, *older; loan; loan = older) {
        older = loan->older;
        lx_arena_free(&loan->arena);
        free(loan);
    }
    for (int kind = 0; kind < LX_RECORD_KINDS; kind++) lx_map_free(&shared->maps[kind]);
    free(shared);
}
