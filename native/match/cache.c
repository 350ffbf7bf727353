/* Runs calls under their tables' lock, and keeps the cache within its limit. A vocabulary is created and freed here,
 * together with its cache.
 *
 * A call that adds nothing takes no other lock. One that does settles its account afterwards. If the cache is then
 * full, the largest of the tables is evicted, and only if none is large is everything. Eviction never waits: tables
 * that are in use find the mark when they next settle. */
#include "match/tables.h"

enum { SMALLEST_SHARE = 1 << 20, MOST_WORK_FOR_A_KEPT_WORKSPACE = 1 << 21 };

static lx_tables *newest_tables;

/* ---- Accounts ---- */

static size_t size_of_states(const lx_tables *tables) {
    const lx_states *states = &tables->states;
    size_t slots = states->sets.capacity + states->memories.capacity + states->completions.capacity;
    slots += states->unions.capacity + states->notes.capacity;
    return states->arena.bytes + slots * sizeof(struct lx_slot) + lx_private_records_size(&tables->spans.records);
}

static size_t size_of_loan(const lx_records *records) { return records->loan ? records->loan->arena.bytes : 0; }

size_t lx_footprint(const lx_tables *tables) { return size_of_states(tables) + size_of_loan(&tables->spans.records); }

/* Changes whenever the footprint grows by much, and is quicker to find. */
static size_t size_of_arenas(const lx_tables *tables) {
    return tables->states.arena.bytes + tables->spans.records.arena.bytes + size_of_loan(&tables->spans.records);
}

static size_t shared_size(const lx_cache *cache) {
    return cache->lexemes.bytes + lx_shared_records_size(cache->records);
}

static void set_account(lx_tables *tables, size_t state_bytes, size_t replayed_bytes) {
    tables->cache->state_bytes += state_bytes - tables->account.state_bytes;
    tables->cache->replayed_bytes += replayed_bytes - tables->account.replayed_bytes;
    tables->account.state_bytes = state_bytes;
    tables->account.replayed_bytes = replayed_bytes;
}

size_t lx_share_of(lx_cache *cache) {
    lx_lock_shared();
    size_t share = LX_MAX(cache->limit / 8, (size_t)SMALLEST_SHARE);
    lx_unlock_shared();
    return share;
}

/* Under the tables' lock. They stay with the shared records, unless the cache has given those up. */
static void drop_states(lx_tables *tables) {
    lx_states *states = &tables->states;
    lx_records *records = &tables->spans.records;
    lx_arena_free(&states->arena);
    lx_map_free(&states->sets);
    lx_map_free(&states->memories);
    lx_map_free(&states->notes);
    lx_map_free(&states->completions);
    lx_map_free(&states->unions);
    free(states->numbered_memories.at);
    *states = (lx_states){0};
    lx_free_private_records(records);
    tables->replayed_bytes = 0;
    tables->epoch++;

    lx_lock_shared();
    set_account(tables, 0, 0);
    tables->account.is_evicted = false;
    lx_records_count(records);
    lx_shared_records *left = records->shared == tables->cache->records ? NULL : lx_records_leave(records);
    lx_unlock_shared();
    lx_release_records(left);
}

bool lx_open_account(lx_tables *tables, lx_vocabulary *vocabulary) {
    if (!lx_lock_init(&tables->lock)) return false;
    tables->vocabulary = vocabulary;
    tables->cache = vocabulary->cache;
    tables->work.limit = LX_MAX_STEP_WORK;
    tables->spans = (lx_span_store){.vocabulary = vocabulary, .work = &tables->work};
    lx_lock_shared();
    tables->cache->references++;
    tables->account.older = newest_tables;
    if (newest_tables) newest_tables->account.newer = tables;
    newest_tables = tables;
    lx_unlock_shared();
    return true;
}

void lx_close_account(lx_tables *tables) {
    lx_account *account = &tables->account;
    lx_lock_acquire(&tables->lock);
    drop_states(tables);
    lx_lock_shared();
    lx_shared_records *left = lx_records_leave(&tables->spans.records);
    if (account->older) account->older->account.newer = account->newer;
    *(account->newer ? &account->newer->account.older : &newest_tables) = account->older;
    lx_unlock_shared();
    lx_lock_release(&tables->lock);
    lx_lock_destroy(&tables->lock);
    lx_release_records(left);
}

/* ---- Eviction ---- */

/* If the matchers' replays alone filled the cache, every step would empty it again. So it may hold twice that. */
static bool is_full(const lx_cache *cache) {
    return cache->state_bytes + shared_size(cache) > LX_MAX(cache->limit, 2 * cache->replayed_bytes);
}

static void evict(lx_tables *tables) {
    set_account(tables, 0, 0);
    tables->account.is_evicted = true;
}

/* The tables that hold the most, if evicting them alone makes room that lasts. Otherwise NULL. */
static lx_tables *largest_tables(const lx_cache *cache) {
    lx_tables *largest = NULL;
    size_t most = cache->limit / 16;
    for (lx_tables *tables = newest_tables; tables; tables = tables->account.older) {
        const lx_account *account = &tables->account;
        if (tables->cache == cache && account->state_bytes > LX_MAX(most, 2 * account->replayed_bytes))
            largest = tables, most = account->state_bytes;
    }
    return shared_size(cache) <= cache->limit / 4 * 3 ? largest : NULL;
}

