/* Runs calls under the cache's lock, empties the cache when it is full, and interns lexemes. A vocabulary is created
 * and freed here, together with its cache. */
#include "match/tables.h"

static void free_lexeme(lx_lexeme *lexeme) {
    lx_arena_free(&lexeme->arena);
    free(lexeme);
}

static uint64_t hash_lexeme(const lx_lexeme_key *key) {
    return lx_hash(key->automaton, key->word_count * sizeof(uint32_t),
                   (uint64_t)key->spelling * 2 + key->counts_tokens);
}

/* Keeps the lexemes that tables still use. Adding them back cannot fail, because the map held them before. */
static void drop_unused_lexemes(lx_cache *cache) {
    if (cache->lexemes.slots) memset(cache->lexemes.slots, 0, cache->lexemes.capacity * sizeof *cache->lexemes.slots);
    cache->lexemes.size = cache->lexeme_bytes = 0;
    for (lx_lexeme **link = &cache->newest_lexeme, *lexeme; (lexeme = *link) != NULL;) {
        if (lexeme->references) {
            lx_map_add(&cache->lexemes, hash_lexeme(&lexeme->key), lexeme);
            link = &lexeme->older;
        } else {
            *link = lexeme->older;
            free_lexeme(lexeme);
        }
    }
}

void lx_drop_states(lx_tables *tables) {
    lx_states *states = &tables->states;
    lx_arena_free(&states->arena);
    lx_map_free(&states->sets);
    lx_map_free(&states->subsets);
    lx_map_free(&states->completions);
    free(states->numbered_subsets.at);
    *states = (lx_states){0};
    lx_account_states(tables);
}

static void empty(lx_cache *cache) {
    for (lx_tables *tables = cache->newest_tables; tables; tables = tables->older) lx_drop_states(tables);
    lx_span_store_empty(&cache->spans);
    lx_workspace_free(&cache->workspace);
    drop_unused_lexemes(cache);
    cache->replayed_bytes = 0;
    cache->epoch++;
}

lx_status lx_vocabulary_new(const uint8_t *bytes, const uint32_t *lengths, const uint8_t *kinds, uint32_t count,
                            lx_vocabulary **made) {
    lx_vocabulary *vocabulary = lx_try_zeroed(sizeof *vocabulary);
    lx_cache *cache = lx_try_zeroed(sizeof *cache);
    if (!vocabulary || !cache || !lx_lock_init(&cache->lock)) {
        LX_FREE(vocabulary, cache);
        return LX_NO_MEMORY;
    }
    vocabulary->cache = cache;
    cache->references = 1;
    cache->limit = LX_DEFAULT_CACHE_LIMIT;
    cache->work.limit = LX_MAX_STEP_WORK;
    cache->spans = (lx_span_store){.vocabulary = vocabulary, .work = &cache->work};
    lx_status status = lx_vocabulary_build(vocabulary, bytes, lengths, kinds, count);
    if (status) lx_vocabulary_free(vocabulary);
    else *made = vocabulary;
    return status;
}

void lx_vocabulary_free(lx_vocabulary *vocabulary) {
    if (!vocabulary || !lx_release(vocabulary->cache, &vocabulary->cache->references)) return;
    lx_cache *cache = vocabulary->cache;
    empty(cache);
    lx_map_free(&cache->lexemes);
    lx_lock_destroy(&cache->lock);
    free(cache);
    lx_arena_free(&vocabulary->arena);
    free(vocabulary);
}

size_t lx_cache_size(const lx_cache *cache) {
    return cache->state_bytes + cache->lexeme_bytes + lx_span_store_size(&cache->spans);
}

void lx_retain(lx_cache *cache, size_t *references) {
    lx_lock_acquire(&cache->lock);
    ++*references;
    lx_lock_release(&cache->lock);
}

bool lx_release(lx_cache *cache, size_t *references) {
    lx_lock_acquire(&cache->lock);
    bool was_last = !--*references;
    lx_lock_release(&cache->lock);
    return was_last;
}

void lx_account_states(lx_tables *tables) {
    const lx_states *states = &tables->states;
    size_t slots = states->sets.capacity + states->subsets.capacity + states->completions.capacity;
    size_t bytes = states->arena.bytes + slots * sizeof(struct lx_slot);
    tables->cache->state_bytes += bytes - tables->accounted_bytes;
    tables->accounted_bytes = bytes;
}

lx_status lx_with_cache(lx_tables *tables, void (*work)(void *), void *argument) {
    lx_cache *cache = tables->cache;
    lx_lock_acquire(&cache->lock);
    /* If the matchers' replays alone filled the cache, every step would empty it again. So it may hold twice that. */
    if (lx_cache_size(cache) > LX_MAX(cache->limit, 2 * cache->replayed_bytes)) empty(cache);
    cache->work.spent = 0;
    lx_status status = lx_catch(work, argument);
    lx_account_states(tables);
    if (status == LX_LIMIT || status == LX_NO_MEMORY) empty(cache);
    lx_lock_release(&cache->lock);
    return status;
}

void lx_vocabulary_set_cache_limit(lx_vocabulary *vocabulary, size_t bytes) {
    lx_lock_acquire(&vocabulary->cache->lock);
    vocabulary->cache->limit = bytes;
    lx_lock_release(&vocabulary->cache->lock);
}

size_t lx_vocabulary_cache_size(lx_vocabulary *vocabulary) {
    lx_lock_acquire(&vocabulary->cache->lock);
    size_t bytes = lx_cache_size(vocabulary->cache);
    lx_lock_release(&vocabulary->cache->lock);
    return bytes;
}

static bool same_lexeme(const void *lexeme, const void *wanted) {
    const lx_lexeme_key *left = &((const lx_lexeme *)lexeme)->key, *right = wanted;
    return left->spelling == right->spelling && left->counts_tokens == right->counts_tokens &&
           left->word_count == right->word_count &&
           !memcmp(left->automaton, right->automaton, left->word_count * sizeof(uint32_t));
}

lx_lexeme *lx_acquire_lexeme(lx_vocabulary *vocabulary, const lx_lexeme_key *key) {
    lx_cache *cache = vocabulary->cache;
    uint64_t hash = hash_lexeme(key);
    lx_lexeme *lexeme = lx_map_find(&cache->lexemes, hash, same_lexeme, key);
    if (!lexeme) {
        lx_require(cache->lexeme_bytes <= LX_LARGEST_ARENA, LX_LIMIT);
        lexeme = lx_try_zeroed(sizeof *lexeme);
        lx_require(lexeme != NULL, LX_NO_MEMORY);
        /* Linked in before it is built, so that a failed build is freed with the unused lexemes. */
        lexeme->older = cache->newest_lexeme;
        cache->newest_lexeme = lexeme;
        lexeme->key = *key;
        lexeme->key.automaton = LX_COPY(&lexeme->arena, key->automaton, key->word_count);
        lx_lexeme_build_table(lexeme);
        lx_lexeme_find_paths(lexeme, vocabulary);
        cache->lexeme_bytes += lexeme->arena.bytes;
        lx_map_add(&cache->lexemes, hash, lexeme);
    }
    lexeme->references++;
    return lexeme;
}
