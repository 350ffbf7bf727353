/* Sorts the rules topologically, so that a rule is ranked after every rule that can call it before reading anything.
 * The closure predicts rules in this order, and so knows all of a rule's callers when it enters it. Left recursion has
 * no such order, and is refused. */
#include "grammar/list.h"

typedef struct {
    uint32_t callee, older;
} call_edge;

typedef struct {
    const lx_network *network;
    call_edge *calls;
    uint32_t call_count;
    uint32_t *newest_call; /* by rule: the head of its list in `calls`, or 0 */
    uint32_t *callers;     /* by rule: how many of its callers are not ranked yet */
    uint32_t *stack, depth;
    bool *is_seen, *is_rule;
} ranking;

static void visit_position(ranking *r, uint32_t position) {
    if (!r->is_seen[position]) r->is_seen[r->stack[r->depth++] = position] = true;
}

static void add_call(ranking *r, uint32_t rule, uint32_t callee) {
    r->calls[++r->call_count] = (call_edge){callee, r->newest_call[rule]};
    r->newest_call[rule] = r->call_count;
    r->callers[callee]++;
}

static void find_opening_calls(ranking *r, uint32_t rule) {
    const lx_network *network = r->network;
    for (visit_position(r, rule); r->depth;) {
        const lx_position *position = &network->positions.at[r->stack[--r->depth]];
        if (position->kind == LX_FORK) {
            for (uint32_t at = 0; at < position->count; at++)
                visit_position(r, network->targets.at[position->target + at]);
        } else if (position->kind == LX_CALL || position->kind == LX_REPEAT) {
            add_call(r, rule, position->target);
            bool is_optional = position->kind == LX_REPEAT && !position->min;
            if (is_optional || !network->positions.at[position->target].distance) visit_position(r, position->next);
        } else if (position->kind == LX_LIST) {
            const lx_list *list = position->list;
            for (uint32_t at = 0; at < list->part_count + list->has_rest; at++)
                if (!list->elements[at].head.size) add_call(r, rule, list->elements[at].tail);
            if (lx_list_may_end(&list->empty)) visit_position(r, position->next);
        } else if (position->kind == LX_FRESH || lx_may_skip(network, position)) {
            visit_position(r, position->next);
        }
    }
}

void lx_network_order_calls(lx_network *network, lx_arena *arena) {
    uint32_t size = (uint32_t)network->positions.size, rule_count = 0, rank = 0;
    ranking r = {.network = network, .is_rule = LX_ZEROED(arena, bool, size)};
    for (const lx_position *position = network->positions.at; position < network->positions.at + size; position++) {
        if (position->kind == LX_CALL || position->kind == LX_REPEAT) r.is_rule[position->target] = true;
        for (uint32_t at = 0; position->kind == LX_LIST && at < position->count; at++)
            r.is_rule[network->targets.at[position->target + at]] = true;
    }
    r.calls = LX_NEW(arena, call_edge, size + network->targets.size + 1);
    r.newest_call = LX_ZEROED(arena, uint32_t, size);
    r.callers = LX_ZEROED(arena, uint32_t, size);
    r.stack = LX_NEW(arena, uint32_t, size);
    r.is_seen = LX_ZEROED(arena, bool, size);
    for (uint32_t rule = 0; rule < size; rule++)
        if (r.is_rule[rule]) find_opening_calls(&r, rule), rule_count++;
    for (uint32_t rule = 0; rule < size; rule++)
        if (r.is_rule[rule] && !r.callers[rule]) r.stack[r.depth++] = rule;
    while (r.depth) {
        uint32_t rule = r.stack[--r.depth];
        network->positions.at[rule].rank = rank++;
        for (uint32_t at = r.newest_call[rule]; at; at = r.calls[at].older)
            if (!--r.callers[r.calls[at].callee]) r.stack[r.depth++] = r.calls[at].callee;
    }
    lx_require(rank == rule_count, LX_BAD_PROGRAM);
}
