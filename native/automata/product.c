/* Intersection, union and difference. A state of the result is a pair of states, either of which may be missing, and
 * its arcs come from one sweep along the sorted arcs of both. Only pairs that the start reaches are made. */
#include "automata/dfa.h"

typedef struct {
    lx_operation operation;
    const char *operands[2];
    size_t sizes[2];
    lx_automaton *result;
} request;

typedef struct {
    const lx_dfa *dfa;
    lx_dfa_state rest; /* `first_arc` advances with the sweep */
} cursor;

static bool holds(lx_operation operation, bool left, bool right) {
    return operation == LX_UNION ? left || right : left && right == (operation == LX_INTERSECTION);
}

static cursor cursor_at(const lx_dfa *dfa, uint32_t state) {
    return (cursor){dfa, state == LX_NONE ? (lx_dfa_state){0, 0, false} : dfa->states.at[state]};
}

/* Returns where `letter` leads, or LX_NONE, and lowers *end to the next letter for which that may change. */
static uint32_t follow(cursor *c, uint32_t letter, uint32_t *end) {
    while (c->rest.first_arc < c->rest.end_arc && c->dfa->arcs.at[c->rest.first_arc].end <= letter) c->rest.first_arc++;
    if (c->rest.first_arc == c->rest.end_arc) return LX_NONE;
    lx_arc arc = c->dfa->arcs.at[c->rest.first_arc];
    bool inside = arc.start <= letter;
    *end = LX_MIN(*end, inside ? arc.end : arc.start);
    return inside ? arc.target : LX_NONE;
}

static void combine(void *argument) {
    lx_job *job = argument;
    const request *asked = job->request;
    lx_dfa left = lx_dfa_read(job, asked->operands[0], asked->sizes[0]);
    lx_dfa right = lx_dfa_read(job, asked->operands[1], asked->sizes[1]);
    lx_dfa product = {0};
    lx_words queue = {0};
    lx_keys key = {0};
    LX_ADD(job, key, lx_pack(0, 0));
    lx_dfa_state_for(job, &queue, lx_intern_keys(job, &key, 0));
    for (size_t next = 0; next < queue.size; next++) {
        uint64_t pair = job->lists.at[queue.at[next]]->items[0];
        cursor a = cursor_at(&left, lx_high(pair)), b = cursor_at(&right, lx_low(pair));
        lx_dfa_add_state(job, &product, holds(asked->operation, a.rest.accepting, b.rest.accepting));
        for (uint32_t start = 0, end; start < LX_LETTER_COUNT; start = end) {
            lx_spend(&job->work, 1);
            end = LX_LETTER_COUNT;
            uint32_t in_left = follow(&a, start, &end), in_right = follow(&b, start, &end);
            bool right_may_hold = in_right != LX_NONE && asked->operation != LX_DIFFERENCE;
            if (!holds(asked->operation, in_left != LX_NONE, right_may_hold)) continue;
            LX_ADD(job, key, lx_pack(in_left, in_right));
            uint32_t target = lx_dfa_state_for(job, &queue, lx_intern_keys(job, &key, 0));
            lx_dfa_add_arc(job, &product, (lx_arc){start, end, target});
        }
    }
    lx_dfa minimal = lx_dfa_minimize(job, &product);
    *asked->result = lx_dfa_write(job, &minimal, NULL);
}

lx_outcome lx_automaton_combine(lx_operation operation, const char *left, size_t left_size, const char *right,
                                size_t right_size, uint32_t max_states, uint64_t max_work, lx_automaton *result) {
    request asked = {operation, {left, right}, {left_size, right_size}, result};
    return lx_job_run(combine, &asked, max_states, max_work, &result->work);
}
