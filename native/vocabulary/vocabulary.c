/* Copies a vocabulary's tokens and derives what all grammars share: its fingerprint, trie, token classes and units. */
#include "vocabulary/vocabulary.h"

typedef struct {
    lx_vocabulary *vocabulary;
    const uint8_t *bytes;
    const uint32_t *lengths;
    const uint8_t *kinds;
    lx_trie_builder builder;
    lx_words ids;
} vocabulary_job;

static void copy_tokens(vocabulary_job *job) {
    lx_vocabulary *vocabulary = job->vocabulary;
    uint32_t *offsets = LX_NEW(&vocabulary->arena, uint32_t, vocabulary->size + 1);
    uint8_t *kinds = LX_COPY(&vocabulary->arena, job->kinds, vocabulary->size);
    offsets[0] = 0;
    for (uint32_t token = 0; token < vocabulary->size; token++) {
        uint32_t length = job->lengths[token];
        lx_require(kinds[token] <= LX_TOKEN_END, LX_BAD_ARGUMENT);
        lx_require(length <= LX_LONGEST_TOKEN && offsets[token] < 1 << 30, LX_LIMIT);
        if (!length && kinds[token] != LX_TOKEN_END) kinds[token] = LX_TOKEN_UNUSED;
        offsets[token + 1] = offsets[token] + length;
    }
    vocabulary->offsets = offsets;
    vocabulary->kinds = kinds;
    vocabulary->bytes = LX_COPY(&vocabulary->arena, job->bytes, offsets[vocabulary->size]);
    uint64_t hash = lx_hash(kinds, vocabulary->size, 0);
    hash = lx_hash(offsets, (vocabulary->size + 1) * sizeof *offsets, hash);
    vocabulary->fingerprint = lx_hash(vocabulary->bytes, offsets[vocabulary->size], hash);
}

static lx_tokens keep_ids(vocabulary_job *job) {
    lx_tokens tokens = {LX_COPY(&job->vocabulary->arena, job->ids.at, job->ids.size), NULL, (uint32_t)job->ids.size};
    job->ids.size = 0;
    return tokens;
}

static lx_tokens tokens_of_kind(vocabulary_job *job, lx_token_kind kind) {
    for (uint32_t token = 0; token < job->vocabulary->size; token++)
        if (job->vocabulary->kinds[token] == kind) LX_PUSH(job->ids, token);
    return keep_ids(job);
}

static void find_units(vocabulary_job *job) {
    lx_vocabulary *vocabulary = job->vocabulary;
    vocabulary->has_all_bytes = true;
    for (unsigned byte = 0; byte < 256; byte++) {
        const lx_trie_node *node = lx_child(vocabulary->trie.node, byte);
        vocabulary->has_byte[byte] = node && node->ends;
        if (!vocabulary->has_byte[byte] && byte != 0xC0 && byte != 0xC1 && byte <= 0xF4)
            vocabulary->has_all_bytes = false;
    }
    for (uint32_t token = 0; token < vocabulary->size && !vocabulary->has_all_bytes; token++) {
        lx_string text = lx_token_text(vocabulary, token);
        if (vocabulary->kinds[token] != LX_TOKEN_TEXT || text.size > 4) continue;
        bool is_unit = true, is_needed = false;
        for (uint32_t at = 0; at < text.size; at++) {
            is_unit &= !at || lx_continues_character(text.bytes[at]);
            is_needed |= !vocabulary->has_byte[text.bytes[at]];
        }
        if (is_unit && is_needed) LX_PUSH(job->ids, token);
    }
    vocabulary->wide_units = keep_ids(job);
}

/* Ranks the bytes as filler for a minimum length: the longer a run of the byte that is one token, the better. Letters
 * and digits win ties, and control characters come last. */
