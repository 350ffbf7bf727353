/* Turns a program's nodes into a network's positions.
 *
 * Nodes are inlined: each use gets positions of its own that lead straight to what follows it, so most of a grammar
 * runs with no stack. A node becomes a rule only if it is recursive, the body of a counted repeat, an element of a
 * list, or both shared and large. */
#include "grammar/list.h"

enum { LARGEST_COPY = 8, MOST_POSITIONS = 1 << 23 };

typedef struct {
    uint32_t uses, size;
    uint32_t rule; /* where its rule begins, or 0 */
    uint32_t children_seen;
    enum { UNSEEN, OPEN, SIZED } visit;
    bool is_called;
    lx_position terminal;
} node_plan;

/* Makes `entry` read `node` and go on at `next`. */
typedef struct {
    uint32_t node, entry, next;
} task;

typedef struct {
    lx_network *network;
    const lx_program *program;
    const lx_vocabulary *vocabulary;
    lx_trie_builder *builder;
    lx_arena *arena;
    node_plan *plans;
    LX_VECTOR(task) tasks;
} layout;

static lx_position literals(layout *l, lx_string *strings, size_t count) {
    return (lx_position){LX_LITERALS, .target = lx_add_literals(l->network, l->vocabulary, l->builder, strings, count)};
}

static uint32_t find_special(const lx_vocabulary *vocabulary, lx_string spelling) {
    for (uint32_t at = 0; at < vocabulary->special_tokens.count; at++) {
        lx_string text = lx_token_text(vocabulary, vocabulary->special_tokens.ids[at]);
        if (text.size == spelling.size && !memcmp(text.bytes, spelling.bytes, text.size)) return text.id;
    }
    return LX_NONE;
}

static lx_position token(layout *l, const lx_program_node *node) {
    const lx_vocabulary *vocabulary = l->vocabulary;
    bool negated = node->fields[0], or_text = node->fields[1];
    lx_range ids = {node->fields[2], node->fields[3]};
    if (node->string_count) {
        lx_string *spelling = &l->program->strings[node->first_string];
        uint32_t id = find_special(vocabulary, *spelling);
        if (id == LX_NONE && (negated || !or_text))
            id = (uint32_t)lx_vocabulary_find(vocabulary, spelling->bytes, spelling->size);
        if (id == LX_NONE && !negated) return literals(l, spelling, 1);
        ids = (lx_range){id, id};
    }
    uint32_t example = negated ? 0 : ids.low, last = LX_MIN(negated ? LX_NONE : ids.high, vocabulary->size - 1);
    while (example <= last && !lx_token_in_range(vocabulary, example, ids, negated)) example++;
    return (lx_position){LX_TOKEN, .target = example <= last ? example : LX_NONE, .count = negated, .min = ids.low,
                         .max = ids.high};
}

static void plan_terminals(layout *l) {
    size_t lexemes = 0;
    for (uint32_t index = 0; index < l->program->node_count; index++) {
        const lx_program_node *node = &l->program->nodes[index];
        lx_string *strings = l->program->strings + node->first_string;
        lx_position *terminal = &l->plans[index].terminal;
        lx_check_deadline();
        if (node->op == LX_OP_LITERALS) {
            uint32_t root = lx_add_literal_list(l->network, l->vocabulary, l->builder, strings, node->string_count);
            *terminal = (lx_position){LX_LITERALS, .target = root};
        } else if (node->op == LX_OP_LEXEME) {
            bool ignores_limit = node->fields[2] && l->vocabulary->is_for_text;
            *terminal =
                (lx_position){LX_LEXEME, .min = node->fields[3], .max = ignores_limit ? LX_NONE : node->fields[4],
                              .target = node->string_count ? literals(l, strings, node->string_count).target : LX_NONE,
                              .lexeme = l->network->lexemes.at[lexemes++]};
            if (terminal->min > terminal->max) *terminal = literals(l, NULL, 0);
        } else if (node->op == LX_OP_TOKEN) {
            *terminal = token(l, node);
            l->network->names_tokens |= terminal->kind == LX_TOKEN;
        } else if (node->op == LX_OP_DYNAMIC) {
            *terminal = (lx_position){LX_DYNAMIC, .target = node->fields[0], .min = !node->fields[1]};
            l->network->is_dynamic = true;
        } else if (node->op == LX_OP_FRESH) {
            *terminal = (lx_position){LX_FRESH, .count = node->fields[0]};
            l->network->fresh_flags |= node->fields[0];
        }
    }
}

static void count_uses(layout *l) {
    l->plans[0].uses = 1;
    for (const lx_program_node *node = l->program->nodes; node < l->program->nodes + l->program->node_count; node++) {
        for (uint32_t at = 0; at < node->child_count; at++) l->plans[node->children[at]].uses++;
        if (node->op == LX_OP_SEPARATED) l->plans[node->children[0]].uses++;
    }
}

/* Decides which nodes are called and not inlined. The search is depth first, so a node's size is known before its
 * parent's, and recursion shows as a child that is still open. */
