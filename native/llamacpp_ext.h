/* llamacpp-ext: token masks for structured generation.
 *
 * A vocabulary holds the tokens' bytes. Tables are one grammar on one vocabulary. A matcher is one sequence being
 * generated. Vocabularies and tables may be shared between threads; a matcher or a sampler is used by one at a time.
 * Each object keeps alive what it was made from, so they can be freed in any order, and no function keeps a pointer
 * that it is passed. Nothing here aborts or prints.
 *
 * Calls on the same tables take turns, and calls on different ones run at once. The child of a fork() may use every
 * object but a matcher that another thread was using. */
#ifndef LLAMACPP_EXT_H
#define LLAMACPP_EXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    LX_OK = 0,
    LX_NO_MEMORY,
    LX_LIMIT, /* more states or work than the limits allow */
    LX_BAD_ARGUMENT,
    LX_BAD_PROGRAM, /* malformed or left-recursive */
    LX_UNSPELLABLE, /* the vocabulary can spell no text of the grammar */
    LX_TOKEN_REFUSED,
    LX_OVER_BUDGET,
    LX_NEEDS_OPTIONS, /* answer lx_tables_question(), then repeat the call */
    LX_DAMAGED_FILE,
    LX_NEWER_FILE,
    LX_OTHER_VOCABULARY
} lx_status;

/* A static string. */
const char *lx_status_text(lx_status status);

typedef struct lx_vocabulary lx_vocabulary;
typedef struct lx_tables lx_tables;
typedef struct lx_matcher lx_matcher;

/* Bytes that the caller owns, and frees with lx_buffer_free(). */
typedef struct {
    uint8_t *data;
    size_t size;
} lx_buffer;

void lx_buffer_free(lx_buffer *buffer);

/* ---- Vocabularies ---- */

typedef enum { LX_TOKEN_UNUSED = 0, LX_TOKEN_TEXT, LX_TOKEN_SPECIAL, LX_TOKEN_END } lx_token_kind;

/* `bytes` holds each token's text or spelling in turn, `lengths` their sizes and `kinds` their lx_token_kind.
 * The caller frees *vocabulary. */
lx_status lx_vocabulary_new(const uint8_t *bytes, const uint32_t *lengths, const uint8_t *kinds, uint32_t count,
                            lx_vocabulary **vocabulary);

/* llama.cpp's functions of the same names, passed in so that nothing links against it. */
typedef struct {
    int32_t (*vocab_n_tokens)(const void *vocab);
    int32_t (*token_to_piece)(const void *vocab, int32_t token, char *text, int32_t room, int32_t lstrip, bool special);
    int (*vocab_get_attr)(const void *vocab, int32_t token);
    bool (*vocab_is_eog)(const void *vocab, int32_t token);
} lx_llama_functions;

/* Reads a llama_vocab. The caller frees *vocabulary. */
lx_status lx_vocabulary_from_llama(const void *vocab, const lx_llama_functions *llama, lx_vocabulary **vocabulary);
void lx_vocabulary_free(lx_vocabulary *vocabulary);
uint32_t lx_vocabulary_size(const lx_vocabulary *vocabulary);
/* The vocabulary owns these arrays. Token t has the bytes from offsets[t] to offsets[t + 1]. */
void lx_vocabulary_contents(const lx_vocabulary *vocabulary, const uint8_t **bytes, const uint32_t **offsets,
                            const uint8_t **kinds);
/* The text token with exactly these bytes, or -1. Of several, the last: byte-fallback tokens have lower ids. */
int32_t lx_vocabulary_find(const lx_vocabulary *vocabulary, const uint8_t *bytes, size_t size);
/* Sets the size at which the caches of the vocabulary and all its tables begin to be emptied. */
void lx_vocabulary_set_cache_limit(lx_vocabulary *vocabulary, size_t bytes);
size_t lx_vocabulary_cache_size(lx_vocabulary *vocabulary);

/* ---- Tables ---- */

/* `program` comes from the Python compiler. The caller frees *tables. */
lx_status lx_tables_new(lx_vocabulary *vocabulary, const uint8_t *program, size_t size, lx_tables **tables);
/* `file` is the content of a file of saved tables. The caller frees *tables. */
lx_status lx_tables_load(lx_vocabulary *vocabulary, const uint8_t *file, size_t size, lx_tables **tables);
lx_status lx_tables_save(lx_tables *tables, lx_buffer *file);
void lx_tables_free(lx_tables *tables);
/* The smallest max_tokens that lx_matcher_new() accepts. */
lx_status lx_tables_min_tokens(lx_tables *tables, uint64_t *count);
/* The units of work in the latest call on these tables or their matchers. The limit on a step counts the same units. */
uint64_t lx_tables_latest_work(lx_tables *tables);

