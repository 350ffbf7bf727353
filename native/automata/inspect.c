/* Questions about one automaton: does it accept a text, and how short and how long can its texts be? Both take time
 * in proportion to their input, so they need no limits. */
#include "dfa.h"

typedef struct {
    const char *automaton, *text;
    size_t size, text_size;
    bool *accepts;
    lx_extent *extent;
} request;

static uint32_t target_of(const lx_dfa *dfa, uint32_t state, uint32_t code_point) {
    if (code_point > 0x10FFFF || code_point - LX_FIRST_SURROGATE < LX_SURROGATE_COUNT) return LX_NONE;
    uint32_t letter = lx_letters_below(code_point);
    for (uint32_t low = dfa->states.at[state].first_arc, high = dfa->states.at[state].end_arc; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        lx_arc arc = dfa->arcs.at[middle];
        if (letter < arc.start)
            high = middle;
        else if (letter >= arc.end)
            low = middle + 1;
        else
            return arc.target;
    }
    return LX_NONE;
}

static void run_text(void *argument) {
    lx_job *job = argument;
    const request *asked = job->request;
    lx_dfa dfa = lx_dfa_read(job, asked->automaton, asked->size);
    const uint32_t *text = lx_job_words(job, asked->text, asked->text_size);
    uint32_t state = 0;
    for (size_t at = 0; at < asked->text_size / sizeof *text && state != LX_NONE; at++)
        state = target_of(&dfa, state, text[at]);
    *asked->accepts = state != LX_NONE && dfa.states.at[state].accepting;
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
    return lx_job_run(run_text, &asked, LX_NONE, UINT64_MAX);
}

lx_outcome lx_automaton_measure(const char *automaton, size_t size, lx_extent *extent) {
    request asked = {.automaton = automaton, .size = size, .extent = extent};
    return lx_job_run(measure, &asked, LX_NONE, UINT64_MAX);
}
