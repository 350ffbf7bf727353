/* Matches plain text with no model: the same parser, on a vocabulary whose tokens are the 256 bytes. */
#include "match/detour.h"

lx_status lx_tables_new_for_text(const uint8_t *program, size_t size, lx_tables **tables) {
    uint8_t bytes[256], kinds[257];
    uint32_t lengths[257];
    for (unsigned byte = 0; byte < 256; byte++)
        bytes[byte] = (uint8_t)byte, kinds[byte] = LX_TOKEN_TEXT, lengths[byte] = 1;
    kinds[256] = LX_TOKEN_END, lengths[256] = 0;
    lx_vocabulary *vocabulary;
    lx_status status = lx_vocabulary_new(bytes, lengths, kinds, 257, &vocabulary);
    if (status) return status;
    vocabulary->is_for_text = true;
    vocabulary->cache->limit = LX_DEFAULT_CACHE_LIMIT / 16;
    status = lx_tables_new(vocabulary, program, size, tables);
    lx_vocabulary_free(vocabulary);
    return status;
}

typedef struct {
    lx_tables *tables;
    const uint8_t *text;
    size_t size, viable;
    uint8_t *ends;
    lx_byte_set expected;
    lx_buffer *shortest;
} scanning;

static bool is_viable(const lx_tables *tables, lx_frontier frontier) {
    for (size_t at = 0; at < frontier.size; at++)
        if (lx_item_distance(tables, &frontier.items[at]) != LX_NEVER) return true;
    return false;
}

/* The workspace alternates between two frontiers, so the one before a refused byte is still valid afterwards. */
static void scan(void *argument) {
    scanning *job = argument;
    lx_tables *tables = job->tables;
    lx_frontier frontier = lx_frontier_of(lx_start_state(tables));
    lx_reading watched = lx_begin_trial(tables, &(lx_watch){0}, NULL, 0);
    lx_reading *reading = tables->network.fresh_flags ? &watched : NULL;
    for (uint64_t spent = 0;; job->viable++, tables->work.spent = 0) {
        /* A very ambiguous grammar can stay under the limit at each byte, and still take minutes in all. */
        lx_require((spent += tables->work.spent) <= 10 * (uint64_t)LX_MAX_STEP_WORK + 2000 * (uint64_t)job->viable,
                   LX_LIMIT);
        job->ends[job->viable] = lx_frontier_is_accepting(frontier);
        if (job->viable == job->size) break;
        uint8_t byte = job->text[job->viable];
        lx_frontier next = tables->network.names_tokens
                               ? lx_frontier_of(lx_read_token(tables, frontier.state, byte, reading))
                               : lx_read_byte(tables, frontier, byte, true, reading);
        if (!is_viable(tables, next)) break;
        frontier = next;
    }
    if (job->viable < job->size || !job->ends[job->viable]) job->expected = lx_next_bytes(tables, frontier);
    if (job->viable < job->size) lx_clear_bit(job->expected.bits, job->text[job->viable]);
}

lx_status lx_tables_scan(lx_tables *tables, const uint8_t *text, size_t size, size_t *viable, uint8_t *ends,
                         uint32_t expected[8]) {
    if (!tables->vocabulary->is_for_text) return LX_BAD_ARGUMENT;
    scanning job = {.tables = tables, .text = text, .size = size, .ends = ends};
    lx_status status = lx_with_cache(tables, scan, &job);
    *viable = job.viable;
    memcpy(expected, &job.expected, sizeof job.expected);
    return status;
}

static void spell_shortest(void *argument) {
    scanning *job = argument;
    lx_tables *tables = job->tables;
    lx_item_set *start = lx_start_state(tables);
    lx_require(start->distance != LX_NEVER, LX_UNSPELLABLE);
    const lx_completion *completion = lx_whole_completion(tables);
    lx_require(completion != NULL, LX_LIMIT);
    lx_bytes *text = &tables->workspace->text;
    for (text->size = 0; completion->cost; completion = completion->after_token) {
        completion = lx_unfold(tables, completion);
        lx_string piece = lx_token_text(tables->vocabulary, completion->token);
        LX_APPEND(*text, piece.bytes, piece.size);
    }
    lx_fill_buffer(job->shortest, text->at, text->size);
}

lx_status lx_tables_shortest(lx_tables *tables, lx_buffer *text) {
    return lx_with_cache(tables, spell_shortest, &(scanning){.tables = tables, .shortest = text});
}