/* Gives a text after which a dynamic part needs its options, or sets *question to -1 if there is none. */
lx_status lx_tables_question(lx_tables *tables, int64_t *question, uint32_t *callback, lx_buffer *text);
/* `options` has 0xFF between its `count` strings. An empty one means that the part may end. */
lx_status lx_tables_answer(lx_tables *tables, int64_t question, const uint8_t *options, size_t size, uint32_t count);

/* ---- Text, with no tokens ---- */

/* Tables on a vocabulary of single bytes, where special tokens are their spelling and no limit counts tokens.
 * The caller frees *tables. */
lx_status lx_tables_new_for_text(const uint8_t *program, size_t size, lx_tables **tables);
/* Sets *viable to the length of the longest beginning of `text` that can be completed, `expected` to the bytes that
 * may follow it (a bit each), and ends[n], for n up to *viable, to whether the first n bytes are a whole text. */
lx_status lx_tables_scan(lx_tables *tables, const uint8_t *text, size_t size, size_t *viable, uint8_t *ends,
                         uint32_t expected[8]);
/* One of the shortest texts. */
lx_status lx_tables_shortest(lx_tables *tables, lx_buffer *text);

/* ---- Matchers ---- */

/* `max_tokens` counts the end token; -1 is no budget. The caller frees *matcher. */
lx_status lx_matcher_new(lx_tables *tables, int64_t max_tokens, lx_matcher **matcher);
/* The caller frees *copy. */
lx_status lx_matcher_fork(const lx_matcher *matcher, lx_matcher **copy);
void lx_matcher_free(lx_matcher *matcher);
/* Token t is bit t % 32 of mask[t / 32]. Words past the vocabulary are zeroed. After the end token, only end tokens
 * are allowed. */
lx_status lx_matcher_fill_mask(lx_matcher *matcher, uint32_t *mask, size_t words);
/* Changes nothing unless it returns LX_OK. */
lx_status lx_matcher_advance(lx_matcher *matcher, int32_t token);
lx_status lx_matcher_rollback(lx_matcher *matcher, size_t count);
/* Whether the text so far matches the grammar, so that an end token is allowed. */
bool lx_matcher_is_complete(const lx_matcher *matcher);
bool lx_matcher_has_ended(const lx_matcher *matcher);
/* Each returns how many there are, and copies the last `room` of them, or all if they are fewer. */
size_t lx_matcher_tokens(const lx_matcher *matcher, int32_t *tokens, size_t room);
size_t lx_matcher_text(const lx_matcher *matcher, uint8_t *text, size_t room);

/* Writes up to `room` bytes that every continuation begins with. */
lx_status lx_matcher_forced_text(lx_matcher *matcher, uint8_t *text, size_t room, size_t *size);
/* `tokens` spell the beginning of the forced `text`. Lowers *count to those that are allowed in turn, and that no
 * allowed token reaching past the text could replace. */
lx_status lx_matcher_trim_forced(lx_matcher *matcher, const uint8_t *text, size_t size, const int32_t *tokens,
                                 size_t *count);

/* Whether the budget removes any token at this step. */
lx_status lx_matcher_budget_binds(lx_matcher *matcher, bool *binds);
/* Shows the matcher this step's logits, for lx_matcher_was_steered(). `stride` counts floats. */
lx_status lx_matcher_observe(lx_matcher *matcher, const float *logits, size_t count, size_t stride);
/* Whether, at a step so far, the budget removed the best observed token that the grammar allowed. */
bool lx_matcher_was_steered(const lx_matcher *matcher);
/* The token that it removed after the first `position` tokens, or -1. */
int32_t lx_matcher_wish(const lx_matcher *matcher, size_t position);

/* ---- Applying masks ---- */

/* Observes the logits, then sets those of the tokens that are not allowed to -infinity. */
lx_status lx_matcher_mask_logits(lx_matcher *matcher, float *logits, size_t count, size_t stride);
/* Sets to -infinity each logit whose bit is clear or lies past `words`. `portable` forgoes vector instructions. */
void lx_apply_mask(float *logits, size_t count, size_t stride, const uint32_t *mask, size_t words, bool portable);

/* ---- llama.cpp ---- */

/* Makes a llama_sampler that shrinks the candidates to the tokens that `matcher` allows, and advances it. Pass
 * llama.cpp's llama_sampler_init. The sampler shares `matcher`, which the caller still frees; llama.cpp frees *sampler.
 * On a failure it leaves only an end token, and lx_matcher_failure() tells why. */
lx_status lx_sampler_new(lx_matcher *matcher, void *(*sampler_init)(void *functions, void *context), void **sampler);
lx_status lx_matcher_failure(const lx_matcher *matcher);

#ifdef __cplusplus
}
#endif

#endif
