/* A checked expression, with its characters replaced by classes. A job owns all of its memory. See expression.c. */
#ifndef LX_EXPRESSION_H
#define LX_EXPRESSION_H

#include "automata/dfa.h"

typedef struct {
    lx_expression_kind kind;
    uint32_t size;
    uint32_t *words;   /* a text's are classes, or LX_NONE for a surrogate */
    uint64_t *classes; /* of a set, a bit each */
    bool is_any;       /* a set of every letter */
    /* Of the repeats of this term, the longest that may be empty and the longest with one count. 0 if there is none. */
    uint32_t longest_repeats[2];
} lx_term;

typedef struct {
    LX_VECTOR(lx_term) terms;
    lx_alphabet alphabet;
    size_t class_words; /* the size of a set of classes */
} lx_expression;

lx_expression lx_expression_read(lx_job *job, const char *bytes, size_t size);

/* Where the body of a bounded repeat notes the longest repeat that ends as this one does. NULL for any other term. */
static inline uint32_t *lx_longest_repeat(const lx_expression *expression, const lx_term *term) {
    if (term->kind != LX_EXPRESSION_REPEAT || term->words[2] == LX_NONE) return NULL;
    if (term->words[1] && term->words[1] != term->words[2]) return NULL;
    return &expression->terms.at[term->words[0]].longest_repeats[term->words[1] != 0];
}

static inline bool lx_has_class(const uint64_t *classes, uint32_t symbol) {
    return classes[symbol / 64] >> symbol % 64 & 1;
}

static inline void lx_add_class(uint64_t *classes, uint32_t symbol) {
    classes[symbol / 64] |= (uint64_t)1 << symbol % 64;
}

#endif
