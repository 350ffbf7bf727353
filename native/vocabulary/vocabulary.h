/* A vocabulary: the tokens' bytes and what is derived from them once. Only `cache` ever changes, and the code below
 * match/ never looks into it. */
#ifndef LX_VOCABULARY_H
#define LX_VOCABULARY_H

#include "vocabulary/token_classes.h"

enum { LX_LONGEST_TOKEN = 4096, LX_MAX_TOKENS = 1 << 24 };

/* Kinds of text token, by the JSON punctuation in them. A string is any two quotes. */
typedef enum {
    LX_WITH_QUOTE,
    LX_WITH_STRING,
    LX_WITH_COMMA,
    LX_WITH_COMMA_AFTER_QUOTE,
    LX_WITH_STRING_AFTER_COMMA,
    LX_PUNCTUATION_KINDS
} lx_punctuation_kind;

struct lx_vocabulary {
    struct lx_cache *cache;
    lx_arena arena;
    uint32_t size;
    uint32_t words; /* in a mask */
    const uint8_t *bytes;
    const uint32_t *offsets;
    const uint8_t *kinds;
    lx_tokens end_tokens;
    lx_tokens special_tokens;
    uint64_t fingerprint;
    bool is_for_text;

    lx_cursor trie; /* of the text tokens */
    lx_token_class token_classes[LX_TOKEN_CLASS_COUNT];
    lx_tokens punctuated[LX_PUNCTUATION_KINDS];

    /* A unit is a token that covers one character or a part of one. A text counts as spellable if it splits into units.
     * In most vocabularies every byte is a token, and so every text is spellable. */
    bool has_byte[256];
    bool has_all_bytes;   /* every byte that UTF-8 uses is a token */
    lx_tokens wide_units; /* the units with a byte that is not a token by itself */
    /* Lower for a byte that is cheaper to pad with, because long runs of it are one token. */
    uint8_t padding_rank[256];
    lx_string longest_run[256]; /* the longest token that is only this byte, over and over */
};

/* Fills in a zeroed vocabulary, apart from its cache. The caller frees its arena, also after a failure. */
lx_status lx_vocabulary_build(lx_vocabulary *vocabulary, const uint8_t *bytes, const uint32_t *lengths,
                              const uint8_t *kinds, uint32_t count);

static inline lx_string lx_token_text(const lx_vocabulary *vocabulary, uint32_t token) {
    uint32_t start = vocabulary->offsets[token];
    return (lx_string){vocabulary->bytes + start, vocabulary->offsets[token + 1] - start, token};
}

/* Whether a token terminal matches: a text or special token within `ids`, or if negated a text token outside them. */
static inline bool lx_token_in_range(const lx_vocabulary *vocabulary, uint32_t token, lx_range ids, bool negated) {
    bool is_named = token >= ids.low && token <= ids.high;
    uint8_t kind = vocabulary->kinds[token];
    return is_named != negated && (kind == LX_TOKEN_TEXT || (is_named && kind == LX_TOKEN_SPECIAL));
}

static inline bool lx_continues_character(unsigned byte) { return (byte & 0xC0) == 0x80; }

#endif
