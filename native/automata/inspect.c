/* Questions about one automaton: does it accept a text, and how short and how long can its texts be? Both take time
 * in proportion to their input, so they need no limits. */
#include "automata/dfa.h"

typedef struct {
    const char *automaton, *text;
    size_t size, text_size;
    bool *accepts;
    lx_extent *extent;
} request;

static uint32_t word_at(const request *asked, size_t index) {
    uint32_t word;
    lx_require(index < asked->size / sizeof word, LX_BAD_PROGRAM);
    memcpy(&word, asked->automaton + index * sizeof word, sizeof word);
    return word;
}

/* `state` is the index of a state's first word. */
static uint32_t target_of(const request *asked, size_t state, uint32_t code_point) {
    if (code_point - LX_FIRST_SURROGATE < LX_SURROGATE_COUNT) return LX_NONE;
    for (size_t low = 0, high = word_at(asked, state + 1); low < high;) {
        size_t middle = low + (high - low) / 2, edge = state + 2 + 3 * middle;
        if (code_point < word_at(asked, edge)) high = middle;
        else if (code_point > word_at(asked, edge + 1)) low = middle + 1;
        else return word_at(asked, edge + 2);
    }
    return LX_NONE;
}

/* Reads the words in place, and no further than the text leads: most texts fail within the first few states. */
static void run_text(void *argument) {
    lx_job *job = argument;
    const request *asked = job->request;
    lx_keys starts = {0};
    LX_ADD(job, starts, 1);
    uint32_t state = 0, code_point;
    *asked->accepts = false;
    for (size_t at = 0; at + sizeof code_point <= asked->text_size; at += sizeof code_point) {
        memcpy(&code_point, asked->text + at, sizeof code_point);
        state = target_of(asked, starts.at[state], code_point);
        if (state == LX_NONE) return;
        while (starts.size <= state) {
            uint64_t last = starts.at[starts.size - 1];
            LX_ADD(job, starts, last + 2 + 3 * (uint64_t)word_at(asked, last + 1));
        }
    }
    *asked->accepts = word_at(asked, starts.at[state]);
}

/* States are numbered breadth first, so the first that accepts is a nearest one. */
static int64_t shortest_length(lx_job *job, const lx_dfa *dfa) {
    uint32_t *depth = LX_ZEROED(&job->arena, uint32_t, dfa->states.size);
    for (size_t state = 0; state < dfa->states.size; state++) {
        if (dfa->states.at[state].accepting) return depth[state];
        for (uint32_t at = dfa->states.at[state].first_arc; at < dfa->states.at[state].end_arc; at++) {
            uint32_t target = dfa->arcs.at[at].target;
            if (target && !depth[target]) depth[target] = depth[state] + 1;
        }
    }
    return -1;
}

/* Removes, layer by layer, the states that no arc enters. Whatever is left lies on or after a cycle. */
static int64_t longest_length(lx_job *job, const lx_dfa *dfa) {
    uint32_t *entering = LX_ZEROED(&job->arena, uint32_t, dfa->states.size);
    uint32_t *order = LX_ZEROED(&job->arena, uint32_t, dfa->states.size);
    for (size_t at = 0; at < dfa->arcs.size; at++) entering[dfa->arcs.at[at].target]++;
    size_t count = !entering[0];
    int64_t length = -1;
    for (size_t next = 0; next < count; length++)
        for (size_t layer_end = count; next < layer_end; next++) {
            lx_dfa_state state = dfa->states.at[order[next]];
            for (uint32_t at = state.first_arc; at < state.end_arc; at++)
                if (!--entering[dfa->arcs.at[at].target]) order[count++] = dfa->arcs.at[at].target;
        }
    return count == dfa->states.size ? length : -1;
}

static void measure(void *argument) {
    lx_job *job = argument;
    const request *asked = job->request;
    lx_dfa dfa = lx_dfa_read(job, asked->automaton, asked->size);
    *asked->extent = (lx_extent){shortest_length(job, &dfa), longest_length(job, &dfa), true};
    for (size_t state = 0; state < dfa.states.size; state++)
        if (dfa.states.at[state].first_arc == dfa.states.at[state].end_arc) asked->extent->always_extends = false;
}

lx_outcome lx_automaton_accepts(const char *automaton, size_t size, const char *text, size_t text_size, bool *accepts) {
    request asked = {.automaton = automaton, .size = size, .text = text, .text_size = text_size, .accepts = accepts};
    return lx_job_run(run_text, &asked, LX_NONE, UINT64_MAX, NULL);
}

lx_outcome lx_automaton_measure(const char *automaton, size_t size, lx_extent *extent) {
    request asked = {.automaton = automaton, .size = size, .extent = extent};
    return lx_job_run(measure, &asked, LX_NONE, UINT64_MAX, NULL);
}
