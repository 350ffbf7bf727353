/* Builds an item's shortest completion, and counts the fewest tokens that spell it.
 *
 * It follows the least distances forward until it meets an item whose completion is cached. Then it prepends the
 * symbols in reverse, and finds the cheapest tokenization by dynamic programming: one descent of the vocabulary's trie
 * for each byte. A token may cross the ends of terminals and rules.
 *
 * Each pick from a list leaves other parts to be written, so those completions share no tails. They are folded instead.
 * A part's unit is its text from after the opening punctuation up to the same place in the next part, as in `red","`.
 * Units are tokenized once, and all but the last needed part become one symbol that costs the sum of their units. */
#include "match/budget.h"
#include "match/memory.h"

enum { LONG_RUN = 16, FEWEST_FOLDED = 3 };

static const lx_completion END = {NULL, NULL, 0, 0, LX_NONE, 0};
/* In the workspace's symbols, the place of a FRESH position. */
#define CHECK (LX_NONE - 2)

typedef struct {
    uint32_t tokens, checks;
    bool is_known;
} unit_cost;

typedef struct {
    unit_cost cost;
    const uint32_t *symbols;
    size_t size;
} list_unit;

/* The units of the memory's needed parts from `rank` on, without the last one's. */
typedef struct {
    lx_completion completion;
    const lx_memory *memory;
    uint32_t rank;
    const lx_completion *unfolded; /* filled in on demand */
} folded_units;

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

static lx_item step_list(lx_tables *tables, lx_item item) {
    const lx_memory *memory = lx_memory_of(tables, &item);
    const lx_list *list = memory->list;
    if (item.guard != LX_SEPARATED) {
        if (lx_list_may_end(memory)) return lx_after(tables, &item);
        item.guard = LX_SEPARATED;
        return memory->size ? enter_rule(tables, list->separator, item) : item;
    }
    uint32_t element = lx_best_element(memory);
    if (element < list->part_count) return (lx_item){item.context, item.position, list->trie, item.count, LX_NONE};
    return enter_rule(tables, list->elements[element].tail, lx_after_element(tables, &item, element));
}

static void spell_head(lx_tables *tables, const lx_element *element, uint32_t start, uint32_t end) {
    while (start < end) LX_PUSH(tables->workspace->symbols, element->head.bytes[start++]);
}

static lx_item step_head(lx_tables *tables, lx_item item, bool may_fold) {
    lx_workspace *w = tables->workspace;
    const lx_memory *memory = lx_memory_of(tables, &item);
    const lx_list *list = memory->list;
    uint32_t depth = list->depths[item.at - list->trie];
    bool is_at_any_part = depth <= list->opening && item.guard != LX_HEAD_READ;
    if (!may_fold || !is_at_any_part || memory->needs.count < FEWEST_FOLDED || lx_needed_rest(memory)) {
        uint32_t part = lx_best_part_of(tables, &item);
        spell_head(tables, &list->elements[part], depth, list->elements[part].head.size);
        return enter_rule(tables, list->elements[part].tail, lx_after_element(tables, &item, part));
    }
    const lx_element *last = &list->elements[list->by_rank[memory->needs.end - 1]];
    spell_head(tables, last, depth, list->opening);
    LX_PUSH(w->symbols, LX_FOLDED);
    LX_PUSH(w->folded, memory);
    spell_head(tables, last, list->opening, last->head.size);
    return enter_rule(tables, last->tail, lx_after(tables, &item));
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
        lx_spell_cheapest_literal(tables, item.at, &w->text);
    } else if (!position->lexeme->states[item.at].accepting || item.count < position->min) {
        lx_progress progress = {item.at, item.count, item.guard};
        progress = lx_lexeme_step(&tables->network, tables->vocabulary, position, progress, &w->text);
        next = (lx_item){item.context, item.position, progress.state, progress.length, progress.guard};
    }
    for (size_t at = 0; at < w->text.size; at++) LX_PUSH(w->symbols, w->text.at[at]);
    return next;
}

