/* The subset construction, extended to lookahead and lookbehind.
 *
 * A thread is an NFA state with a list of conditions that the rest of the text must also meet. A condition is itself a
 * set of threads, perhaps negated, which reads the same symbols as the thread that carries it until it is decided.
 * Passing a lookahead adds its body's threads as a condition. A lookbehind's body runs from the start of the text, as
 * part of every DFA state. Passing it adds the conditions of its finished threads, and usually there are none. Seeds
 * are threads whose epsilon closure has not been taken yet.
 *
 * Threads, conditions and DFA states are interned lists. The functions recurse once for each assertion inside another,
 * and MAX_NESTING bounds that. */
#include "automata/nfa.h"

enum { MAX_NESTING = 32 };
/* The first two lists. The empty one is also "no conditions". */
enum { NEVER, ALWAYS };

typedef struct {
    const char *expression;
    size_t size;
    lx_automaton *result;
} request;

typedef struct {
    uint32_t before;  /* a lookbehind's threads before the current symbol */
    uint32_t threads; /* those of the body after it, if `moment` is the current one */
    uint64_t moment;
} assertion;

typedef struct {
    lx_job *job;
    lx_expression expression;
    lx_nfa nfa;
    assertion *assertions; /* by term */
    lx_words lookbehinds;
    uint32_t symbol; /* the one being read, or LX_NONE at the start */
    uint64_t moment;
    uint32_t visit, nesting;
    /* Stacks, of which a nested call uses only what it adds. A thread is its conditions packed with its NFA state. */
    lx_keys seeds, threads, conditions, relatives;
    lx_words pending;
} builder;

static uint32_t close_seeds(builder *b, size_t from);
static uint32_t step(builder *b, uint32_t threads);

static const lx_list *list_of(const builder *b, uint32_t id) { return b->job->lists.at[id]; }

static uint32_t intern_set(builder *b, lx_keys *keys, size_t from) {
    lx_sort_unique_keys(b->job, keys, from);
    return lx_intern_keys(b->job, keys, from)->id;
}

static void descend(builder *b) { lx_require(++b->nesting <= MAX_NESTING, LX_LIMIT); }

/* Whether the text may end here. */
static bool accepts(builder *b, uint32_t id) {
    const lx_list *threads = list_of(b, id);
    bool met = false;
    descend(b);
    lx_spend(&b->job->work, threads->size);
    for (uint32_t at = 0; at < threads->size && !met; at++) {
        if (lx_low(threads->items[at]) > LX_NFA_ANYTHING) continue;
        const lx_list *conditions = list_of(b, lx_high(threads->items[at]));
        met = true;
        for (uint32_t index = 0; index < conditions->size && met; index++)
            met = accepts(b, lx_high(conditions->items[index])) != (bool)lx_low(conditions->items[index]);
    }
    b->nesting--;
    return met;
}

/* Pushes a condition unless it is decided. Returns false if it has failed. */
static bool push_condition(builder *b, uint32_t threads, bool negated) {
    if (threads <= ALWAYS) return (threads == ALWAYS) != negated;
    LX_ADD(b->job, b->conditions, lx_pack(threads, negated));
    return true;
}

static uint32_t body_threads(builder *b, uint32_t index) {
    assertion *known = &b->assertions[index];
    if (known->moment == b->moment) return known->threads;
    const lx_term *term = &b->expression.terms.at[index];
    descend(b);
    if (term->kind == LX_EXPRESSION_BEHIND && b->symbol != LX_NONE) {
        known->threads = step(b, known->before);
    } else {
        LX_ADD(b->job, b->seeds, lx_nfa_enter(&b->nfa, term->words[0], LX_NFA_END));
        known->threads = close_seeds(b, b->seeds.size - 1);
    }
    b->nesting--;
    known->moment = b->moment;
    return known->threads;
}

