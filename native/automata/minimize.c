/* Hopcroft's partition refinement, on arcs that are ranges.
 *
 * States start in two blocks, accepting or not. Each block in turn is a splitter: two states stay together only if the
 * same symbols lead them into it. A set of symbols is known by the points where it starts and ends, so refining by each
 * such point does the work without visiting single symbols. When a block splits, only the smaller half becomes a new
 * splitter, which bounds the visits to an arc by the logarithm of the number of states. */
#include "automata/dfa.h"

typedef struct {
    uint32_t source, start, end;
} incoming_arc;

typedef struct {
    uint32_t first, end; /* in `members` */
    uint32_t marked;     /* the marked members stand first */
} block;

typedef struct {
    lx_job *job;
    const lx_dfa *dfa;
    incoming_arc *incoming;
    uint32_t *first_incoming; /* by target, and one past the last */
    uint32_t *members;
    uint32_t *index_of; /* in `members`, by state */
    uint32_t *block_of; /* LX_NONE for a state that cannot accept */
    LX_VECTOR(block) blocks;
    lx_words touched;
} partition;

static void reverse_arcs(partition *p) {
    const lx_dfa *dfa = p->dfa;
    uint32_t *first = p->first_incoming = LX_ZEROED(&p->job->arena, uint32_t, dfa->states.size + 1);
    p->incoming = LX_NEW(&p->job->arena, incoming_arc, dfa->arcs.size);
    for (size_t at = 0; at < dfa->arcs.size; at++) first[dfa->arcs.at[at].target]++;
    for (size_t state = 0; state < dfa->states.size; state++) first[state + 1] += first[state];
    for (uint32_t state = (uint32_t)dfa->states.size; state--;)
        for (uint32_t at = dfa->states.at[state].end_arc; at-- > dfa->states.at[state].first_arc;) {
            lx_arc arc = dfa->arcs.at[at];
            p->incoming[--first[arc.target]] = (incoming_arc){state, arc.start, arc.end};
        }
}

static void add_to_block(partition *p, uint32_t state, uint32_t in_block) {
    uint32_t index = p->blocks.at[in_block].end++;
    p->members[index] = state;
    p->index_of[state] = index;
    p->block_of[state] = in_block;
}

/* Block 0 is the accepting states, and block 1 the others that can reach them. */
static void make_first_blocks(partition *p) {
    uint32_t count = (uint32_t)p->dfa->states.size;
    p->members = LX_NEW(&p->job->arena, uint32_t, count);
    p->index_of = LX_NEW(&p->job->arena, uint32_t, count);
    p->block_of = memset(LX_NEW(&p->job->arena, uint32_t, count), 0xFF, count * sizeof(uint32_t));
    LX_ADD(p->job, p->blocks, (block){0, 0, 0});
    for (uint32_t state = 0; state < count; state++)
        if (p->dfa->states.at[state].accepting) add_to_block(p, state, 0);
    uint32_t accepting = p->blocks.at[0].end;
    LX_ADD(p->job, p->blocks, (block){accepting, accepting, 0});
    for (uint32_t index = 0; index < p->blocks.at[1].end; index++) {
        uint32_t state = p->members[index];
        for (uint32_t at = p->first_incoming[state]; at < p->first_incoming[state + 1]; at++)
            if (p->block_of[p->incoming[at].source] == LX_NONE) add_to_block(p, p->incoming[at].source, 1);
    }
}

static void mark(partition *p, uint32_t state) {
    block *home = &p->blocks.at[p->block_of[state]];
    if (!home->marked) LX_ADD(p->job, p->touched, p->block_of[state]);
    uint32_t index = home->first + home->marked++, displaced = p->members[index];
    p->members[p->index_of[displaced] = p->index_of[state]] = displaced;
    p->members[p->index_of[state] = index] = state;
}

static void split_marked(partition *p) {
    while (p->touched.size) {
        block *home = &p->blocks.at[p->touched.at[--p->touched.size]];
        uint32_t middle = home->first + home->marked;
        home->marked = 0;
        if (middle == home->end) continue;
        block smaller = *home;
        if (middle - home->first <= home->end - middle) smaller.end = home->first = middle;
        else smaller.first = home->end = middle;
        for (uint32_t at = smaller.first; at < smaller.end; at++)
            p->block_of[p->members[at]] = (uint32_t)p->blocks.size;
        LX_ADD(p->job, p->blocks, smaller);
    }
}

static void refine(partition *p) {
    lx_keys points = {0};
    for (size_t splitter = 0; splitter < p->blocks.size; splitter++) {
        points.size = 0;
        for (uint32_t index = p->blocks.at[splitter].first; index < p->blocks.at[splitter].end; index++) {
            uint32_t state = p->members[index];
            for (uint32_t at = p->first_incoming[state]; at < p->first_incoming[state + 1]; at++) {
                incoming_arc arc = p->incoming[at];
                const block *home = &p->blocks.at[p->block_of[arc.source]];
                if (home->end - home->first == 1) continue;
                LX_ADD(p->job, points, lx_pack(arc.start, arc.source));
                LX_ADD(p->job, points, lx_pack(arc.end, arc.source));
            }
        }
        lx_sort_keys(p->job, &points, 0);
        for (size_t at = 0; at < points.size; at++) {
            uint64_t point = points.at[at];
            /* One arc ends where the next starts: the set of symbols goes on. */
            if (at + 1 < points.size && points.at[at + 1] == point) at++;
            else mark(p, lx_low(point));
            if (at + 1 == points.size || lx_high(points.at[at + 1]) != lx_high(point)) split_marked(p);
        }
    }
}

/* One state for each block that the start reaches, breadth first. */
static lx_dfa quotient(partition *p) {
    lx_dfa result = {0};
    if (p->block_of[0] == LX_NONE) {
        lx_dfa_add_state(p->job, &result, false);
        return result;
    }
    uint32_t *queue = LX_NEW(&p->job->arena, uint32_t, p->blocks.size), count = 1;
    uint32_t *number = memset(LX_NEW(&p->job->arena, uint32_t, p->blocks.size), 0xFF, p->blocks.size * sizeof *number);
    queue[0] = number[p->block_of[0]] = 0;
    for (uint32_t next = 0; next < count; next++) {
        lx_dfa_state state = p->dfa->states.at[queue[next]];
        lx_dfa_add_state(p->job, &result, state.accepting);
        for (uint32_t at = state.first_arc; at < state.end_arc; at++) {
            lx_arc arc = p->dfa->arcs.at[at];
            uint32_t target = p->block_of[arc.target];
            if (target == LX_NONE) continue;
            if (number[target] == LX_NONE) queue[number[target] = count++] = arc.target;
            lx_dfa_add_arc(p->job, &result, (lx_arc){arc.start, arc.end, number[target]});
        }
    }
    return result;
}

lx_dfa lx_dfa_minimize(lx_job *job, const lx_dfa *dfa) {
    partition p = {.job = job, .dfa = dfa};
    reverse_arcs(&p);
    make_first_blocks(&p);
    refine(&p);
    return quotient(&p);
}
