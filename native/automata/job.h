/* What one call of the algebra owns: its memory, its limit on work, and its interned lists of 64-bit keys. */
#ifndef LX_JOB_H
#define LX_JOB_H

#include "automata/automata.h"
#include "base/base.h"

typedef LX_VECTOR(uint64_t) lx_keys;

/* An interned list: equal lists are one record. */
typedef struct {
    const uint64_t *items;
    uint32_t size;
    uint32_t id;    /* its index in the job's `lists` */
    uint32_t state; /* the state of the automaton under construction that it stands for, or LX_NONE */
} lx_list;

typedef struct {
    lx_arena arena;
    lx_map list_map;
    lx_map nfa_map;
    LX_VECTOR(lx_list *) lists;
    lx_keys sort_space;
    lx_work work;
    uint32_t max_states;
    const void *request;
} lx_job;

/* Runs work(job), and frees all that the job owns. Sets *spent, unless that is NULL, to the steps that it took. */
lx_outcome lx_job_run(void (*work)(void *), const void *request, uint32_t max_states, uint64_t max_work,
                      uint64_t *spent);

void *lx_job_grow(lx_job *job, const void *items, size_t count, size_t *room, size_t size);

/* Appends to a vector whose memory the job owns. The value must not change the vector. */
#define LX_ADD(job, vector, ...)                                                                                   \
    ((vector).size == (vector).room                                                                                \
         ? (void)((vector).at = lx_job_grow(job, (vector).at, (vector).size, &(vector).room, sizeof *(vector).at)) \
         : (void)0,                                                                                                \
     (vector).at[(vector).size] = (__VA_ARGS__), (void)(vector).size++)

static inline uint64_t lx_pack(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }
static inline uint32_t lx_high(uint64_t pair) { return (uint32_t)(pair >> 32); }
static inline uint32_t lx_low(uint64_t pair) { return (uint32_t)pair; }

/* These act on the keys from index `from` on. */
void lx_sort_keys(lx_job *job, lx_keys *keys, size_t from);
void lx_sort_unique_keys(lx_job *job, lx_keys *keys, size_t from);
/* Removes those keys, and returns them as a list that the job owns. */
lx_list *lx_intern_keys(lx_job *job, lx_keys *keys, size_t from);

/* An aligned copy of `size` bytes of words, which the job owns. */
uint32_t *lx_job_words(lx_job *job, const char *bytes, size_t size);

#endif