/* What the rest of the text must meet for a lookbehind's body to have matched up to here. */
static uint32_t finished(builder *b, uint32_t id) {
    const lx_list *threads = list_of(b, id);
    size_t from = b->threads.size;
    lx_spend(&b->job->work, threads->size);
    for (uint32_t at = 0; at < threads->size; at++)
        if (lx_low(threads->items[at]) <= LX_NFA_ANYTHING)
            LX_ADD(b->job, b->threads, lx_pack(lx_high(threads->items[at]), LX_NFA_ANYTHING));
    return intern_set(b, &b->threads, from);
}

/* A thread's conditions after it passes an assertion, or LX_NONE if it cannot. */
static uint32_t pass_assertion(builder *b, uint32_t index, uint32_t held) {
    const lx_term *term = &b->expression.terms.at[index];
    uint32_t threads = body_threads(b, index);
    if (term->kind == LX_EXPRESSION_BEHIND) threads = finished(b, threads);
    size_t from = b->conditions.size;
    if (!push_condition(b, threads, term->words[1])) return LX_NONE;
    const lx_list *others = list_of(b, held);
    for (uint32_t at = 0; at < others->size; at++) LX_ADD(b->job, b->conditions, others->items[at]);
    return intern_set(b, &b->conditions, from);
}

/* Drops each thread that is subsumed by another of the same family (see nfa.c) with the same conditions. */
static void drop_subsumed(builder *b, size_t from) {
    lx_keys *relatives = &b->relatives;
    uint64_t *threads = b->threads.at;
    relatives->size = 0;
    for (size_t at = from; at < b->threads.size; at++) {
        uint32_t family = b->nfa.all.at[lx_low(threads[at])]->family;
        if (family) LX_ADD(b->job, *relatives, lx_pack(family + 2 * lx_high(threads[at]), (uint32_t)at));
    }
    if (relatives->size < 2) return;
    lx_sort_keys(b->job, relatives, 0);
    for (size_t first = 0; first < relatives->size; first++) {
        uint64_t *a = &threads[lx_low(relatives->at[first])];
        for (size_t second = first + 1; second < relatives->size && *a != UINT64_MAX; second++) {
            if (lx_high(relatives->at[second]) != lx_high(relatives->at[first])) break;
            lx_spend(&b->job->work, 1);
            uint64_t *other = &threads[lx_low(relatives->at[second])];
            if (lx_high(*a) != lx_high(*other)) continue;
            if (lx_nfa_subsumes(&b->nfa, lx_low(*a), lx_low(*other))) *other = UINT64_MAX;
            else if (lx_nfa_subsumes(&b->nfa, lx_low(*other), lx_low(*a))) *a = UINT64_MAX;
        }
    }
    size_t kept = from;
    for (size_t at = from; at < b->threads.size; at++)
        if (threads[at] != UINT64_MAX) threads[kept++] = threads[at];
    b->threads.size = kept;
}

/* The epsilon closure of the pending states, which share `conditions`. A thread that gains a condition becomes a seed
 * instead. Returns true if every rest of the text matches. */
static bool walk(builder *b, size_t from, uint32_t conditions) {
    uint32_t visit = ++b->visit;
    bool always = false;
    while (b->pending.size > from) {
        lx_spend(&b->job->work, 2);
        lx_nfa_state *state = b->nfa.all.at[b->pending.at[--b->pending.size]];
        if (state->visit == visit) continue;
        state->visit = visit;
        always |= state->id == LX_NFA_ANYTHING && !conditions;
        if (state->term == LX_NONE || b->expression.terms.at[state->term].kind <= LX_EXPRESSION_SET) {
            LX_ADD(b->job, b->threads, lx_pack(conditions, state->id));
            continue;
        }
        if (!state->successors) lx_nfa_expand(&b->nfa, state);
        bool asserts = b->expression.terms.at[state->term].kind >= LX_EXPRESSION_AHEAD;
        uint32_t after = asserts ? pass_assertion(b, state->term, conditions) : conditions;
        if (after == conditions)
            for (uint32_t at = state->successor_count; at--;) LX_ADD(b->job, b->pending, state->successors[at]);
        else if (after != LX_NONE) LX_ADD(b->job, b->seeds, lx_pack(after, state->then));
    }
    return always;
}

