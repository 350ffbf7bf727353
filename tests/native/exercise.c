#include "exercise.h"

#include <math.h>

enum { TOKENS = 3000, WORDS = (TOKENS + 31) / 32, LONGEST_WALK = 40 };

#define TRY(call)                         \
    do {                                  \
        lx_status tried = (call);         \
        if (tried != LX_OK) return tried; \
    } while (0)

static uint32_t random_below(uint64_t *seed, uint32_t limit) {
    return (uint32_t)((*seed = lx_mix(*seed, 0x1234567)) >> 33) % limit;
}

lx_status make_vocabulary(lx_vocabulary **vocabulary) {
    static const char *const PARTS[] = {"a", "b", "e", "t", "A", "\"", ",",        ":",
                                        " ", "{", "}", "0", "1", "\\", "\xc3\xa9", "\xc3"};
    static uint8_t bytes[TOKENS * 12], kinds[TOKENS];
    static uint32_t lengths[TOKENS];
    uint64_t seed = 1;
    uint8_t *end = bytes;
    for (uint32_t token = 0; token < TOKENS; token++) {
        uint8_t *start = end;
        kinds[token] = token < TOKENS - 3 ? LX_TOKEN_TEXT : token < TOKENS - 1 ? LX_TOKEN_SPECIAL : LX_TOKEN_END;
        if (token < 256) *end++ = (uint8_t)token;
        else if (kinds[token] == LX_TOKEN_SPECIAL) end += sprintf((char *)end, token % 2 ? "<think>" : "</think>");
        else if (kinds[token] == LX_TOKEN_TEXT) {
            if (token % 2) *end++ = ' ';
            for (uint32_t parts = 2 + random_below(&seed, 4); parts; parts--)
                end += sprintf((char *)end, "%s", PARTS[random_below(&seed, token % 3 ? 4 : 16)]);
        }
        lengths[token] = (uint32_t)(end - start);
    }
    return lx_vocabulary_new(bytes, lengths, kinds, TOKENS, vocabulary);
}

/* What llama.cpp has for a sampler and its candidates. */
typedef struct sampler {
    const struct {
        const char *(*name)(const struct sampler *);
        void (*accept)(struct sampler *, int32_t);
        void (*apply)(struct sampler *, void *);
        void (*reset)(struct sampler *);
        void *(*clone)(const struct sampler *);
        void (*free)(struct sampler *);
    } *functions;
    void *context;
} sampler;

typedef struct {
    int32_t id;
    float logit, probability;
} candidate;

static void *sampler_init(void *functions, void *context) {
    sampler *made = malloc(sizeof *made);
    *made = (sampler){functions, context};
    return made;
}

static void sampler_free(sampler *made) {
    if (made) made->functions->free(made);
    free(made);
}

/* The sampler keeps just the mask's tokens, whether or not the candidates are in order. */
static lx_status check_sampler(lx_matcher *matcher, const uint32_t *mask, uint32_t allowed, uint64_t *seed) {
    candidate data[TOKENS];
    uint32_t shift = random_below(seed, 2) * 7;
    for (uint32_t at = 0; at < TOKENS; at++)
        data[at] = (candidate){(int32_t)((at + shift) % TOKENS), (float)(at % 97), 0};
    struct {
        candidate *data;
        size_t size;
        int64_t selected;
        bool sorted;
    } candidates = {data, TOKENS, -1, false};
    void *made;
    TRY(lx_sampler_new(matcher, sampler_init, &made));
    sampler *original = made;
    original->functions->apply(original, &candidates);
    sampler_free(original->functions->clone(original));
    sampler_free(original);
    TRY(lx_matcher_failure(matcher));
    uint32_t kept[WORDS] = {0};
    for (size_t at = 0; at < candidates.size; at++)
        if (data[at].logit != -INFINITY) lx_set_bit(kept, (uint32_t)data[at].id);
    CHECK(!memcmp(kept, mask, sizeof kept) && candidates.size == (allowed ? allowed : TOKENS));
    return LX_OK;
}

static lx_status check_refusal(lx_matcher *matcher, const uint32_t *mask, uint32_t token, bool is_trusted) {
    lx_status status = lx_matcher_advance(matcher, (int32_t)token);
    if (status == LX_NO_MEMORY || status == LX_LIMIT) return status;
    CHECK(!is_trusted || lx_has_bit(mask, token) == (status == LX_OK));
    return status ? LX_OK : lx_matcher_rollback(matcher, 1);
}

static lx_status walk(lx_matcher **matcher, uint64_t steps, uint64_t *seed, bool is_trusted, uint64_t *digest) {
    for (; steps && !lx_matcher_has_ended(*matcher); steps--) {
        uint32_t mask[WORDS], tokens[TOKENS], allowed = 0;
        TRY(lx_matcher_fill_mask(*matcher, mask, WORDS));
        *digest = lx_hash(mask, sizeof mask, *digest);
        for (uint32_t token = 0; token < TOKENS; token++)
            if (lx_has_bit(mask, token)) tokens[allowed++] = token;
        CHECK(allowed || !is_trusted);
        if (!allowed) break;
        TRY(check_refusal(*matcher, mask, random_below(seed, TOKENS), is_trusted));
        TRY(check_refusal(*matcher, mask, tokens[random_below(seed, allowed)], is_trusted));
        if (!random_below(seed, 6)) {
            uint8_t forced[16];
            size_t size;
            lx_matcher *copy;
            TRY(check_sampler(*matcher, mask, allowed, seed));
            TRY(lx_matcher_forced_text(*matcher, forced, sizeof forced, &size));
            TRY(lx_matcher_fork(*matcher, &copy));
            lx_matcher_free(*matcher);
            *matcher = copy;
        }
        lx_status status = lx_matcher_advance(*matcher, (int32_t)tokens[random_below(seed, allowed)]);
        CHECK(status != LX_TOKEN_REFUSED || !is_trusted);
        TRY(status);
    }
    return LX_OK;
}

lx_status exercise(lx_tables *tables, uint64_t seed, bool is_trusted, uint64_t *digest) {
    uint64_t least;
    TRY(lx_tables_min_tokens(tables, &least));
    for (int round = 0; round < 2; round++) {
        uint64_t budget = least + random_below(&seed, 12);
        lx_matcher *matcher;
        TRY(lx_matcher_new(tables, round ? (int64_t)budget : -1, &matcher));
        lx_status status =
            walk(&matcher, round ? LX_MIN(budget, LONGEST_WALK) : LONGEST_WALK / 2, &seed, is_trusted, digest);
        CHECK(status || !is_trusted || !round || budget > LONGEST_WALK || lx_matcher_has_ended(matcher));
        lx_matcher_free(matcher);
        TRY(status);
    }
    return LX_OK;
}
