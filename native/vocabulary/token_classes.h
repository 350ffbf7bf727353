/* The text tokens, classed by the characters that they use.
 *
 * Most tokens are one ASCII character, the head, and then a body from a small alphabet: " the" is a space and then
 * lower-case letters. If a lexeme accepts any run of a class's alphabet, all of the class's tokens up to the remaining
 * length are allowed, with no trie walk. */
#ifndef LX_TOKEN_CLASSES_H
#define LX_TOKEN_CLASSES_H

#include "base/trie.h"

/* The last class holds the tokens that fit no other, and has no alphabet. */
enum { LX_TOKEN_CLASS_COUNT = 7, LX_HEAD_COUNT = 128, LX_LONGEST_BODY = 128 };

typedef struct {
    uint32_t low, high;
} lx_range;

/* The tokens of one class that have the same head. */
typedef struct {
    const uint32_t *ids;  /* sorted by the length of the body, in characters */
    const uint32_t *ends; /* the first ends[n] of them have a body of at most n characters */
    uint32_t longest;
} lx_bucket;

typedef struct {
    const lx_range *alphabet;
    uint32_t range_count;
    bool headless;           /* the whole token is the body, and bucket 0 is the only one */
    lx_byte_set first_bytes; /* of the alphabet's characters */
    lx_cursor trie;
    lx_tokens tokens; /* as a mask */
    lx_bucket buckets[LX_HEAD_COUNT];
    uint32_t longest;
} lx_token_class;

/* Fills vocabulary->token_classes from vocabulary->trie, in the vocabulary's arena. */
void lx_classify_tokens(lx_vocabulary *vocabulary, lx_trie_builder *builder);

#endif