/* Pops the seeds, and returns the set of threads that they reach without reading. */
static uint32_t close_seeds(builder *b, size_t from) {
    size_t first_thread = b->threads.size, first_pending = b->pending.size;
    bool always = false;
    while (b->seeds.size > from) {
        uint32_t conditions = lx_high(b->seeds.at[b->seeds.size - 1]);
        while (b->seeds.size > from && lx_high(b->seeds.at[b->seeds.size - 1]) == conditions)
            LX_ADD(b->job, b->pending, lx_low(b->seeds.at[--b->seeds.size]));
        always |= walk(b, first_pending, conditions);
    }
    if (always) {
        b->threads.size = first_thread;
        return ALWAYS;
    }
    drop_subsumed(b, first_thread);
    return intern_set(b, &b->threads, first_thread);
}

/* The conditions after the current symbol, or LX_NONE if one of them has failed. */
static uint32_t step_conditions(builder *b, uint32_t id) {
    const lx_list *conditions = list_of(b, id);
    size_t from = b->conditions.size;
    bool alive = true;
    descend(b);
    for (uint32_t at = 0; at < conditions->size && alive; at++)
        alive = push_condition(b, step(b, lx_high(conditions->items[at])), lx_low(conditions->items[at]));
    b->nesting--;
    if (alive) return intern_set(b, &b->conditions, from);
    b->conditions.size = from;
    return LX_NONE;
}

/* Pushes a seed for each thread that can read the current symbol. */
static void read_symbol(builder *b, uint32_t id) {
    const lx_list *threads = list_of(b, id);
    uint32_t before = 0, after = 0; /* threads with the same conditions are neighbours */
    lx_spend(&b->job->work, 1 + threads->size);
    for (uint32_t at = 0; at < threads->size; at++) {
        lx_nfa_state *state = b->nfa.all.at[lx_low(threads->items[at])];
        uint32_t next = state->id;
        if (next == LX_NFA_END) continue;
        if (next != LX_NFA_ANYTHING) {
            const lx_term *term = &b->expression.terms.at[state->term];
            if (term->classes ? !lx_has_class(term->classes, b->symbol) : term->words[state->progress] != b->symbol)
                continue;
            if (!state->successors) lx_nfa_expand(&b->nfa, state);
            next = state->successors[0];
        }
        if (lx_high(threads->items[at]) != before) after = step_conditions(b, before = lx_high(threads->items[at]));
        if (after != LX_NONE) LX_ADD(b->job, b->seeds, lx_pack(after, next));
    }
}

static uint32_t step(builder *b, uint32_t threads) {
    if (threads <= ALWAYS) return threads;
    size_t from = b->seeds.size;
    read_symbol(b, threads);
    return close_seeds(b, from);
}

/* Pops the seeds, and returns the key of their state: the seeds, then each lookbehind's threads. Seeds are far fewer
 * than the threads that they reach, so a state is closed once and not once for every arc that enters it. */
static lx_list *state_key(builder *b) {
    lx_sort_unique_keys(b->job, &b->seeds, 0);
    for (size_t at = 0; at < b->lookbehinds.size; at++) {
        uint32_t threads = body_threads(b, b->lookbehinds.at[at]);
        LX_ADD(b->job, b->seeds, threads);
    }
    return lx_intern_keys(b->job, &b->seeds, 0);
}

/* Makes `key` the current state, and returns its threads. */
static uint32_t enter_state(builder *b, const lx_list *key) {
    size_t seed_count = key->size - b->lookbehinds.size;
    b->moment++;
    for (size_t at = 0; at < b->lookbehinds.size; at++) {
        uint32_t threads = lx_low(key->items[seed_count + at]);
        b->assertions[b->lookbehinds.at[at]] = (assertion){threads, threads, b->moment};
    }
    for (size_t at = 0; at < seed_count; at++) LX_ADD(b->job, b->seeds, key->items[at]);
    return close_seeds(b, 0);
}

