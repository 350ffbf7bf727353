/* Error handling, memory and containers for all of the C code.
 *
 * Errors work like exceptions: lx_fail() makes the enclosing lx_catch() return a status, so algorithms never check an
 * allocation. Nothing is cleaned up on the way out, so all memory needs an owner outside the lx_catch(): an arena, or a
 * vector or map that the caller frees afterwards. */
#ifndef LX_BASE_H
#define LX_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "llamacpp_ext.h"

#define LX_NONE UINT32_MAX
#define LX_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LX_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Runs work(argument), and returns LX_OK or what it passed to lx_fail(). Calls may nest. */
lx_status lx_catch(void (*work)(void *), void *argument);
_Noreturn void lx_fail(lx_status status);

static inline void lx_require(bool condition, lx_status status) {
    if (!condition) lx_fail(status);
}

/* For loops that a program can make long without allocating. The llama-server plugin defines a deadline. */
#ifndef LX_IS_LATE
#define LX_IS_LATE() false
#endif
static inline void lx_check_deadline(void) { lx_require(!LX_IS_LATE(), LX_LIMIT); }

/* A limit on elementary steps, for algorithms that can blow up on a small input. */
typedef struct {
    uint64_t spent, limit;
    struct lx_notice *notice; /* or NULL */
} lx_work;

/* Tells a caller, at most once, that its call turns out not to be short. It can then let go of what others wait for. */
typedef struct lx_notice {
    void (*give)(struct lx_notice *);
} lx_notice;

enum { LX_SHORT_WORK = 4096 };

static inline void lx_give_notice(lx_notice **notice) {
    if (*notice) (*notice)->give(*notice);
    *notice = NULL;
}

static inline void lx_spend(lx_work *work, uint64_t steps) {
    lx_require((work->spent += steps) <= work->limit, LX_LIMIT);
    if (work->notice && work->spent > LX_SHORT_WORK) lx_give_notice(&work->notice);
    lx_check_deadline();
}

/* realloc() that fails instead of returning NULL. The caller owns the result, and frees it with free(). */
void *lx_resize(void *memory, size_t count, size_t size);
/* calloc() for use outside lx_catch(): returns NULL on failure. The caller frees the result with free(). */
void *lx_try_zeroed(size_t size);

/* free() for each argument. */
#define LX_FREE(...) lx_free_all((void *[]){__VA_ARGS__}, sizeof((void *[]){__VA_ARGS__}) / sizeof(void *))
static inline void lx_free_all(void **memory, size_t count) {
    while (count) free(memory[--count]);
}

/* Copies bytes into a buffer that the caller of the library owns. */
void lx_fill_buffer(lx_buffer *buffer, const uint8_t *bytes, size_t size);

#ifdef LX_TEST_ALLOCATIONS
/* When it is not negative, the allocation after this many fails. */
extern long lx_allocations_until_failure;
#endif

/* Memory that is freed all at once. A zeroed arena is empty. */
typedef struct {
    struct lx_block *blocks;
    char *next;
    size_t room;
    size_t bytes;
} lx_arena;

void *lx_arena_grow(lx_arena *arena, size_t size);
void lx_arena_free(lx_arena *arena);

/* Caches are emptied only between calls, so one call that grows a cache's arena past this size is refused. */
enum { LX_LARGEST_ARENA = 512 << 20 };
static inline void lx_check_growth(const lx_arena *arena) { lx_require(arena->bytes <= LX_LARGEST_ARENA, LX_LIMIT); }

/* Uninitialised memory, aligned to 8 bytes, that the arena owns. */
static inline void *lx_allocate(lx_arena *arena, size_t count, size_t size) {
    lx_require(count <= SIZE_MAX / 2 / size, LX_NO_MEMORY);
    size_t bytes = (count * size + 7) & ~(size_t)7;
    if (bytes >= arena->room) return lx_arena_grow(arena, bytes);
    char *memory = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    return memory;
}

static inline void *lx_allocate_copy(lx_arena *arena, const void *source, size_t count, size_t size) {
    void *memory = lx_allocate(arena, count, size);
    return count ? memcpy(memory, source, count * size) : memory;
}

#define LX_NEW(arena, type, count) ((type *)lx_allocate(arena, count, sizeof(type)))
#define LX_ZEROED(arena, type, count) ((type *)memset(LX_NEW(arena, type, count), 0, (size_t)(count) * sizeof(type)))
#define LX_COPY(arena, source, count) lx_allocate_copy(arena, source, count, sizeof *(source))

/* A growing array. A zeroed one is empty; its owner calls free() on `at`. LX_PUSH's value must not read the vector. */
#define LX_VECTOR(type) \
    struct {            \
        type *at;       \
        size_t size;    \
        size_t room;    \
    }

void *lx_vector_grow(void *memory, size_t *room, size_t wanted, size_t size);

#define LX_RESERVE(vector, wanted)                                                                        \
    ((wanted) > (vector).room                                                                             \
         ? (void)((vector).at = lx_vector_grow((vector).at, &(vector).room, wanted, sizeof *(vector).at)) \
         : (void)0)
#define LX_PUSH(vector, ...) \
    (LX_RESERVE(vector, (vector).size + 1), (vector).at[(vector).size] = (__VA_ARGS__), (void)(vector).size++)
#define LX_APPEND(vector, source, count)                                                                   \
    (LX_RESERVE(vector, (vector).size + (count) + 1),                                                      \
     (count) ? (void)memcpy((vector).at + (vector).size, source, (count) * sizeof *(vector).at) : (void)0, \
     (void)((vector).size += (count)))

typedef LX_VECTOR(uint32_t) lx_words;
typedef LX_VECTOR(uint8_t) lx_bytes;

static inline uint64_t lx_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u;
    return hash ^ (hash >> 29);
}

/* Saved tables hold this hash, so it never changes. */
uint64_t lx_hash(const void *data, size_t size, uint64_t seed);

/* A hash table of records that live elsewhere. A zeroed one is empty; its owner calls lx_map_free(). */
typedef struct {
    struct lx_slot {
        uint64_t hash;
        void *record;
    } *slots;
    size_t size;
    size_t capacity;
} lx_map;

/* Returns the record with this hash for which same(record, key) holds, or NULL. */
static inline void *lx_map_find(const lx_map *map, uint64_t hash, bool (*same)(const void *, const void *),
                                const void *key) {
    if (!map->capacity) return NULL;
    for (size_t at = (size_t)hash;; at++) {
        const struct lx_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->record || (slot->hash == hash && same(slot->record, key))) return slot->record;
    }
}

void lx_map_add(lx_map *map, uint64_t hash, void *record);
void lx_map_free(lx_map *map);

/* A binary heap that gives the least key first, and among equal keys the least value. */
typedef struct {
    uint64_t key;
    uint32_t value;
} lx_heap_entry;
typedef LX_VECTOR(lx_heap_entry) lx_heap;

void lx_heap_push(lx_heap *heap, uint64_t key, uint32_t value);
lx_heap_entry lx_heap_pop(lx_heap *heap);

#endif
