/* The text tokens, split by shape.
 *
 * Most tokens are one ASCII character, the head, and then a body from a small alphabet. A lexeme that treats that
 * alphabet evenly accepts such tokens by their length alone, so it need not walk them. */
#ifndef LX_TOKEN_CLASSES_H
#define LX_TOKEN_CLASSES_H

#include "base/trie.h"

/* The last shape holds what fits no other, and has no alphabet. */
enum { LX_TOKEN_CLASS_COUNT = 7, LX_HEAD_COUNT = 128, LX_LONGEST_BODY = 128 };

typedef struct {
    uint32_t low, high;
} lx_range;

/* The tokens of one shape that have one head. */
typedef struct {
    const uint32_t *ids;  /* by the length of the body, in characters */
    const uint32_t *ends; /* ends[n] of them have a body of at most n */
    uint32_t longest;
} lx_bucket;

typedef struct {
    const lx_range *alphabet;
    uint32_t range_count;
    bool headless;           /* then family 0 is the only one */
    lx_byte_set first_bytes; /* of the alphabet's characters */
    lx_cursor trie;
    lx_tokens tokens; /* as a mask */
    lx_bucket buckets[LX_HEAD_COUNT];
    uint32_t longest;
} lx_token_class;

/* Fills vocabulary->shapes from vocabulary->trie, in the vocabulary's arena. */
void lx_classify_tokens(lx_vocabulary *vocabulary, lx_trie_builder *builder);

#endif