/* Marks the symbols that some thread can read, and as `changes` those that may lead elsewhere than the one before. */
static void find_readable(builder *b, uint32_t id, uint64_t *readable, uint64_t *changes) {
    const lx_list *threads = list_of(b, id);
    size_t words = b->expression.class_words;
    bool has_assertions = b->lookbehinds.size > 0;
    lx_spend(&b->job->work, words + threads->size);
    memset(readable, 0, words * sizeof *readable);
    memset(changes, 0, (words + 1) * sizeof *changes);
    for (uint32_t at = 0; at < threads->size; at++) {
        const lx_nfa_state *state = b->nfa.all.at[lx_low(threads->items[at])];
        has_assertions |= lx_high(threads->items[at]) != NEVER;
        if (state->id == LX_NFA_END) continue;
        const lx_term *term = state->id == LX_NFA_ANYTHING ? NULL : &b->expression.terms.at[state->term];
        if (!term || term->classes) {
            lx_spend(&b->job->work, words);
            for (uint64_t word = 0, carry = 0; word < words; word++) {
                uint64_t classes = term ? term->classes[word] : UINT64_MAX;
                readable[word] |= classes;
                changes[word] |= classes ^ (classes << 1 | carry);
                carry = classes >> 63;
            }
        } else if (term->words[state->progress] != LX_NONE) {
            lx_add_class(readable, term->words[state->progress]);
            lx_add_class(changes, term->words[state->progress]);
            lx_add_class(changes, term->words[state->progress] + 1);
        }
    }
    if (has_assertions) memset(changes, 0xFF, words * sizeof *changes);
}

static lx_dfa explore(builder *b) {
    lx_job *job = b->job;
    lx_dfa dfa = {0};
    lx_words queue = {0};
    uint64_t *readable = LX_NEW(&job->arena, uint64_t, b->expression.class_words);
    uint64_t *changes = LX_NEW(&job->arena, uint64_t, b->expression.class_words + 1);
    LX_ADD(job, b->seeds, lx_nfa_enter(&b->nfa, 0, LX_NFA_END));
    lx_dfa_state_for(job, &queue, state_key(b));
    for (size_t next = 0; next < queue.size; next++) {
        uint32_t threads = enter_state(b, list_of(b, queue.at[next])), target = LX_NONE;
        lx_dfa_add_state(job, &dfa, accepts(b, threads));
        find_readable(b, threads, readable, changes);
        for (uint32_t symbol = 0; symbol < b->expression.alphabet.class_count; symbol++) {
            if (!readable[symbol / 64]) symbol |= 63;
            if (!lx_has_class(readable, symbol)) continue;
            lx_spend(&job->work, 1);
            if (lx_has_class(changes, symbol)) {
                b->symbol = symbol;
                b->moment++;
                read_symbol(b, threads);
                target = b->seeds.size ? lx_dfa_state_for(job, &queue, state_key(b)) : LX_NONE;
            }
            if (target != LX_NONE) lx_dfa_add_arc(job, &dfa, (lx_arc){symbol, symbol + 1, target});
        }
    }
    return dfa;
}

static void determinize(void *argument) {
    lx_job *job = argument;
    const request *asked = job->request;
    builder b = {.job = job, .symbol = LX_NONE, .moment = 1};
    b.expression = lx_expression_read(job, asked->expression, asked->size);
    b.nfa = lx_nfa_new(job, &b.expression);
    b.assertions = LX_ZEROED(&job->arena, assertion, b.expression.terms.size);
    for (uint32_t at = 0; at < b.expression.terms.size; at++)
        if (b.expression.terms.at[at].kind == LX_EXPRESSION_BEHIND) LX_ADD(job, b.lookbehinds, at);
    lx_intern_keys(job, &b.threads, 0); /* NEVER */
    LX_ADD(job, b.threads, LX_NFA_ANYTHING);
    lx_intern_keys(job, &b.threads, 0); /* ALWAYS */
    lx_dfa dfa = explore(&b), minimal = lx_dfa_minimize(job, &dfa);
    *asked->result = lx_dfa_write(job, &minimal, &b.expression.alphabet);
}

lx_outcome lx_automaton_determinize(const char *expression, size_t size, uint32_t max_states, uint64_t max_work,
                                    lx_automaton *result) {
    request asked = {expression, size, result};
    return lx_job_run(determinize, &asked, max_states, max_work, &result->work);
}
