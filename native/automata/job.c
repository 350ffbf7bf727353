/* Runs one call of the algebra as a job. Every algorithm here can blow up on a small input, so a job counts its steps
 * and its memory against one limit, and fails with LX_LIMIT past it. All memory comes from the job's arena, so a
 * failure needs no clean-up of its own. */
#include "automata/job.h"

enum { BYTES_PER_WORK = 4, INSERTION_RUN = 12, RECORD_WORK = 32 };

lx_outcome lx_job_run(void (*work)(void *), const void *request, uint32_t max_states, uint64_t max_work,
                      uint64_t *spent) {
    lx_job job = {.work.limit = max_work, .max_states = max_states, .request = request};
    lx_status status = lx_catch(work, &job);
    if (spent) *spent = job.work.spent;
    lx_map_free(&job.list_map);
    lx_map_free(&job.nfa_map);
    lx_arena_free(&job.arena);
    switch (status) {
    case LX_OK: return LX_AUTOMATON_OK;
    case LX_NO_MEMORY: return LX_AUTOMATON_NO_MEMORY;
    case LX_LIMIT: return LX_AUTOMATON_LIMIT;
    default: return LX_AUTOMATON_MALFORMED;
    }
}

void *lx_job_grow(lx_job *job, const void *items, size_t count, size_t *room, size_t size) {
    *room = LX_MAX(2 * count, 32);
    lx_spend(&job->work, *room * size / BYTES_PER_WORK);
    void *larger = lx_allocate(&job->arena, *room, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

uint32_t *lx_job_words(lx_job *job, const char *bytes, size_t size) {
    lx_require(size % sizeof(uint32_t) == 0, LX_BAD_PROGRAM);
    lx_require(size <= INT32_MAX, LX_LIMIT);
    lx_spend(&job->work, size / BYTES_PER_WORK);
    return lx_allocate_copy(&job->arena, bytes, size, 1);
}

static void insertion_sort(uint64_t *keys, size_t count) {
    for (size_t next = 1; next < count; next++) {
        uint64_t key = keys[next];
        size_t at = next;
        for (; at && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

/* Merges the sorted runs keys[0, middle) and keys[middle, count). */
static void merge(uint64_t *keys, size_t middle, size_t count, uint64_t *space) {
    if (keys[middle - 1] <= keys[middle]) return;
    memcpy(space, keys, middle * sizeof *keys);
    for (size_t left = 0, right = middle, out = 0; left < middle; out++)
        keys[out] = right < count && keys[right] < space[left] ? keys[right++] : space[left++];
}

void lx_sort_keys(lx_job *job, lx_keys *keys, size_t from) {
    size_t count = keys->size - from;
    if (count < 2) return;
    uint64_t *items = keys->at + from;
    lx_spend(&job->work, count);
    for (size_t at = 0; at < count; at += INSERTION_RUN)
        insertion_sort(items + at, LX_MIN(count - at, (size_t)INSERTION_RUN));
    if (count <= INSERTION_RUN) return;
    lx_keys *space = &job->sort_space;
    if (space->room < count) space->at = lx_job_grow(job, items, count, &space->room, sizeof *items);
    for (size_t run = INSERTION_RUN; run < count; run *= 2) {
        lx_spend(&job->work, count / 2);
        for (size_t at = 0; at + run < count; at += 2 * run)
            merge(items + at, run, LX_MIN(count - at, 2 * run), space->at);
    }
}

void lx_sort_unique_keys(lx_job *job, lx_keys *keys, size_t from) {
    lx_sort_keys(job, keys, from);
    size_t kept = from;
    for (size_t at = from; at < keys->size; at++)
        if (kept == from || keys->at[kept - 1] != keys->at[at]) keys->at[kept++] = keys->at[at];
    keys->size = kept;
}

static bool same_list(const void *record, const void *key) {
    const lx_list *a = record, *b = key;
    return a->size == b->size && (!a->size || !memcmp(a->items, b->items, a->size * sizeof *a->items));
}

lx_list *lx_intern_keys(lx_job *job, lx_keys *keys, size_t from) {
    uint32_t size = (uint32_t)(keys->size - from);
    lx_list wanted = {size ? keys->at + from : NULL, size, (uint32_t)job->lists.size, LX_NONE};
    keys->size = from;
    lx_spend(&job->work, 4 + 2 * (uint64_t)size);
    uint64_t hash = size;
    for (uint32_t at = 0; at < size; at++) hash = lx_mix(hash, wanted.items[at]);
    hash = lx_mix(hash, 0);
    lx_list *list = lx_map_find(&job->list_map, hash, same_list, &wanted);
    if (list) return list;
    lx_spend(&job->work, RECORD_WORK);
    wanted.items = LX_COPY(&job->arena, wanted.items, size);
    list = LX_COPY(&job->arena, &wanted, 1);
    lx_map_add(&job->list_map, hash, list);
    LX_ADD(job, job->lists, list);
    return list;
}
