/* Keeps each llama_vocab's vocabulary, and the tables of the latest programs, so that a repeated grammar is built once.
 * Matchers keep their tables alive, so any entry may be dropped at any time. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "llama/plugin/plugin.h"

typedef struct known_vocabulary {
    struct known_vocabulary *next;
    const void *vocab;
    lx_vocabulary *vocabulary;
} known_vocabulary;

typedef struct known_tables {
    struct known_tables *older;
    const lx_vocabulary *vocabulary;
    lx_tables *tables;
    size_t size;
    uint8_t program[];
} known_tables;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static known_vocabulary *vocabularies;
static known_tables *newest;

static known_vocabulary **link_of(const void *vocab) {
    known_vocabulary **link = &vocabularies;
    while (*link && (*link)->vocab != vocab) link = &(*link)->next;
    return link;
}

lx_status lx_store_vocabulary(const void *vocab, const lx_llama_functions *llama, lx_vocabulary **vocabulary) {
    pthread_mutex_lock(&lock);
    known_vocabulary **link = link_of(vocab);
    lx_status status = LX_OK;
    if (!*link) {
        known_vocabulary *added = calloc(1, sizeof *added);
        status = added ? lx_vocabulary_from_llama(vocab, llama, &added->vocabulary) : LX_NO_MEMORY;
        if (status) free(added);
        else (*link = added)->vocab = vocab;
    }
    if (!status) *vocabulary = (*link)->vocabulary;
    pthread_mutex_unlock(&lock);
    return status;
}

static void drop(known_tables **link) {
    known_tables *dropped = *link;
    *link = dropped->older;
    lx_tables_free(dropped->tables);
    lx_metered_free(dropped);
}

static void make_room(void) {
    while (newest) {
        size_t count = 1;
        known_tables **oldest = &newest;
        for (; (*oldest)->older; oldest = &(*oldest)->older) count++;
        if (count < LX_MOST_TABLES && lx_metered_bytes() <= LX_EVICTION_MEMORY) return;
        drop(oldest);
    }
}

/* Takes the program's entry out of the list, if it has one. */
static known_tables *take(const lx_vocabulary *vocabulary, const lx_embedded *embedded) {
    for (known_tables **link = &newest, *entry; (entry = *link) != NULL; link = &entry->older) {
        if (entry->vocabulary != vocabulary || entry->size != embedded->size) continue;
        if (memcmp(entry->program, embedded->program, entry->size)) continue;
        *link = entry->older;
        return entry;
    }
    return NULL;
}

/* Makes the program's entry the newest. */
static lx_status bring_to_front(lx_vocabulary *vocabulary, const lx_embedded *embedded) {
    known_tables *entry = take(vocabulary, embedded);
    if (!entry) {
        make_room();
        if (!(entry = lx_metered_calloc(1, sizeof *entry + embedded->size))) return LX_NO_MEMORY;
        entry->vocabulary = vocabulary;
        memcpy(entry->program, embedded->program, entry->size = embedded->size);
        lx_status status = lx_tables_new(vocabulary, entry->program, entry->size, &entry->tables);
        if (status) return lx_metered_free(entry), status;
    }
    entry->older = newest;
    newest = entry;
    return LX_OK;
}

lx_status lx_store_matchers(lx_vocabulary *vocabulary, const lx_embedded *embedded, lx_matcher **matcher,
                            lx_matcher **unbudgeted, uint64_t *needed) {
    pthread_mutex_lock(&lock);
    lx_status status = bring_to_front(vocabulary, embedded);
    if (!status) status = lx_matcher_new(newest->tables, embedded->max_tokens, matcher);
    if (status == LX_OVER_BUDGET) lx_tables_min_tokens(newest->tables, needed);
    if (!status) status = lx_matcher_new(newest->tables, -1, unbudgeted);
    pthread_mutex_unlock(&lock);
    return status;
}

void lx_store_forget(const void *vocab) {
    pthread_mutex_lock(&lock);
    known_vocabulary **link = link_of(vocab), *forgotten = *link;
    if (forgotten) {
        for (known_tables **entry = &newest; *entry;) {
            if ((*entry)->vocabulary == forgotten->vocabulary) drop(entry);
            else entry = &(*entry)->older;
        }
        *link = forgotten->next;
        lx_vocabulary_free(forgotten->vocabulary);
        free(forgotten);
    }
    pthread_mutex_unlock(&lock);
}