static void choose_rules(layout *l) {
    uint32_t *path = LX_NEW(l->arena, uint32_t, l->program->node_count), depth = 1;
    path[0] = 0;
    l->plans[0].visit = OPEN;
    while (depth) {
        const lx_program_node *node = &l->program->nodes[path[depth - 1]];
        node_plan *plan = &l->plans[path[depth - 1]];
        if (plan->children_seen < node->child_count) {
            uint32_t child = node->children[plan->children_seen++];
            if (l->plans[child].visit == OPEN) l->plans[child].is_called = true;
            if (l->plans[child].visit == UNSEEN) l->plans[path[depth++] = child].visit = OPEN;
            continue;
        }
        uint32_t size = node->op != LX_OP_SEQUENCE || !node->child_count;
        if (node->op >= LX_OP_SEPARATED && node->op <= LX_OP_LIST) size += LARGEST_COPY;
        for (uint32_t at = 0; at < node->child_count && size <= LARGEST_COPY; at++) {
            const node_plan *child = &l->plans[node->children[at]];
            size += child->is_called ? 1 : child->size;
        }
        plan->size = size;
        plan->is_called |= plan->uses > 1 && size > LARGEST_COPY;
        plan->visit = SIZED;
        depth--;
    }
}

/* Returns the first of `count` new positions. */
static uint32_t new_positions(layout *l, uint32_t count) {
    size_t first = l->network->positions.size;
    lx_require(first + count <= MOST_POSITIONS, LX_LIMIT);
    LX_RESERVE(l->network->positions, first + count);
    l->network->positions.size += count;
    return (uint32_t)first;
}

/* Makes `entry` a fork, and returns its targets, to be filled in before another is made. */
static uint32_t *make_fork(layout *l, uint32_t entry, uint32_t count) {
    lx_words *targets = &l->network->targets;
    l->network->positions.at[entry] = (lx_position){LX_FORK, .target = (uint32_t)targets->size, .count = count};
    LX_RESERVE(*targets, targets->size + count + 1);
    targets->size += count;
    return targets->at + targets->size - count;
}

/* Either target may be LX_NONE. */
static uint32_t fork_two(layout *l, uint32_t entry, uint32_t first, uint32_t second) {
    uint32_t *targets = make_fork(l, entry, (uint32_t)(first != LX_NONE) + (second != LX_NONE));
    if (first != LX_NONE) *targets++ = first;
    if (second != LX_NONE) *targets = second;
    return entry;
}

static uint32_t either(layout *l, uint32_t first, uint32_t second) {
    if (first == LX_NONE || second == LX_NONE) return LX_MIN(first, second);
    return fork_two(l, new_positions(l, 1), first, second);
}

static uint32_t rule_of(layout *l, uint32_t node) {
    if (!l->plans[node].rule) {
        l->plans[node].rule = new_positions(l, 1);
        LX_PUSH(l->tasks, (task){node, l->plans[node].rule, 0});
    }
    return l->plans[node].rule;
}

static uint32_t place(layout *l, uint32_t node, uint32_t entry, uint32_t next) {
    if (l->plans[node].is_called) {
        uint32_t rule = rule_of(l, node);
        l->network->positions.at[entry] = (lx_position){LX_CALL, .next = next, .target = rule};
    } else {
        LX_PUSH(l->tasks, (task){node, entry, next});
    }
    return entry;
}

static uint32_t place_new(layout *l, uint32_t node, uint32_t next) { return place(l, node, new_positions(l, 1), next); }

static void lay_sequence(layout *l, const lx_program_node *node, task t) {
    if (!node->child_count) fork_two(l, t.entry, t.next, LX_NONE);
    for (uint32_t at = node->child_count; at--;)
        t.next = place(l, node->children[at], at ? new_positions(l, 1) : t.entry, t.next);
}

static void lay_alternation(layout *l, const lx_program_node *node, task t) {
    uint32_t first = new_positions(l, node->child_count), *targets = make_fork(l, t.entry, node->child_count);
    for (uint32_t at = 0; at < node->child_count; at++) targets[at] = place(l, node->children[at], first + at, t.next);
}

static void lay_repeat(layout *l, const lx_program_node *node, task t) {
    uint32_t min = node->fields[0], max = node->fields[1], body = node->children[0];
    if (min > max || !max) {
        fork_two(l, t.entry, min ? LX_NONE : t.next, LX_NONE);
    } else if (min > 1 || (max > 1 && max != LX_NONE)) {
        uint32_t rule = rule_of(l, body);
        l->network->positions.at[t.entry] =
            (lx_position){LX_REPEAT, .next = t.next, .target = rule, .min = min, .max = max};
    } else if (min) {
        place(l, body, t.entry, max == 1 ? t.next : either(l, t.entry, t.next));
    } else {
        fork_two(l, t.entry, place_new(l, body, max == 1 ? t.next : t.entry), t.next);
    }
}

/* Lays the members out from last to first. `member` is the position that reads the current member or, if it is
 * optional, a later one. `after` is the position that follows the previous member. */