static void rank_padding_bytes(lx_vocabulary *vocabulary) {
    uint32_t merit[256];
    for (unsigned byte = 0; byte < 256; byte++) {
        lx_string *run = &vocabulary->longest_run[byte];
        for (const lx_trie_node *node = vocabulary->trie.node; (node = lx_child(node, byte)) != NULL;)
            if (node->ends) *run = lx_token_text(vocabulary, lx_ids_at(vocabulary->trie.ids, node).ids[0]);
        unsigned looks = byte - 'a' < 26 ? 3 : byte - '0' < 10 || byte - 'A' < 26 ? 2 : byte - ' ' < 95;
        merit[byte] = (looks ? run->size : 0) << 10 | looks << 8 | (255 - byte);
    }
    for (unsigned byte = 0; byte < 256; byte++) {
        unsigned better = 0;
        for (unsigned other = 0; other < 256; other++) better += merit[other] > merit[byte];
        vocabulary->padding_rank[byte] = (uint8_t)better;
    }
}

static bool holds_in_order(lx_string text, const char *marks) {
    for (uint32_t at = 0; at < text.size && *marks; at++) marks += text.bytes[at] == *marks;
    return !*marks;
}

/* Each kind with two marks or more has a quote, which saves most of the search. */
static void find_punctuated_tokens(vocabulary_job *job) {
    static const char *const MARKS[LX_PUNCTUATION_KINDS] = {"\"", "\"\"", ",", "\",", ",\"\""};
    lx_vocabulary *vocabulary = job->vocabulary;
    for (int kind = 0; kind < LX_PUNCTUATION_KINDS; kind++) {
        const lx_tokens *among = MARKS[kind][1] ? &vocabulary->punctuated[LX_WITH_QUOTE] : NULL;
        for (uint32_t at = 0; at < (among ? among->count : vocabulary->size); at++) {
            lx_string text = lx_token_text(vocabulary, among ? among->ids[at] : at);
            if (vocabulary->kinds[text.id] == LX_TOKEN_TEXT && holds_in_order(text, MARKS[kind]))
                LX_PUSH(job->ids, text.id);
        }
        vocabulary->punctuated[kind] = keep_ids(job);
    }
}

static void build(void *argument) {
    vocabulary_job *job = argument;
    lx_vocabulary *vocabulary = job->vocabulary;
    copy_tokens(job);
    vocabulary->end_tokens = tokens_of_kind(job, LX_TOKEN_END);
    vocabulary->special_tokens = tokens_of_kind(job, LX_TOKEN_SPECIAL);
    lx_require(vocabulary->end_tokens.count > 0, LX_BAD_ARGUMENT);
    for (uint32_t token = 0; token < vocabulary->size; token++)
        if (vocabulary->kinds[token] == LX_TOKEN_TEXT) LX_PUSH(job->builder.strings, lx_token_text(vocabulary, token));
    vocabulary->trie = lx_trie_build(&job->builder, &vocabulary->arena);
    lx_classify_tokens(vocabulary, &job->builder);
    find_units(job);
    find_punctuated_tokens(job);
    rank_padding_bytes(vocabulary);
}

lx_status lx_vocabulary_build(lx_vocabulary *vocabulary, const uint8_t *bytes, const uint32_t *lengths,
                              const uint8_t *kinds, uint32_t count) {
    if (count > LX_MAX_TOKENS) return LX_LIMIT;
    vocabulary->size = count;
    vocabulary->words = (count + 31) / 32;
    vocabulary_job job = {.vocabulary = vocabulary, .bytes = bytes, .lengths = lengths, .kinds = kinds};
    lx_status status = lx_catch(build, &job);
    lx_trie_builder_free(&job.builder);
    free(job.ids.at);
    return status;
}

uint32_t lx_vocabulary_size(const lx_vocabulary *vocabulary) { return vocabulary->size; }

void lx_vocabulary_contents(const lx_vocabulary *vocabulary, const uint8_t **bytes, const uint32_t **offsets,
                            const uint8_t **kinds) {
    *bytes = vocabulary->bytes;
    *offsets = vocabulary->offsets;
    *kinds = vocabulary->kinds;
}

int32_t lx_vocabulary_find(const lx_vocabulary *vocabulary, const uint8_t *bytes, size_t size) {
    const lx_trie_node *node = lx_descend(vocabulary->trie.node, bytes, size);
    if (!node || !node->ends) return -1;
    lx_tokens duplicates = lx_ids_at(vocabulary->trie.ids, node);
    return (int32_t)duplicates.ids[duplicates.count - 1];
}
