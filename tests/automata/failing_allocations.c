/* Runs every function of the algebra on the expression in a file, failing each allocation in turn, and then with too
 * little work. Built with sanitizers, so that a leak on any of those paths ends it with an error. */
#include <assert.h>
#include <stdio.h>

#include "automata/automata.h"
#include "base/base.h"

static char expression[1 << 16];

static lx_outcome run_all(size_t size, uint64_t max_work) {
    lx_automaton made = {0}, joined = {0};
    lx_extent extent;
    bool accepts;
    lx_outcome outcome = lx_automaton_determinize(expression, size, 10000, max_work, &made);
    const char *words = (const char *)made.words;
    size_t bytes = made.size * sizeof *made.words;
    if (!outcome) outcome = lx_automaton_combine(LX_UNION, words, bytes, words, bytes, 10000, max_work, &joined);
    if (!outcome) outcome = lx_automaton_measure(words, bytes, &extent);
    if (!outcome) outcome = lx_automaton_accepts(words, bytes, "", 0, &accepts);
    if (!outcome) assert(joined.size == made.size && !memcmp(joined.words, words, bytes));
    lx_automaton_free(&made);
    lx_automaton_free(&joined);
    return outcome;
}

int main(int count, char **arguments) {
    FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    assert(file);
    size_t size = fread(expression, 1, sizeof expression, file);
    fclose(file);
    lx_outcome outcome;
    long failures = 0;
    for (; lx_allocations_until_failure = failures, (outcome = run_all(size, UINT64_MAX)); failures++)
        assert(outcome == LX_AUTOMATON_NO_MEMORY);
    lx_allocations_until_failure = -1;
    for (uint64_t work = 0; (outcome = run_all(size, work)); work += 1 + work / 8)
        assert(outcome == LX_AUTOMATON_LIMIT);
    printf("%ld\n", failures);
    return 0;
}
