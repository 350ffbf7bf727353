/* A lexeme is built outside the shared lock. If two threads build the same one, the later one's is thrown away. */
#include "lexeme/pool.h"

#include "base/lock.h"

typedef struct {
    lx_lexeme_pool *pool;
    const lx_vocabulary *vocabulary;
    const lx_lexeme_key *key;
    uint64_t hash;
    size_t *built, share;
    lx_lexeme *made, *found;
} acquisition;

static uint64_t hash_lexeme(const lx_lexeme_key *key) {
    return lx_hash(key->automaton, key->word_count * sizeof(uint32_t),
                   (uint64_t)key->spelling * 2 + key->counts_tokens);
}

static bool same_lexeme(const void *lexeme, const void *wanted) {
    const lx_lexeme_key *left = &((const lx_lexeme *)lexeme)->key, *right = wanted;
    return left->spelling == right->spelling && left->counts_tokens == right->counts_tokens &&
           left->word_count == right->word_count &&
           !memcmp(left->automaton, right->automaton, left->word_count * sizeof(uint32_t));
}

static void find_or_add_lexeme(void *argument) {
    acquisition *job = argument;
    lx_lexeme_pool *pool = job->pool;
    job->found = lx_map_find(&pool->by_key, job->hash, same_lexeme, job->key);
    if (!job->found && job->made) {
        lx_map_add(&pool->by_key, job->hash, job->made);
        job->made->older = pool->newest;
        pool->newest = job->found = job->made;
        pool->bytes += job->made->is_kept ? job->made->arena.bytes : sizeof *job->made;
        job->made = NULL;
    }
    if (job->found) job->found->references++;
}

static void build_lexeme(void *argument) {
    acquisition *job = argument;
    lx_require(*job->built <= LX_LARGEST_ARENA, LX_LIMIT);
    lx_lexeme *lexeme = job->made = lx_try_zeroed(sizeof *lexeme);
    lx_require(lexeme != NULL, LX_NO_MEMORY);
    lexeme->key = *job->key;
    lexeme->key.automaton = LX_COPY(&lexeme->arena, job->key->automaton, job->key->word_count);
    lexeme->hash = job->hash;
    lx_lexeme_build_table(lexeme);
    lx_lexeme_find_paths(lexeme, job->vocabulary);
    lexeme->class_effects =
        LX_ZEROED(&lexeme->arena, lx_class_effect, (size_t)lexeme->boundary_count * LX_TOKEN_CLASS_COUNT);
    lexeme->is_kept = (*job->built += lexeme->arena.bytes) <= job->share;
    lx_with_shared_lock(find_or_add_lexeme, job);
}

lx_lexeme *lx_acquire_lexeme(lx_lexeme_pool *pool, const lx_vocabulary *vocabulary, const lx_lexeme_key *key,
                             size_t *built, size_t share) {
    acquisition job = {pool, vocabulary, key, hash_lexeme(key), built, share, NULL, NULL};
    lx_with_shared_lock(find_or_add_lexeme, &job);
    if (job.found) return job.found;
    lx_status status = lx_catch(build_lexeme, &job);
    lx_free_lexemes(job.made);
    lx_require(!status, status);
    return job.found;
}

void lx_release_lexemes(lx_lexeme *const *lexemes, size_t count) {
    for (size_t at = 0; at < count; at++) {
        lx_lexeme *lexeme = lexemes[at];
        lx_arena content = {0};
        lx_lock_shared();
        if (!--lexeme->references && !lexeme->is_kept) {
            /* Only its address is left, and no key is that short. */
            content = lexeme->arena;
            lexeme->arena = (lx_arena){0};
            lexeme->key.word_count = 0;
        }
        lx_unlock_shared();
        lx_arena_free(&content);
    }
}

/* Adding the others back cannot fail, because the map held them before. */
lx_lexeme *lx_take_unused_lexemes(lx_lexeme_pool *pool) {
    lx_lexeme *unused = NULL;
    if (pool->by_key.slots) memset(pool->by_key.slots, 0, pool->by_key.capacity * sizeof *pool->by_key.slots);
    pool->by_key.size = pool->bytes = 0;
    for (lx_lexeme **link = &pool->newest, *lexeme; (lexeme = *link) != NULL;) {
        if (lexeme->references) {
            lx_map_add(&pool->by_key, lexeme->hash, lexeme);
            link = &lexeme->older;
        } else {
            *link = lexeme->older;
            lexeme->older = unused;
            unused = lexeme;
        }
    }
    return unused;
}

void lx_free_lexemes(lx_lexeme *list) {
    for (lx_lexeme *older; list; list = older) {
        older = list->older;
        lx_arena_free(&list->arena);
        free(list);
    }
}
