/* Fuzzes the llama-server plugin. An input is a grammar in the embedded form, or else a bare program, since nothing
 * else would get past the checksum. The sampler is driven as the server drives it, with drafts and clones, and now and
 * then an allocation fails. Whatever the input, the answer must end within its budget and its time. */
#define _XOPEN_SOURCE 700
#include <math.h>
#include <time.h>

#include "exercise.h"
#include "llama/plugin/plugin.h"

enum { TOKENS = 3000, END_TOKEN = TOKENS - 1, LONGEST_WALK = 48, LONGEST_REPORT = 24, DRAFT_CANDIDATES = 8 };

/* libllama's functions, on a "llama_vocab" that is one of our vocabularies. */
static int32_t count_tokens(const void *vocab) { return (int32_t)lx_vocabulary_size(vocab); }
static bool is_end(const void *vocab, int32_t token) { return (void)vocab, token == END_TOKEN; }
static int attributes(const void *vocab, int32_t token) {
    return ((const lx_vocabulary *)vocab)->kinds[token] == LX_TOKEN_SPECIAL ? 8 : 0;
}
static int32_t spell(const void *vocab, int32_t token, char *text, int32_t room, int32_t lstrip, bool special) {
    lx_string piece = lx_token_text(vocab, (uint32_t)token);
    memcpy(text, piece.bytes, piece.size);
    return (void)room, (void)lstrip, (void)special, (int32_t)piece.size;
}
static void *sampler_init(void *functions, void *context) {
    return memcpy(malloc(sizeof(lx_sampler)), &(lx_sampler){functions, context}, sizeof(lx_sampler));
}
static void sampler_free(lx_sampler *sampler) {
    sampler->functions->release(sampler);
    free(sampler);
}

static uint32_t random_below(uint64_t *seed, uint32_t limit) {
    return (uint32_t)((*seed = lx_mix(*seed, 0x1234567)) >> 33) % limit;
}

/* The best candidate after masking, or -1. What is allowed stays where it was. */
static int32_t best_allowed(lx_sampler *sampler, uint32_t first, uint32_t count, uint64_t *seed) {
    static lx_candidate data[TOKENS];
    uint32_t shuffle = random_below(seed, TOKENS);
    for (uint32_t at = 0; at < count; at++)
        data[at] = (lx_candidate){(int32_t)((first + at) % TOKENS), (float)((at + shuffle) * 1237 % TOKENS), 0};
    lx_candidates all = {data, count, -1, false};
    sampler->functions->apply(sampler, &all);
    CHECK(all.data == data && all.size == count);
    const lx_candidate *best = NULL;
    for (uint32_t at = 0; at < count; at++) {
        if (data[at].logit == -INFINITY) continue;
        CHECK(data[at].id == (int32_t)((first + at) % TOKENS));
        if (!best || data[at].logit > best->logit) best = &data[at];
    }
    return best ? best->id : -1;
}

static int32_t sample(lx_sampler *sampler, uint64_t *seed) {
    int32_t token = best_allowed(sampler, random_below(seed, 8) ? random_below(seed, 256) : END_TOKEN, 1, seed);
    if (token < 0) token = best_allowed(sampler, 0, TOKENS, seed);
    CHECK(token >= 0);
    if (random_below(seed, 4)) return token;
    int32_t drafted = best_allowed(sampler, TOKENS - DRAFT_CANDIDATES / 2, DRAFT_CANDIDATES, seed);
    return drafted < 0 ? token : drafted;
}

static void generate(lx_sampler *sampler, int64_t max_tokens, uint64_t seed) {
    int32_t token = -1;
    for (int64_t step = 0; token != END_TOKEN && (step < LONGEST_WALK || max_tokens <= LONGEST_WALK); step++) {
        CHECK(step < max_tokens + LONGEST_REPORT);
        if (!random_below(&seed, 5)) {
            lx_sampler *saved = sampler->functions->clone(sampler);
            sampler->functions->accept(sampler, sample(sampler, &seed));
            sampler_free(sampler);
            sampler = saved;
        }
        sampler->functions->accept(sampler, token = sample(sampler, &seed));
    }
    sampler->functions->reset(sampler);
    sampler_free(sampler);
}

static size_t bytes_without_workspace(void) { return lx_workspace_free(lx_thread_workspace()), lx_metered_bytes(); }

static double cpu_microseconds(void) { return (double)clock() / CLOCKS_PER_SEC * 1e6; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const lx_llama_functions LLAMA = {count_tokens, spell, attributes, is_end};
    static lx_vocabulary *vocab;
    static size_t resting_bytes;
    if (!vocab) CHECK(!make_vocabulary(&vocab)), resting_bytes = bytes_without_workspace();
    lx_vocabulary *vocabulary;
    CHECK(!lx_store_vocabulary(vocab, &LLAMA, &vocabulary));

    uint64_t seed = lx_hash(data, size, 0);
    char *grammar = memcpy(calloc(size + 1, 1), data, size);
    const char *line = lx_find_embedded(grammar);
    lx_fault fault = {0};
    lx_embedded embedded = {(uint8_t *)grammar, size, random_below(&seed, LONGEST_WALK + 8), random_below(&seed, 2)};
    if (line) embedded = lx_read_embedded(line, &fault);

    double start = cpu_microseconds();
    lx_allocations_until_failure = random_below(&seed, 8) ? -1 : (long)random_below(&seed, 150);
    lx_sampler *sampler = fault.status ? NULL : lx_plugin_sampler(vocabulary, &embedded, sampler_init, &fault);
    CHECK(sampler ? !fault.status : fault.status && fault.text[0]);
    if (line) free(embedded.program);
    free(grammar);
    bool forgets = !random_below(&seed, 100);
    if (forgets) lx_store_forget(vocab);
    if (sampler) generate(sampler, embedded.max_tokens, seed);
    lx_allocations_until_failure = -1;
    CHECK(cpu_microseconds() - start < 3 * LX_MOST_MICROSECONDS);
    CHECK(forgets ? bytes_without_workspace() == resting_bytes : lx_metered_bytes() <= LX_MOST_MEMORY);
    return 0;
}