/* Memory is freed outside the shared lock. Meanwhile the lock of the tables keeps them in the list. */
void lx_make_room(lx_cache *cache) {
    lx_shared_records *records = NULL;
    lx_lexeme *lexemes = NULL;
    lx_lock_shared();
    if (!is_full(cache)) {
        lx_unlock_shared();
        return;
    }
    for (lx_tables *largest; is_full(cache) && (largest = largest_tables(cache)) != NULL;) evict(largest);
    if (is_full(cache)) {
        for (lx_tables *tables = newest_tables; tables; tables = tables->account.older)
            if (tables->cache == cache) evict(tables);
        records = cache->records;
        cache->records = NULL;
        lexemes = lx_take_unused_lexemes(&cache->lexemes);
    }
    for (lx_tables *tables = newest_tables; tables; tables = tables->account.older) {
        if (tables->cache != cache || !tables->account.is_evicted || !lx_lock_try(&tables->lock)) continue;
        lx_unlock_shared();
        drop_states(tables);
        lx_lock_shared();
        lx_lock_release(&tables->lock);
    }
    lx_unlock_shared();
    lx_release_records(records);
    lx_free_lexemes(lexemes);
}

/* Under the tables' lock. Returns whether the cache is full. */
static bool settle(lx_tables *tables) {
    lx_lock_shared();
    bool is_evicted = tables->account.is_evicted;
    if (!is_evicted) set_account(tables, size_of_states(tables), tables->replayed_bytes);
    lx_records_count(&tables->spans.records);
    bool needs_room = is_full(tables->cache);
    lx_unlock_shared();
    if (is_evicted) drop_states(tables);
    return needs_room;
}

/* ---- Calls ---- */

static bool join_records(lx_tables *tables) {
    size_t share = lx_share_of(tables->cache);
    lx_lock_shared();
    bool has_joined = lx_records_join(&tables->spans.records, &tables->cache->records, share);
    lx_unlock_shared();
    return has_joined;
}

lx_status lx_with_notice(lx_tables *tables, void (*work)(void *), void *argument, lx_notice *notice) {
    lx_workspace *workspace = lx_thread_workspace();
    if (!workspace) return LX_NO_MEMORY;
    if (!lx_lock_try(&tables->lock)) lx_give_notice(&notice), lx_lock_acquire(&tables->lock);
    tables->workspace = workspace;
    tables->work.notice = notice;
    tables->spans.scratch = &workspace->spans;
    tables->work.spent = 0;
    size_t before = size_of_arenas(tables);
    lx_status status = tables->spans.records.shared || join_records(tables) ? lx_catch(work, argument) : LX_NO_MEMORY;
    notice = tables->work.notice, tables->work.notice = NULL;
    bool is_exhausted = status == LX_LIMIT || status == LX_NO_MEMORY;
    if (is_exhausted) drop_states(tables);
    if (is_exhausted || tables->work.spent > MOST_WORK_FOR_A_KEPT_WORKSPACE) lx_workspace_free(workspace);
    if (workspace->trials.bytes > SMALLEST_SHARE) lx_arena_free(&workspace->trials);
    bool needs_room = size_of_arenas(tables) != before && settle(tables);
    lx_lock_release(&tables->lock);
    if (needs_room) lx_give_notice(&notice), lx_make_room(tables->cache);
    return status;
}

/* The child of a fork() has only the thread that called it. Tables that another thread had locked may be half changed,
 * so they abandon all that a call can change, without freeing it, and start a new epoch. */
static void repair_tables_in_child(void) {
    for (lx_tables *tables = newest_tables; tables; tables = tables->account.older) {
        if (lx_lock_try(&tables->lock)) {
            lx_lock_release(&tables->lock);
            continue;
        }
        lx_records *records = &tables->spans.records;
        if (records->shared) records->loan->arena = (lx_arena){0};
        *records = (lx_records){0};
        tables->states = (lx_states){0};
        tables->segments = (lx_segments){0};
        tables->replayed_bytes = 0;
        tables->epoch++;
        set_account(tables, 0, 0);
        lx_lock_init(&tables->lock);
    }
}

/* ---- Vocabularies ---- */

lx_status lx_vocabulary_new(const uint8_t *bytes, const uint32_t *lengths, const uint8_t *kinds, uint32_t count,
                            lx_vocabulary **made) {
    lx_vocabulary *vocabulary = lx_try_zeroed(sizeof *vocabulary);
    lx_cache *cache = lx_try_zeroed(sizeof *cache);
    if (!vocabulary || !cache || !lx_threads_init(repair_tables_in_child, lx_end_thread_workspace)) {
        LX_FREE(vocabulary, cache);
        return LX_NO_MEMORY;
    }
    vocabulary->cache = cache;
    cache->references = 1;
    cache->limit = LX_DEFAULT_CACHE_LIMIT;
    lx_status status = lx_vocabulary_build(vocabulary, bytes, lengths, kinds, count);
    if (status) lx_vocabulary_free(vocabulary);
    else *made = vocabulary;
    return status;
}

void lx_vocabulary_free(lx_vocabulary *vocabulary) {
    if (!vocabulary || !lx_release(&vocabulary->cache->references)) return;
    lx_cache *cache = vocabulary->cache;
    lx_release_records(cache->records);
    lx_free_lexemes(cache->lexemes.newest);
    lx_map_free(&cache->lexemes.by_key);
    lx_arena_free(&vocabulary->arena);
    LX_FREE(cache, vocabulary);
}

void lx_vocabulary_set_cache_limit(lx_vocabulary *vocabulary, size_t bytes) {
    lx_lock_shared();
    vocabulary->cache->limit = bytes;
    lx_unlock_shared();
    lx_make_room(vocabulary->cache);
}

size_t lx_vocabulary_cache_size(lx_vocabulary *vocabulary) {
    lx_lock_shared();
    size_t bytes = vocabulary->cache->state_bytes + shared_size(vocabulary->cache);
    lx_unlock_shared();
    return bytes;
}
