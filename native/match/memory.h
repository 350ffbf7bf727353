/* The memories of lists (see list.h), interned and numbered so that an item can hold one in a word. All of this runs
 * under the tables' lock, and the tables own what it returns until the next epoch. */
#ifndef LX_MEMORY_H
#define LX_MEMORY_H

#include "match/tables.h"

static inline const lx_memory *lx_memory_of(const lx_tables *tables, const lx_item *item) {
    return item->count ? tables->states.numbered_memories.at[item->count - 1]
                       : &lx_position_of(tables, item)->list->empty;
}

/* The part with which the shortest completion of an item in a head goes on, or LX_NONE. */
static inline uint32_t lx_best_part_of(const lx_tables *tables, const lx_item *item) {
    const lx_memory *memory = lx_memory_of(tables, item);
    const lx_trie_node *node = tables->network.literals.at + item->at;
    return item->guard == LX_HEAD_READ ? lx_best_part_in(memory, node->first, lx_own_parts_end(node))
                                       : lx_best_part(&tables->network, memory, item->at);
}

/* The kernel item after a list item has taken an element. */
lx_item lx_after_element(lx_tables *tables, const lx_item *item, uint32_t element);
/* The distance from a list item to the end of its list. */
uint64_t lx_list_item_distance(const lx_tables *tables, const lx_item *item);

/* What is worked out on demand for a list, the guard of its extra keys, or a search for a new value. */
typedef enum { LX_HEAD_BLOCKS, LX_UNIT, LX_COST_OF_NEEDS, LX_GUARDED_EXITS, LX_NEXT_BYTES } lx_note_kind;

/* Compared with memcmp(), so the struct must have no padding. */
typedef struct {
    const void *subject, *detail;
    lx_note_kind kind;
    uint32_t index;
} lx_note_key;

/* The `size` bytes that are kept for a key. They are zero at first. */
void *lx_note(lx_tables *tables, lx_note_key key, size_t size);

#endif
