/* Sets of bytes, as 256 bits, and sets of tokens, as a list of ids when they are few and as a bit mask when many. */
#ifndef LX_BITS_H
#define LX_BITS_H

#include "base/base.h"

static inline bool lx_has_bit(const uint32_t *bits, uint32_t index) { return bits[index / 32] >> index % 32 & 1; }
static inline void lx_set_bit(uint32_t *bits, uint32_t index) { bits[index / 32] |= (uint32_t)1 << index % 32; }
static inline void lx_clear_bit(uint32_t *bits, uint32_t index) { bits[index / 32] &= ~((uint32_t)1 << index % 32); }

static inline uint32_t lx_count_bits(uint32_t word) {
    word -= word >> 1 & 0x55555555;
    word = (word & 0x33333333) + (word >> 2 & 0x33333333);
    return ((word + (word >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}

/* `word` is not zero. */
static inline uint32_t lx_lowest_bit(uint32_t word) {
#ifdef __GNUC__
    return (uint32_t)__builtin_ctz(word);
#else
    return lx_count_bits(~word & (word - 1));
#endif
}

typedef struct {
    uint32_t bits[8];
} lx_byte_set;

static inline bool lx_byte_sets_meet(const lx_byte_set *a, const lx_byte_set *b) {
    uint32_t common = 0;
    for (int word = 0; word < 8; word++) common |= a->bits[word] & b->bits[word];
    return common != 0;
}

/* `count` tokens, as a mask if `bits` is set and else as a list. Someone else owns either. */
typedef struct {
    const uint32_t *ids;
    const uint32_t *bits;
    uint32_t count;
} lx_tokens;

/* mask |= bits, with vector instructions where the processor has them. */
void lx_merge_bits(uint32_t *mask, const uint32_t *bits, size_t words);

static inline void lx_set_bits(uint32_t *mask, const uint32_t *ids, size_t count) {
    for (size_t at = 0; at < count; at++) lx_set_bit(mask, ids[at]);
}

static inline void lx_add_tokens(uint32_t *mask, size_t words, lx_tokens tokens) {
    if (tokens.bits) lx_merge_bits(mask, tokens.bits, words);
    else lx_set_bits(mask, tokens.ids, tokens.count);
}

static inline bool lx_has_token(lx_tokens tokens, uint32_t token) {
    if (tokens.bits) return lx_has_bit(tokens.bits, token);
    for (uint32_t at = 0; at < tokens.count; at++)
        if (tokens.ids[at] == token) return true;
    return false;
}

#endif