static void lay_separated(layout *l, const lx_program_node *node, task t) {
    uint32_t separator = node->children[0], member_count = node->child_count - 1 - node->fields[1];
    const uint32_t *required = node->children + node->child_count;
    uint32_t member = LX_NONE, after = t.next, end = t.next;
    if (node->fields[1]) {
        after = new_positions(l, 1);
        member = place_new(l, node->children[node->child_count - 1], after);
        fork_two(l, after, place_new(l, separator, member), end);
    }
    for (uint32_t at = member_count; at--;) {
        member = either(l, place_new(l, node->children[1 + at], after), required[at] ? LX_NONE : member);
        if (required[at]) end = LX_NONE;
        if (at) after = either(l, place_new(l, separator, member), end);
    }
    fork_two(l, t.entry, member, node->fields[0] ? LX_NONE : end);
}

static void lay_list(layout *l, const lx_program_node *node, task t) {
    lx_network *network = l->network;
    bool has_heads = node->op == LX_OP_LIST;
    lx_list *list = LX_ZEROED(&network->arena, lx_list, 1);
    *list = (lx_list){.position = t.entry, .min = node->fields[0], .max = node->fields[1]};
    list->is_ordered = has_heads && node->fields[2];
    list->has_rest = has_heads && node->fields[3];
    list->part_count = node->child_count - 1 - list->has_rest;
    list->elements = LX_ZEROED(&network->arena, lx_element, list->part_count + 1);
    list->separator = rule_of(l, node->children[0]);
    uint32_t first = (uint32_t)network->targets.size;
    LX_PUSH(network->targets, list->separator);
    for (uint32_t at = 0; at + 1 < node->child_count; at++) {
        lx_element *element = &list->elements[at];
        bool has_head = has_heads && at < list->part_count;
        element->head =
            has_head ? l->program->strings[node->first_string + at] : (lx_string){(const uint8_t *)"", 0, 0};
        element->head.id = at;
        element->is_required = has_head && node->children[node->child_count + at];
        element->tail = rule_of(l, node->children[1 + at]);
        LX_PUSH(network->targets, element->tail);
    }
    lx_list_index(network, list, l->vocabulary, l->builder, l->arena);
    network->has_long_list |= list->part_count > LX_BLOCK_PARTS;
    network->positions.at[t.entry] =
        (lx_position){LX_LIST, .next = t.next, .target = first, .count = node->child_count, .list = list};
}

static void lay_graph(layout *l, const lx_program_node *node, task t) {
    uint32_t state_count = node->fields[0], edge_count = node->child_count;
    const uint32_t *ends = node->children + edge_count, *accepting = ends + 2 * (size_t)edge_count;
    uint32_t states = new_positions(l, state_count), *degrees = LX_ZEROED(l->arena, uint32_t, state_count);
    for (size_t edge = 0; edge < edge_count; edge++) degrees[ends[2 * edge]]++;
    for (uint32_t state = 0; state < state_count; state++) {
        uint32_t *targets = make_fork(l, states + state, degrees[state] + (accepting[state] != 0));
        if (accepting[state]) targets[degrees[state]] = t.next;
    }
    for (size_t edge = edge_count; edge--;) {
        uint32_t source = ends[2 * edge], entry = place_new(l, node->children[edge], states + ends[2 * edge + 1]);
        l->network->targets.at[l->network->positions.at[states + source].target + --degrees[source]] = entry;
    }
    fork_two(l, t.entry, states, LX_NONE);
}

static void lay(layout *l, task t) {
    const lx_program_node *node = &l->program->nodes[t.node];
    switch (node->op) {
    case LX_OP_SEQUENCE: lay_sequence(l, node, t); break;
    case LX_OP_ALTERNATION: lay_alternation(l, node, t); break;
    case LX_OP_REPEAT: lay_repeat(l, node, t); break;
    case LX_OP_SEPARATED: lay_separated(l, node, t); break;
    case LX_OP_DISTINCT:
    case LX_OP_LIST: lay_list(l, node, t); break;
    case LX_OP_GRAPH: lay_graph(l, node, t); break;
    default:
        l->network->positions.at[t.entry] = l->plans[t.node].terminal;
        l->network->positions.at[t.entry].next = t.next;
    }
}

static void lay_out(void *argument) {
    layout *l = argument;
    l->plans = LX_ZEROED(l->arena, node_plan, l->program->node_count);
    plan_terminals(l);
    count_uses(l);
    choose_rules(l);
    LX_RESERVE(l->network->positions, 4 * (size_t)l->program->node_count);
    LX_RESERVE(l->network->targets, 1);
    LX_PUSH(l->network->positions, (lx_position){.kind = LX_RETURN});
    l->network->start = place_new(l, 0, 0);
    while (l->tasks.size) lay(l, l->tasks.at[--l->tasks.size]);
}

void lx_network_lay_out(lx_network *network, const lx_program *program, const lx_vocabulary *vocabulary,
                        lx_trie_builder *builder, lx_arena *arena) {
    layout l = {.network = network, .program = program, .vocabulary = vocabulary, .builder = builder, .arena = arena};
    lx_status status = lx_catch(lay_out, &l);
    free(l.tasks.at);
    lx_require(!status, status);
}
