/* Builds an item's shortest completion, and counts the fewest tokens that spell it.
 *
 * It follows the least distances forward until it meets an item whose completion is cached. Then it prepends the
 * symbols in reverse, and finds the cheapest tokenization by dynamic programming: one descent of the vocabulary's trie
 * for each byte. A token may cross the ends of terminals and rules. */
#include "match/budget.h"

enum { LONG_RUN = 16 };

static const lx_completion END = {NULL, NULL, 0, 0, LX_NONE};

typedef struct {
    lx_item item;
    const lx_completion *completion;
} known_completion;

static bool same_item(const void *record, const void *item) { return !memcmp(record, item, sizeof(lx_item)); }

static const lx_item *nearest_item(const lx_tables *tables, const lx_item_set *set) {
    const lx_item *item = set->items;
    while (lx_item_distance(tables, item) != set->distance) item++;
    return item;
}

static lx_item enter_rule(lx_tables *tables, uint32_t rule, lx_item caller) {
    if (!tables->network.positions.at[rule].distance) return caller;
    return lx_kernel_item(rule, !caller.position && caller.context ? caller.context : lx_intern(tables, &caller, 1));
}

static lx_item step_distinct(lx_tables *tables, const lx_position *position, lx_item item) {
    const uint32_t *rules = tables->network.targets.at + position->target;
    const lx_subset *used = lx_subset_of(tables, &item);
    if (item.guard != LX_SEPARATED) {
        if (used->size >= position->min) return lx_after(tables, &item);
        item.guard = LX_SEPARATED;
        return used->size ? enter_rule(tables, rules[0], item) : item;
    }
    uint32_t part = 0;
    while (part < used->size && used->parts[part] == part) part++;
    item.count = lx_subset_with(tables, &item, part);
    item.guard = LX_NONE;
    return enter_rule(tables, rules[1 + part], item);
}

/* A token that is a long run of the padding byte, if the characters missing to the minimum length are a multiple of its
 * length. Otherwise NULL. Taking it as one symbol avoids tokenizing a long run byte by byte. */
static const lx_string *padding_token(const lx_tables *tables, const lx_position *position, lx_item item) {
    const lx_path_step *padding = &position->lexeme->padding;
    const lx_string *run = &tables->vocabulary->longest_run[padding->bytes[0]];
    if (item.at != 1 || item.count >= position->min || padding->size != 1 || run->size < LONG_RUN) return NULL;
    return (position->min - item.count) % run->size ? NULL : run;
}

static lx_item step_terminal(lx_tables *tables, const lx_position *position, lx_item item) {
    lx_workspace *w = tables->workspace;
    lx_item next = lx_after(tables, &item);
    const lx_string *run = position->kind == LX_LEXEME ? padding_token(tables, position, item) : NULL;
    w->text.size = 0;
    if (run) {
        LX_PUSH(w->symbols, 256 + run->id);
        next = item;
        next.count += run->size;
    } else if (position->kind == LX_TOKEN) {
        LX_PUSH(w->symbols, 256 + position->target);
    } else if (position->kind == LX_LITERALS) {
        lx_complete_literal(&tables->network, tables->vocabulary, item.at, &w->text);
    } else if (!position->lexeme->states[item.at].accepting || item.count < position->min) {
        lx_progress progress = {item.at, item.count, item.guard};
        progress = lx_lexeme_step(&tables->network, tables->vocabulary, position, progress, &w->text);
        next = (lx_item){item.context, item.position, progress.state, progress.length, progress.guard};
    }
    for (size_t at = 0; at < w->text.size; at++) LX_PUSH(w->symbols, w->text.at[at]);
    return next;
}

/* One step along the shortest completion. Appends what it reads to the workspace's symbols. */
static lx_item step(lx_tables *tables, lx_item item) {
    const lx_position *position = lx_position_of(tables, &item);
    switch (position->kind) {
    case LX_RETURN: return *nearest_item(tables, item.context);
    case LX_FORK: return lx_kernel_item(position->nearest, item.context);
    case LX_CALL: return enter_rule(tables, position->target, lx_after(tables, &item));
    case LX_REPEAT:
        if (item.count >= position->min || !tables->network.positions.at[position->target].distance)
            return lx_after(tables, &item);
        item.count++;
        return enter_rule(tables, position->target, item);
    case LX_DISTINCT: return step_distinct(tables, position, item);
    case LX_DYNAMIC: lx_fail(LX_BAD_ARGUMENT);
    default: return item.at == LX_NONE ? lx_open_terminal(tables, item) : step_terminal(tables, position, item);
    }
}

static const lx_completion *prepend(lx_tables *tables, uint32_t symbol, const lx_completion *rest) {
    const lx_vocabulary *vocabulary = tables->vocabulary;
    lx_completion *first = LX_NEW(&tables->states.arena, lx_completion, 1);
    if (symbol >= 256) return *first = (lx_completion){rest, rest, symbol - 256, rest->cost + 1, symbol}, first;
    *first = (lx_completion){rest, NULL, 0, LX_NONE, symbol};
    /* A token may begin only where a unit could, because masks allow only tokens after which units can finish. */
    bool begins_unit = false, is_in_character = true;
    const lx_trie_node *node = vocabulary->trie.node, *best = NULL;
    for (const lx_completion *at = first; at->symbol < 256 && (node = lx_child(node, at->symbol)) != NULL;
         at = at->next) {
        is_in_character &= at == first || lx_continues_character(at->symbol);
        if (!node->ends || at->next->cost == LX_NONE) continue;
        begins_unit |= is_in_character;
        if (at->next->cost < first->cost) first->cost = at->next->cost + 1, first->after_token = at->next, best = node;
    }
    if (!begins_unit) return first->cost = LX_NONE, first;
    lx_tokens duplicates = lx_ids_at(vocabulary->trie.ids, best);
    first->token = duplicates.ids[duplicates.count - 1];
    return first;
}

const lx_completion *lx_item_completion(lx_tables *tables, const lx_item *from) {
    if (lx_item_distance(tables, from) > LX_LONGEST_COMPLETION) return NULL;
    lx_workspace *w = tables->workspace;
    lx_states *states = &tables->states;
    const lx_completion *completion = &END;
    w->checkpoints.size = w->symbols.size = 0;
    for (lx_item item = *from; item.position || item.context; item = step(tables, item)) {
        lx_spend(&tables->work, 4);
        if (item.at == LX_NONE) continue;
        const lx_position *position = lx_position_of(tables, &item);
        if (position->kind == LX_LEXEME) item.count = LX_MIN(item.count, position->min);
        const known_completion *known = lx_map_find(&states->completions, lx_hash_item(0, &item), same_item, &item);
        if (known) {
            completion = known->completion;
            break;
        }
        LX_PUSH(w->checkpoints, (struct lx_checkpoint){item, w->symbols.size});
    }
    lx_check_growth(&states->arena);
    while (w->checkpoints.size) {
        struct lx_checkpoint checkpoint = w->checkpoints.at[--w->checkpoints.size];
        while (w->symbols.size > checkpoint.offset)
            completion = prepend(tables, w->symbols.at[--w->symbols.size], completion);
        known_completion known = {checkpoint.item, completion};
        lx_map_add(&states->completions, lx_hash_item(0, &known.item), LX_COPY(&states->arena, &known, 1));
    }
    return completion;
}

const lx_completion *lx_state_completion(lx_tables *tables, const lx_item_set *state) {
    return lx_item_completion(tables, nearest_item(tables, state));
}
