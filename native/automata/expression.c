/* Reads an expression, and finds the classes of letters that it cannot tell apart.
 *
 * The ends of all ranges cut the letters into intervals. These start as one class, and each set splits every class
 * into its inside and its outside. A Unicode class of 700 ranges is then one symbol, or a few, while determinising. */
#include "automata/expression.h"

static void check_term(const lx_term *term, size_t term_count) {
    const uint32_t *words = term->words;
    uint32_t children = 0;
    switch (term->kind) {
    case LX_EXPRESSION_SET:
        lx_require(term->size % 2 == 0, LX_BAD_PROGRAM);
        for (uint32_t at = 1; at < term->size; at++) lx_require(words[at - 1] <= words[at], LX_BAD_PROGRAM);
        lx_require(!term->size || words[term->size - 1] <= 0x10FFFF, LX_BAD_PROGRAM);
        break;
    case LX_EXPRESSION_TEXT:
        for (uint32_t at = 0; at < term->size; at++) lx_require(words[at] <= 0x10FFFF, LX_BAD_PROGRAM);
        break;
    case LX_EXPRESSION_SEQUENCE:
    case LX_EXPRESSION_ALTERNATION: children = term->size; break;
    case LX_EXPRESSION_REPEAT:
    case LX_EXPRESSION_AHEAD:
    case LX_EXPRESSION_BEHIND:
        lx_require(term->size == (term->kind == LX_EXPRESSION_REPEAT ? 3 : 2), LX_BAD_PROGRAM);
        children = 1;
        break;
    }
    for (uint32_t at = 0; at < children; at++) lx_require(words[at] < term_count, LX_BAD_PROGRAM);
}

static void cut_letters(lx_job *job, lx_expression *e) {
    lx_keys *cuts = &e->alphabet.cuts;
    bool is_cut[128] = {0}; /* keeps repeated ASCII cuts out of the sort */
    LX_ADD(job, *cuts, 0);
    LX_ADD(job, *cuts, LX_LETTER_COUNT);
    for (const lx_term *term = e->terms.at; term < e->terms.at + e->terms.size; term++) {
        if (term->kind > LX_EXPRESSION_SET) continue;
        uint32_t to_last = term->kind == LX_EXPRESSION_SET;
        for (uint32_t at = 0; at < term->size; at += 1 + to_last) {
            uint32_t ends[2] = {term->words[at], term->words[at + to_last] + 1};
            for (int side = 0; side < 2; side++) {
                if (ends[side] >= 128 || !is_cut[ends[side]]) LX_ADD(job, *cuts, lx_letters_below(ends[side]));
                if (ends[side] < 128) is_cut[ends[side]] = true;
            }
        }
    }
    lx_sort_unique_keys(job, cuts, 0);
}

