/* Limits the time and the memory of a request.
 *
 * A program comes from the network, and the server's one loop waits while the core works on it. The core already
 * treats a failed allocation as an error of the call, so the meter refuses allocations once a limit is passed. Loops
 * that allocate nothing ask lx_meter_is_late(). Time is the thread's CPU time, so a busy machine refuses no more. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "llama/plugin/plugin.h"

#ifdef __APPLE__
#include <malloc/malloc.h>
#define block_size malloc_size
#else
#include <malloc.h>
#define block_size malloc_usable_size
#endif

enum { POLLS_A_READING = 128 };

typedef enum { WITHIN_LIMITS, OUT_OF_TIME, GREW_TOO_MUCH, PLUGIN_IS_FULL } verdict;

static atomic_size_t live_bytes;

static _Thread_local struct {
    bool is_running;
    verdict verdict;
    unsigned polls;
    int64_t deadline, growth;
} meter;

static int64_t cpu_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000 * 1000 + now.tv_nsec / 1000;
}

static bool is_past_deadline(void) {
    if (cpu_microseconds() <= meter.deadline) return false;
    meter.verdict = OUT_OF_TIME;
    return true;
}

bool lx_meter_is_late(void) { return meter.is_running && !(++meter.polls % POLLS_A_READING) && is_past_deadline(); }

static bool may_grow(size_t from, size_t to) {
    if (!meter.is_running || to <= from) return true;
    size_t more = to - from;
    if (more > LX_MOST_MEMORY || meter.growth + (int64_t)more > LX_MOST_GROWTH) meter.verdict = GREW_TOO_MUCH;
    else if (live_bytes + more > LX_MOST_MEMORY) meter.verdict = PLUGIN_IS_FULL;
    else return !is_past_deadline();
    return false;
}

static void account(size_t from, size_t to) {
    live_bytes += to - from;
    meter.growth += (int64_t)to - (int64_t)from;
}

void *lx_metered_realloc(void *memory, size_t size) {
    size_t before = memory ? block_size(memory) : 0;
    void *moved = may_grow(before, size) ? realloc(memory, size) : NULL;
    if (moved) account(before, block_size(moved));
    return moved;
}

void *lx_metered_calloc(size_t count, size_t size) {
    void *memory = count <= SIZE_MAX / (size + 1) && may_grow(0, count * size) ? calloc(count, size) : NULL;
    if (memory) account(0, block_size(memory));
    return memory;
}

void lx_metered_free(void *memory) {
    if (memory) account(block_size(memory), 0);
    free(memory);
}

size_t lx_metered_bytes(void) { return live_bytes; }

void lx_meter_start(int64_t microseconds) {
    meter.is_running = true;
    meter.verdict = WITHIN_LIMITS;
    meter.growth = 0;
    meter.deadline = cpu_microseconds() + microseconds;
}

int64_t lx_meter_stop(lx_status status, lx_fault *fault) {
    int64_t left = meter.deadline - cpu_microseconds();
    meter.is_running = false;
    if (left < 0) meter.verdict = OUT_OF_TIME;
    else if (!status) return left;

    char *text = fault->text;
    size_t room = sizeof fault->text;
    fault->status = meter.verdict == WITHIN_LIMITS ? status : LX_LIMIT;
    switch (meter.verdict) {
    case WITHIN_LIMITS: snprintf(text, room, "%s", lx_status_text(status)); break;
    case OUT_OF_TIME:
        snprintf(text, room, "the constraint needs more than %d s of CPU time, and %d ms for each token",
                 LX_MOST_MICROSECONDS / 1000 / 1000, LX_MICROSECONDS_A_TOKEN / 1000);
        break;
    case GREW_TOO_MUCH: snprintf(text, room, "the constraint needs more than %d MB", LX_MOST_GROWTH >> 20); break;
    case PLUGIN_IS_FULL:
        snprintf(text, room, "the slots' constraints together need more than %d MB", LX_MOST_MEMORY >> 20);
        break;
    }
    return left;
}
