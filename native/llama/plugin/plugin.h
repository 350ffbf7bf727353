/* The llama-server plugin: a library that the loader puts before libllama, so that it answers the server's request for
 * a grammar sampler. Compile every C file of this folder into one shared library, with native/ on the include path.
 *
 *   hooks.c    the functions that replace libllama's, and how a refusal reaches the client
 *   embedded.c reads the program and the budget out of a grammar's comment
 *   store.c    keeps vocabularies and the latest tables
 *   sampler.c  masks the candidates, and reports on the budget
 *   meter.c    limits the time and the memory of a request
 *   core.c     the core, with its memory and its long loops under the meter
 *
 * The plugin uses the core through its public header only. */
#ifndef LX_PLUGIN_H
#define LX_PLUGIN_H

#include "llama/types.h"

/* docs/llama-server.md states these. */
enum {
    LX_LARGEST_PROGRAM = 16 << 20,
    LX_MOST_MICROSECONDS = 3 * 1000 * 1000, /* of CPU time that a request begins with, and can save up */
    LX_MICROSECONDS_A_TOKEN = 20 * 1000,    /* that each token adds */
    LX_MOST_GROWTH = 256 << 20,             /* bytes that one build or one step may add */
    LX_MOST_MEMORY = 1 << 30,               /* of the whole plugin */
    LX_MOST_TABLES = 64,
    LX_EVICTION_MEMORY = 384 << 20 /* above which no unused tables are kept */
};

/* Why a request fails. `text` is a sentence without its full stop. */
typedef struct {
    lx_status status;
    char text[320];
} lx_fault;

/* ---- meter.c ---- */

/* The core's realloc(), calloc() and free(). They count the memory, and refuse what is over a limit. */
void *lx_metered_realloc(void *memory, size_t size);
void *lx_metered_calloc(size_t count, size_t size);
void lx_metered_free(void *memory);
size_t lx_metered_bytes(void);
/* Whether this thread's metered work has run out of time. Most calls do not read the clock. */
bool lx_meter_is_late(void);

/* Between these two, this thread's work is limited to `microseconds` of CPU time and to LX_MOST_GROWTH.
 * lx_meter_stop() returns the time that is left. It fills in *fault if `status` is a failure or a limit was passed. */
void lx_meter_start(int64_t microseconds);
int64_t lx_meter_stop(lx_status status, lx_fault *fault);

/* ---- embedded.c ---- */

typedef struct {
    uint8_t *program; /* the caller frees it with free() */
    size_t size;
    int64_t max_tokens;
    bool wants_report;
} lx_embedded;

/* The line of `grammar` that holds a program, or NULL if it is an ordinary grammar. */
const char *lx_find_embedded(const char *grammar);
/* Reads that line, and checks it against the rules after it. On a fault, only `wants_report` may be set. */
lx_embedded lx_read_embedded(const char *line, lx_fault *fault);

/* ---- store.c ---- */

/* The vocabulary for a llama_vocab, which is read on first use. The store owns it until lx_store_forget(). */
lx_status lx_store_vocabulary(const void *vocab, const lx_llama_functions *llama, lx_vocabulary **vocabulary);
/* Two matchers on the program's tables, with and without the budget. The caller frees both, also after a failure.
 * If the budget is too small, *needed is the least that is not. */
lx_status lx_store_matchers(lx_vocabulary *vocabulary, const lx_embedded *embedded, lx_matcher **matcher,
                            lx_matcher **unbudgeted, uint64_t *needed);
/* Drops all that belongs to a llama_vocab, whose address another may take. Its samplers stay usable. */
void lx_store_forget(const void *vocab);

/* ---- sampler.c ---- */

/* A llama_sampler for the program, which llama.cpp frees, or NULL with *fault filled in. */
void *lx_plugin_sampler(lx_vocabulary *vocabulary, const lx_embedded *embedded, lx_sampler_init init, lx_fault *fault);

#endif