static uint32_t interval_at(const lx_alphabet *alphabet, uint32_t code_point) {
    uint32_t letter = lx_letters_below(code_point), low = 0;
    for (uint32_t high = (uint32_t)alphabet->cuts.size - 1; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (alphabet->cuts.at[middle] < letter) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Replaces each character by its interval, and each range by its first interval and the one past its last. */
static void name_intervals(lx_job *job, const lx_alphabet *alphabet, lx_term *term) {
    lx_spend(&job->work, 4 * (uint64_t)term->size);
    for (uint32_t at = 0; at < term->size; at++) {
        uint32_t word = term->words[at];
        if (term->kind == LX_EXPRESSION_SET) term->words[at] = interval_at(alphabet, word + at % 2);
        else term->words[at] = word - LX_FIRST_SURROGATE < LX_SURROGATE_COUNT ? LX_NONE : interval_at(alphabet, word);
    }
}

/* Gives intervals the same label exactly if they are in the same class, and returns the number of labels used. */
static uint32_t label_intervals(lx_job *job, lx_expression *e, uint32_t *labels) {
    /* By label: the last term that split it, plus one, and the label of the part inside that term. */
    lx_keys splits = {0};
    uint32_t interval_count = (uint32_t)e->alphabet.cuts.size - 1;
    /* The first labels are kept for the intervals that texts name, which are classes by themselves. */
    for (uint32_t at = 0; at <= interval_count; at++) LX_ADD(job, splits, 0);
    for (uint32_t at = 0; at < interval_count; at++) labels[at] = interval_count;
    for (uint32_t index = 0; index < e->terms.size; index++) {
        lx_term *term = &e->terms.at[index];
        if (term->kind > LX_EXPRESSION_SET) continue;
        name_intervals(job, &e->alphabet, term);
        for (uint32_t at = 0; term->kind == LX_EXPRESSION_TEXT && at < term->size; at++)
            if (term->words[at] != LX_NONE) labels[term->words[at]] = term->words[at];
        for (uint32_t at = 0; term->kind == LX_EXPRESSION_SET && at < term->size; at += 2) {
            lx_spend(&job->work, 2 * (uint64_t)(term->words[at + 1] - LX_MIN(term->words[at], term->words[at + 1])));
            for (uint32_t interval = term->words[at]; interval < term->words[at + 1]; interval++) {
                uint32_t label = labels[interval];
                if (label < interval_count) continue;
                if (lx_high(splits.at[label]) != index + 1) {
                    splits.at[label] = lx_pack(index + 1, (uint32_t)splits.size);
                    LX_ADD(job, splits, 0);
                }
                labels[interval] = lx_low(splits.at[label]);
            }
        }
    }
    return (uint32_t)splits.size;
}

static void find_classes(lx_job *job, lx_expression *e) {
    lx_alphabet *alphabet = &e->alphabet;
    uint32_t count = (uint32_t)alphabet->cuts.size - 1;
    uint32_t *classes = alphabet->class_of_interval = LX_NEW(&job->arena, uint32_t, count);
    uint32_t label_count = label_intervals(job, e, classes);
    uint32_t *ordinal = LX_ZEROED(&job->arena, uint32_t, label_count);
    for (uint32_t at = 0; at < count; at++) {
        if (!ordinal[classes[at]]) ordinal[classes[at]] = ++alphabet->class_count;
        classes[at] = ordinal[classes[at]] - 1;
    }
    alphabet->next_in_class = LX_NEW(&job->arena, uint32_t, count);
    alphabet->first_interval = memset(LX_NEW(&job->arena, uint32_t, count), 0xFF, count * sizeof(uint32_t));
    for (uint32_t at = count; at--;) {
        alphabet->next_in_class[at] = alphabet->first_interval[classes[at]];
        alphabet->first_interval[classes[at]] = at;
    }
    e->class_words = (alphabet->class_count + 63) / 64;
}

static void name_classes(lx_job *job, const lx_expression *e, lx_term *term) {
    const uint32_t *class_of = e->alphabet.class_of_interval;
    for (uint32_t at = 0; term->kind == LX_EXPRESSION_TEXT && at < term->size; at++)
        if (term->words[at] != LX_NONE) term->words[at] = class_of[term->words[at]];
    if (term->kind != LX_EXPRESSION_SET) return;
    lx_spend(&job->work, 2 * e->class_words);
    term->classes = LX_ZEROED(&job->arena, uint64_t, e->class_words);
    uint32_t class_count = 0;
    for (uint32_t at = 0; at < term->size; at += 2)
        for (uint32_t interval = term->words[at]; interval < term->words[at + 1]; interval++) {
            class_count += !lx_has_class(term->classes, class_of[interval]);
            lx_add_class(term->classes, class_of[interval]);
        }
    term->is_any = class_count == e->alphabet.class_count;
}

lx_expression lx_expression_read(lx_job *job, const char *bytes, size_t size) {
    lx_expression e = {0};
    uint32_t *word = lx_job_words(job, bytes, size), *end = word + size / sizeof *word;
    do {
        lx_require(end - word >= 2 && word[1] <= (size_t)(end - word - 2), LX_BAD_PROGRAM);
        lx_require(word[0] <= LX_EXPRESSION_BEHIND, LX_BAD_PROGRAM);
        LX_ADD(job, e.terms, (lx_term){.kind = (lx_expression_kind)word[0], .size = word[1], .words = word + 2});
        word += 2 + word[1];
    } while (word < end);
    for (size_t at = 0; at < e.terms.size; at++) check_term(&e.terms.at[at], e.terms.size);
    for (uint32_t at = 1; at < e.terms.size; at++) {
        uint32_t *longest = lx_longest_repeat(&e, &e.terms.at[at]);
        if (longest && (!*longest || e.terms.at[*longest].words[2] < e.terms.at[at].words[2])) *longest = at;
    }
    cut_letters(job, &e);
    find_classes(job, &e);
    for (size_t at = 0; at < e.terms.size; at++) name_classes(job, &e, &e.terms.at[at]);
    return e;
}
