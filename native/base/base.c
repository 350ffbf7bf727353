/* The parts of base.h that are not inline. A failure is a longjmp() to the thread's innermost lx_catch(). */
#define _XOPEN_SOURCE 700
#include "base/base.h"

#include <setjmp.h>

/* The POSIX pair leaves the signal mask alone, which spares macOS a system call. */
#ifdef _WIN32
#define SET_JUMP setjmp
#define LONG_JUMP longjmp
#else
#define SET_JUMP _setjmp
#define LONG_JUMP _longjmp
#endif

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL _Thread_local
#endif

typedef struct {
    jmp_buf jump;
    volatile lx_status status;
} trap;

static THREAD_LOCAL trap *innermost;

lx_status lx_catch(void (*work)(void *), void *argument) {
    trap here;
    trap **volatile current = &innermost;
    trap *volatile outer = *current;
    here.status = LX_OK;
    *current = &here;
    if (!SET_JUMP(here.jump)) work(argument);
    *current = outer;
    return here.status;
}

void lx_fail(lx_status status) {
    innermost->status = status;
    LONG_JUMP(innermost->jump, 1);
}

#ifdef LX_TEST_ALLOCATIONS
long lx_allocations_until_failure = -1;
static bool may_allocate(void) { return lx_allocations_until_failure < 0 || lx_allocations_until_failure-- > 0; }
#else
static bool may_allocate(void) { return true; }
#endif

void *lx_resize(void *memory, size_t count, size_t size) {
    lx_require(count <= SIZE_MAX / 2 / size && may_allocate(), LX_NO_MEMORY);
    memory = realloc(memory, LX_MAX(count * size, 1));
    lx_require(memory != NULL, LX_NO_MEMORY);
    return memory;
}

void *lx_try_zeroed(size_t size) { return may_allocate() ? calloc(1, size) : NULL; }

struct lx_block {
    struct lx_block *previous;
    uint64_t memory[];
};

enum { SMALLEST_BLOCK = 8 << 10, LARGEST_BLOCK = 1 << 20 };

void *lx_arena_grow(lx_arena *arena, size_t size) {
    size_t usual = LX_MIN(LX_MAX(arena->bytes, (size_t)SMALLEST_BLOCK), (size_t)LARGEST_BLOCK);
    bool alone = size > usual / 2;
    size_t bytes = alone ? size : usual;
    struct lx_block *block = lx_resize(NULL, sizeof *block + bytes, 1);
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->bytes += bytes;
    if (!alone) {
        arena->next = (char *)block->memory + size;
        arena->room = bytes - size;
    }
    return block->memory;
}

void lx_arena_free(lx_arena *arena) {
    while (arena->blocks) {
        struct lx_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (lx_arena){0};
}

void *lx_vector_grow(void *memory, size_t *room, size_t wanted, size_t size) {
    size_t count = LX_MAX(LX_MAX(wanted, *room * 2), 16);
    memory = lx_resize(memory, count, size);
    *room = count;
    return memory;
}

uint64_t lx_hash(const void *data, size_t size, uint64_t seed) {
    const uint8_t *bytes = data;
    uint64_t hash = lx_mix(seed, size);
    for (; size >= 16; size -= 16, bytes += 16) {
        uint64_t pair[2];
        memcpy(pair, bytes, 16);
        hash = lx_mix(hash, pair[0]) + lx_mix(0x243F6A8885A308D3u, pair[1]);
    }
    for (size_t at = 0; at < size; at++) hash = lx_mix(hash, bytes[at]);
    return lx_mix(hash, 0);
}

static void put_slot(lx_map *map, struct lx_slot slot) {
    size_t at = (size_t)slot.hash;
    while (map->slots[at & (map->capacity - 1)].record) at++;
    map->slots[at & (map->capacity - 1)] = slot;
    map->size++;
}

void lx_map_add(lx_map *map, uint64_t hash, void *record) {
    if (map->size * 2 >= map->capacity) {
        lx_map larger = {.capacity = LX_MAX(map->capacity * 4, 256)};
        larger.slots = lx_try_zeroed(larger.capacity * sizeof *larger.slots);
        lx_require(larger.slots != NULL, LX_NO_MEMORY);
        for (size_t at = 0; at < map->capacity; at++)
            if (map->slots[at].record) put_slot(&larger, map->slots[at]);
        free(map->slots);
        *map = larger;
    }
    put_slot(map, (struct lx_slot){hash, record});
}

void lx_map_free(lx_map *map) {
    free(map->slots);
    *map = (lx_map){0};
}

static bool before(lx_heap_entry a, lx_heap_entry b) { return a.key < b.key || (a.key == b.key && a.value < b.value); }

void lx_heap_push(lx_heap *heap, uint64_t key, uint32_t value) {
    lx_heap_entry entry = {key, value};
    LX_PUSH(*heap, entry);
    size_t at = heap->size - 1;
    for (; at && before(entry, heap->at[(at - 1) / 2]); at = (at - 1) / 2) heap->at[at] = heap->at[(at - 1) / 2];
    heap->at[at] = entry;
}

lx_heap_entry lx_heap_pop(lx_heap *heap) {
    lx_heap_entry least = heap->at[0], last = heap->at[--heap->size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->size; at = child) {
        if (child + 1 < heap->size && before(heap->at[child + 1], heap->at[child])) child++;
        if (!before(heap->at[child], last)) break;
        heap->at[at] = heap->at[child];
    }
    heap->at[at] = last;
    return least;
}

void lx_fill_buffer(lx_buffer *buffer, const uint8_t *bytes, size_t size) {
    *buffer = (lx_buffer){lx_resize(NULL, size, 1), size};
    if (size) memcpy(buffer->data, bytes, size);
}

void lx_buffer_free(lx_buffer *buffer) {
    free(buffer->data);
    *buffer = (lx_buffer){NULL, 0};
}
