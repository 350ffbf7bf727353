/* Builds the NFA of an expression lazily. A state is a term, the progress made in it, and the state after the term.
 * States are interned when a walk reaches them, so a counted repeat is unrolled no further than texts can go.
 *
 * States that differ only in how many optional rounds of their repeats they have used are one family. The one that has
 * used fewer subsumes the other, which a set of states can then drop. That keeps `(\w{1,20} ?){1,50}` from blowing
 * up. */
#include "automata/nfa.h"

enum { STATE_WORK = 40 };

static bool same_state(const void *record, const void *key) {
    const lx_nfa_state *a = record, *b = key;
    return a->term == b->term && a->progress == b->progress && a->then == b->then;
}

static bool has_optional_copies(const lx_term *term, uint32_t progress) {
    return term->kind == LX_EXPRESSION_REPEAT && progress >= term->words[1] && term->words[2] != LX_NONE &&
           term->words[2] > LX_MAX(term->words[1], 1);
}

static uint32_t family_of(const lx_nfa *nfa, const lx_term *term, const lx_nfa_state *state) {
    uint32_t outer = nfa->all.at[state->then]->family;
    bool counts = has_optional_copies(term, state->progress);
    if (!counts && !outer) return 0;
    uint64_t here = lx_pack(state->term, counts ? LX_NONE : state->progress);
    return lx_high(lx_mix(lx_mix(0, here), outer ? outer : state->then)) | 1;
}

static uint32_t state_at(lx_nfa *nfa, uint32_t index, uint32_t progress, uint32_t then) {
    lx_job *job = nfa->job;
    const lx_term *terms = nfa->expression->terms.at, *term = &terms[index];
    if ((term->kind == LX_EXPRESSION_TEXT || term->kind == LX_EXPRESSION_SEQUENCE) && progress == term->size)
        return then;
    if (term->kind == LX_EXPRESSION_REPEAT && term->words[2] == LX_NONE && progress >= term->words[1]) {
        if (terms[term->words[0]].is_any && then <= LX_NFA_ANYTHING) return LX_NFA_ANYTHING;
        progress = term->words[1];
    }
    lx_nfa_state wanted = {.term = index, .progress = progress, .then = then, .id = (uint32_t)nfa->all.size};
    uint64_t hash = lx_mix(lx_mix(0, lx_pack(index, progress)), then);
    lx_spend(&job->work, STATE_WORK);
    lx_nfa_state *state = lx_map_find(&job->nfa_map, hash, same_state, &wanted);
    if (state) return state->id;
    wanted.family = family_of(nfa, term, &wanted);
    state = LX_COPY(&job->arena, &wanted, 1);
    lx_map_add(&job->nfa_map, hash, state);
    LX_ADD(job, nfa->all, state);
    return state->id;
}

lx_nfa lx_nfa_new(lx_job *job, const lx_expression *expression) {
    lx_nfa nfa = {.job = job, .expression = expression};
    for (uint32_t id = LX_NFA_END; id <= LX_NFA_ANYTHING; id++) {
        lx_nfa_state state = {.term = LX_NONE, .id = id};
        LX_ADD(job, nfa.all, LX_COPY(&job->arena, &state, 1));
    }
    return nfa;
}

/* x{0,3} is entered as x{0,20} after 17 rounds. The two then share their states, as the digits of a numeric range do.
 */
uint32_t lx_nfa_enter(lx_nfa *nfa, uint32_t term, uint32_t then) {
    const lx_term *terms = nfa->expression->terms.at;
    const uint32_t *longest = term ? lx_longest_repeat(nfa->expression, &terms[term]) : NULL;
    if (!longest) return state_at(nfa, term, 0, then);
    return state_at(nfa, *longest, terms[*longest].words[2] - terms[term].words[2], then);
}

void lx_nfa_expand(lx_nfa *nfa, lx_nfa_state *state) {
    const lx_term *term = &nfa->expression->terms.at[state->term];
    const uint32_t *words = term->words;
    uint32_t progress = state->progress, then = state->then, count = 0;
    uint32_t *out = LX_NEW(&nfa->job->arena, uint32_t, term->kind == LX_EXPRESSION_ALTERNATION ? term->size : 2);
    switch (term->kind) {
    case LX_EXPRESSION_TEXT: out[count++] = state_at(nfa, state->term, progress + 1, then); break;
    case LX_EXPRESSION_SEQUENCE:
        out[count++] = lx_nfa_enter(nfa, words[progress], state_at(nfa, state->term, progress + 1, then));
        break;
    case LX_EXPRESSION_ALTERNATION:
        for (; count < term->size; count++) out[count] = lx_nfa_enter(nfa, words[count], then);
        break;
    case LX_EXPRESSION_REPEAT:
        if (progress >= words[1]) out[count++] = then;
        if (progress < words[2])
            out[count++] = lx_nfa_enter(nfa, words[0], state_at(nfa, state->term, progress + 1, then));
        break;
    default: out[count++] = then;
    }
    state->successors = out;
    state->successor_count = count;
}

bool lx_nfa_subsumes(lx_nfa *nfa, uint32_t state, uint32_t other) {
    while (state != other) {
        lx_spend(&nfa->job->work, 1);
        const lx_nfa_state *a = nfa->all.at[state], *b = nfa->all.at[other];
        if (a->term != b->term || a->term == LX_NONE || a->progress > b->progress) return false;
        if (a->progress < b->progress && !has_optional_copies(&nfa->expression->terms.at[a->term], a->progress))
            return false;
        state = a->then;
        other = b->then;
    }
    return true;
}
