/* Building automata, and converting them from and to the words of automata.h. Reading checks every word, so the
 * algorithms can trust what they are given. */
#include "automata/dfa.h"

void lx_dfa_add_state(lx_job *job, lx_dfa *dfa, bool accepting) {
    uint32_t arcs = (uint32_t)dfa->arcs.size;
    LX_ADD(job, dfa->states, (lx_dfa_state){arcs, arcs, accepting});
}

void lx_dfa_add_arc(lx_job *job, lx_dfa *dfa, lx_arc arc) {
    lx_dfa_state *state = &dfa->states.at[dfa->states.size - 1];
    if (state->end_arc > state->first_arc) {
        lx_arc *last = &dfa->arcs.at[state->end_arc - 1];
        if (last->end == arc.start && last->target == arc.target) {
            last->end = arc.end;
            return;
        }
    }
    LX_ADD(job, dfa->arcs, arc);
    state->end_arc++;
}

uint32_t lx_dfa_state_for(lx_job *job, lx_words *queue, lx_list *key) {
    if (key->state == LX_NONE) {
        lx_require(queue->size < job->max_states, LX_LIMIT);
        key->state = (uint32_t)queue->size;
        LX_ADD(job, *queue, key->id);
    }
    return key->state;
}

lx_dfa lx_dfa_read(lx_job *job, const char *bytes, size_t size) {
    const uint32_t *word = lx_job_words(job, bytes, size), *end = word + size / sizeof *word;
    lx_require(word < end && *word > 0, LX_BAD_PROGRAM);
    uint32_t state_count = *word++;
    lx_dfa dfa = {0};
    while (dfa.states.size < state_count) {
        lx_require(end - word >= 2 && word[1] <= (size_t)(end - word - 2) / 3, LX_BAD_PROGRAM);
        lx_dfa_add_state(job, &dfa, word[0]);
        uint32_t edges = word[1], unused_from = 0;
        for (word += 2; edges--; word += 3) {
            bool in_order = unused_from <= word[0] && word[0] <= word[1] && word[1] <= 0x10FFFF;
            lx_require(in_order && word[2] < state_count, LX_BAD_PROGRAM);
            unused_from = word[1] + 1;
            lx_arc arc = {lx_letters_below(word[0]), lx_letters_below(unused_from), word[2]};
            if (arc.start < arc.end) lx_dfa_add_arc(job, &dfa, arc);
        }
    }
    lx_require(word == end, LX_BAD_PROGRAM);
    return dfa;
}

static lx_dfa classes_to_letters(lx_job *job, const lx_dfa *dfa, const lx_alphabet *alphabet) {
    lx_dfa spelled = {0};
    lx_keys moves = {0};
    for (const lx_dfa_state *state = dfa->states.at; state < dfa->states.at + dfa->states.size; state++) {
        moves.size = 0;
        for (uint32_t index = state->first_arc; index < state->end_arc; index++) {
            lx_arc arc = dfa->arcs.at[index];
            for (uint32_t symbol = arc.start; symbol < arc.end; symbol++)
                for (uint32_t at = alphabet->first_interval[symbol]; at != LX_NONE; at = alphabet->next_in_class[at])
                    LX_ADD(job, moves, lx_pack(at, arc.target));
        }
        lx_sort_keys(job, &moves, 0);
        lx_dfa_add_state(job, &spelled, state->accepting);
        for (size_t at = 0; at < moves.size; at++) {
            const uint64_t *cut = &alphabet->cuts.at[lx_high(moves.at[at])];
            lx_dfa_add_arc(job, &spelled, (lx_arc){lx_low(cut[0]), lx_low(cut[1]), lx_low(moves.at[at])});
        }
    }
    return spelled;
}

static uint32_t code_point_of(uint32_t letter) {
    return letter < LX_FIRST_SURROGATE ? letter : letter + LX_SURROGATE_COUNT;
}

lx_automaton lx_dfa_write(lx_job *job, const lx_dfa *dfa, const lx_alphabet *alphabet) {
    lx_dfa spelled = alphabet ? classes_to_letters(job, dfa, alphabet) : *dfa;
    size_t size = 1 + 2 * spelled.states.size + 3 * spelled.arcs.size;
    uint32_t *words = lx_resize(NULL, size, sizeof *words), *out = words;
    *out++ = (uint32_t)spelled.states.size;
    for (const lx_dfa_state *state = spelled.states.at; state < spelled.states.at + spelled.states.size; state++) {
        *out++ = state->accepting;
        *out++ = state->end_arc - state->first_arc;
        for (uint32_t index = state->first_arc; index < state->end_arc; index++) {
            lx_arc arc = spelled.arcs.at[index];
            *out++ = code_point_of(arc.start);
            *out++ = code_point_of(arc.end - 1);
            *out++ = arc.target;
        }
    }
    return (lx_automaton){.words = words, .size = size};
}

void lx_automaton_free(lx_automaton *automaton) {
    free(automaton->words);
    *automaton = (lx_automaton){0};
}