/* One step along the shortest completion. Appends what it reads to the workspace's symbols. */
static lx_item step(lx_tables *tables, lx_item item, bool may_fold) {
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
    case LX_FRESH: return LX_PUSH(tables->workspace->symbols, CHECK), lx_after(tables, &item);
    case LX_LIST: return item.at == LX_NONE ? step_list(tables, item) : step_head(tables, item, may_fold);
    case LX_DYNAMIC: lx_fail(LX_BAD_ARGUMENT);
    default: return item.at == LX_NONE ? lx_open_terminal(tables, item) : step_terminal(tables, position, item);
    }
}

static const lx_completion *prepend(lx_tables *tables, uint32_t symbol, const lx_completion *rest, lx_arena *arena) {
    const lx_vocabulary *vocabulary = tables->vocabulary;
    if (symbol == CHECK) {
        size_t size = rest->symbol == LX_FOLDED ? sizeof(folded_units) : sizeof *rest;
        lx_completion *copy = lx_allocate_copy(arena, rest, 1, size);
        return copy->checks++, copy;
    }
    lx_completion *first = LX_NEW(arena, lx_completion, 1);
    *first = (lx_completion){rest, rest, symbol - 256, symbol < 256 ? LX_NONE : rest->cost + 1, symbol, rest->checks};
    if (symbol >= 256) return first;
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

const lx_completion *lx_prepend(lx_tables *tables, const uint32_t *symbols, size_t count, const lx_completion *rest,
                                lx_arena *arena) {
    lx_check_growth(arena);
    lx_spend(&tables->work, count);
    while (count) rest = prepend(tables, symbols[--count], rest, arena);
    return rest;
}

/* ---- Folded lists ---- */

static void spell_rule(lx_tables *tables, uint32_t rule) {
    lx_item item = enter_rule(tables, rule, lx_kernel_item(0, NULL));
    for (; item.position || item.context; item = step(tables, item, false)) lx_spend(&tables->work, 4);
}

/* It leaves the workspace's symbols as they were. */
static const list_unit *unit_of(lx_tables *tables, const lx_list *list, uint32_t part) {
    list_unit *unit = lx_note(tables, (lx_note_key){list, NULL, LX_UNIT, part}, sizeof *unit);
    if (unit->cost.is_known) return unit;
    lx_words *symbols = &tables->workspace->symbols;
    const lx_element *element = &list->elements[part];
    size_t start = symbols->size;
    spell_head(tables, element, list->opening, element->head.size);
    spell_rule(tables, element->tail);
    spell_rule(tables, list->separator);
    spell_head(tables, element, 0, list->opening);
    unit->size = symbols->size - start;
    unit->symbols = LX_COPY(&tables->states.arena, symbols->at + start, unit->size);
    symbols->size = start;
    const lx_completion *alone = lx_prepend(tables, unit->symbols, unit->size, &END, &tables->states.arena);
    unit->cost = (unit_cost){alone->cost, alone->checks, true};
    return unit;
}

static unit_cost without_unit(unit_cost sum, const list_unit *unit) {
    return (unit_cost){sum.tokens - unit->cost.tokens, sum.checks - unit->cost.checks, true};
}

static unit_cost *noted_cost(lx_tables *tables, const lx_memory *memory) {
    return lx_note(tables, (lx_note_key){memory, NULL, LX_COST_OF_NEEDS, 0}, sizeof(unit_cost));
}

static unit_cost add_up_needs(lx_tables *tables, const lx_memory *memory) {
    unit_cost *noted = noted_cost(tables, memory), sum = {0, 0, true};
    if (noted->is_known) return *noted;
    lx_spend(&tables->work, memory->needs.end);
    for (uint32_t rank = 0; rank < memory->needs.end; rank++) {
        if (lx_is_used(memory, memory->list->by_rank[rank])) continue;
        unit_cost cost = unit_of(tables, memory->list, memory->list->by_rank[rank])->cost;
        sum.tokens += cost.tokens, sum.checks += cost.checks;
    }
    return *noted = sum;
}

/* The memories after one pick have one parent, so they cost one subtraction each. */
static unit_cost cost_of_needs(lx_tables *tables, const lx_memory *memory) {
    const lx_memory *parent = memory->parent;
    if (!parent || parent->needs.dead_count || parent->needs.weight > LX_LONGEST_COMPLETION)
        return add_up_needs(tables, memory);
    unit_cost sum = add_up_needs(tables, parent);
    if (memory->spared != LX_NONE) sum = without_unit(sum, unit_of(tables, memory->list, memory->spared));
    return *noted_cost(tables, memory) = sum;
}

static const lx_completion *fold(lx_tables *tables, const lx_memory *memory, uint32_t rank, unit_cost cost,
                                 const lx_completion *rest) {
    lx_completion first = {rest, NULL, 0, rest->cost + cost.tokens, LX_FOLDED, rest->checks + cost.checks};
    folded_units folded = {first, memory, rank, NULL};
    return LX_COPY(&tables->states.arena, &folded, 1);
}

static const lx_completion *prepend_units(lx_tables *tables, const lx_memory *memory, const lx_completion *rest) {
    const list_unit *last = unit_of(tables, memory->list, memory->list->by_rank[memory->needs.end - 1]);
    return fold(tables, memory, 0, without_unit(cost_of_needs(tables, memory), last), rest);
}

const lx_completion *lx_unfold(lx_tables *tables, const lx_completion *completion) {
    if (completion->symbol != LX_FOLDED) return completion;
    folded_units *folded = (folded_units *)completion;
    if (folded->unfolded) return folded->unfolded;
    const lx_memory *memory = folded->memory;
    const lx_completion *rest = completion->next;
    uint32_t rank = folded->rank;
    while (lx_is_used(memory, memory->list->by_rank[rank])) rank++;
    const list_unit *unit = unit_of(tables, memory->list, memory->list->by_rank[rank]);
    unit_cost left =
        without_unit((unit_cost){completion->cost - rest->cost, completion->checks - rest->checks, true}, unit);
    if (left.tokens) rest = fold(tables, memory, rank + 1, left, rest);
    return folded->unfolded = lx_prepend(tables, unit->symbols, unit->size, rest, &tables->states.arena);
}

/* ---- Whole completions ---- */

static const lx_completion *prepend_symbols(lx_tables *tables, size_t offset, const lx_completion *rest) {
    lx_workspace *w = tables->workspace;
    while (w->symbols.size > offset) {
        uint32_t symbol = w->symbols.at[--w->symbols.size];
        if (symbol == LX_FOLDED) rest = prepend_units(tables, w->folded.at[--w->folded.size], rest);
        else rest = prepend(tables, symbol, rest, &tables->states.arena);
    }
    return rest;
}

const lx_completion *lx_item_completion(lx_tables *tables, const lx_item *from) {
    if (lx_item_distance(tables, from) > LX_LONGEST_COMPLETION) return NULL;
    lx_workspace *w = tables->workspace;
    lx_states *states = &tables->states;
    const lx_completion *completion = &END;
    w->checkpoints.size = w->symbols.size = w->folded.size = 0;
    for (lx_item item = *from; item.position || item.context; item = step(tables, item, true)) {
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
        completion = prepend_symbols(tables, checkpoint.offset, completion);
        known_completion known = {checkpoint.item, completion};
        lx_map_add(&states->completions, lx_hash_item(0, &known.item), LX_COPY(&states->arena, &known, 1));
    }
    return prepend_symbols(tables, 0, completion);
}

const lx_completion *lx_state_completion(lx_tables *tables, const lx_item_set *state) {
    return lx_item_completion(tables, nearest_item(tables, state));
}
