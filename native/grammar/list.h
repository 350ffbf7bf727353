/* A list without repeats: what a LIST position reads.
 *
 * Its elements are parts, which occur at most once, and the rest, which may occur any number of times. A part is a head
 * (a literal, perhaps empty) and then a tail (a rule). All heads share one trie, so one item stands for every part that
 * the text so far could begin.
 *
 * A memory says what the list holds so far. Parts are ranked, the required ones first and then by weight, and the
 * shortest completion takes the unused parts of least rank. A memory keeps their total weight, so a distance costs one
 * search of a tree. Where the completion has a choice of parts, a head weighs its tokens and not its bytes. */
#ifndef LX_LIST_H
#define LX_LIST_H

#include "grammar/network.h"

typedef struct {
    lx_string head; /* its id is the element's place in the program */
    uint32_t tail, rank;
    bool is_required;
    uint64_t head_weight; /* LX_NEVER if the vocabulary cannot spell the head */
    uint64_t weight;      /* with the tail's distance */
} lx_element;

/* The used parts, as a tree that shares all but one path with its parent's. */
typedef struct lx_used {
    const struct lx_used *halves[2];
    uint32_t bits;       /* in a leaf */
    uint32_t least_rank; /* of the unused parts, or LX_NONE */
} lx_used;

enum { LX_LEAF_PARTS = 32, LX_BLOCK_HEIGHT = 2, LX_BLOCK_PARTS = LX_LEAF_PARTS << LX_BLOCK_HEIGHT };

/* The parts that the shortest completion takes: the unused ones with a rank below `end`. */
typedef struct {
    uint64_t weight;
    uint32_t count, required_count, dead_count, end;
} lx_needs;

typedef struct lx_memory {
    const struct lx_list *list;
    const lx_used *used;
    const struct lx_memory *parent; /* one with an element fewer */
    lx_needs needs;
    uint32_t spared; /* the part that the parent needs and this one does not, or LX_NONE */
    uint32_t size;   /* the elements so far; with no maximum, counted only up to the minimum, or to 1 */
    uint32_t used_count, number;
    uint64_t hash;
} lx_memory;

typedef struct lx_list {
    lx_element *elements; /* the parts in the order of their heads, and then the rest, if there is one */
    uint32_t position, part_count, min, max, separator;
    bool has_rest;
    bool is_ordered; /* a part shuts out those before it in the program */
    uint32_t *by_rank, *by_place;
    uint32_t live_count; /* the parts that can be completed, which have the least ranks */

    uint32_t trie;    /* the heads' root. A node's `first` is the first part below it */
    uint32_t *ends;   /* by node, counted from the root: the end of its parts */
    uint32_t *depths; /* likewise */
    uint32_t opening; /* how much punctuation all heads begin with */
    uint32_t height;  /* of the tree of used parts */
    uint64_t longest; /* the most bytes that an element needs */
    uint32_t settled; /* for distance.c: the required parts before this one have a distance */
    lx_memory empty;
} lx_list;

/* Sorts the parts of a list whose elements are laid out, builds their trie, and weighs their heads. */
void lx_list_index(lx_network *network, lx_list *list, const lx_vocabulary *vocabulary, lx_trie_builder *builder,
                   lx_arena *scratch);
/* Ranks the parts by the distances so far, and finds what the empty memory needs. `heap` has room for the parts. */
void lx_list_rank(const lx_network *network, lx_list *list, lx_heap *heap);
/* Makes the empty memory's tree, once the ranks are final. */
void lx_list_finish(lx_network *network, lx_list *list);

uint32_t lx_least_rank_in_leaf(const lx_list *list, uint32_t leaf, uint32_t bits);
/* The node of the tree that is `height` above the leaves and covers `part`. */
const lx_used *lx_used_above(const lx_memory *memory, uint32_t part, uint32_t height);
bool lx_may_take(const lx_memory *memory, uint32_t element);
/* The part of least rank that may be taken among those from `low` up to `high`, or LX_NONE. */
uint32_t lx_best_part_in(const lx_memory *memory, uint32_t low, uint32_t high);
/* Whether there is one; this is quicker. */
bool lx_has_part_in(const lx_memory *memory, uint32_t low, uint32_t high);
/* The element with which the shortest completion goes on after a separator, or LX_NONE. */
uint32_t lx_best_element(const lx_memory *memory);
/* The part that is no longer needed once `element` is taken, or LX_NONE. */
uint32_t lx_spared_part(const lx_memory *memory, uint32_t element);
lx_needs lx_needs_without(const lx_list *list, lx_needs needs, uint32_t part);
/* The distance to the list's end: from between two elements, and from the end of one that is being taken. */
uint64_t lx_list_distance(const lx_network *network, const lx_memory *memory);
uint64_t lx_list_distance_after(const lx_network *network, const lx_memory *memory, uint32_t element);
/* The distance to the end of an element of which `depth` bytes of the head are read. */
uint64_t lx_element_distance(const lx_network *network, const lx_vocabulary *vocabulary, const lx_element *element,
                             uint32_t depth);

static inline bool lx_is_used(const lx_memory *memory, uint32_t part) {
    return lx_used_above(memory, part, 0)->bits >> part % LX_LEAF_PARTS & 1;
}

/* The best part at or below a node of the heads' trie. */
static inline uint32_t lx_best_part(const lx_network *network, const lx_memory *memory, uint32_t node) {
    return lx_best_part_in(memory, network->literals.at[node].first, memory->list->ends[node - memory->list->trie]);
}

/* Whether an element that is not required still fits under the maximum. */
static inline bool lx_has_spare_room(const lx_memory *memory) {
    return memory->size + memory->needs.required_count < memory->list->max;
}

/* How many elements of the rest the shortest completion takes. */
static inline uint32_t lx_needed_rest(const lx_memory *memory) {
    uint32_t planned = memory->size + memory->needs.count;
    return memory->list->min > planned ? memory->list->min - planned : 0;
}

static inline bool lx_list_may_end(const lx_memory *memory) { return !memory->needs.count && !lx_needed_rest(memory); }

/* The end of the parts whose heads end at a node. They begin at its `first`. */
static inline uint32_t lx_own_parts_end(const lx_trie_node *node) {
    return node->fanout ? node[node->link].first : node->link;
}

#endif
