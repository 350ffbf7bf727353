/* The closure of a kernel: Earley's completion and prediction, up to the terminals that can be read next.
 *
 * First the kernel items follow forks and return to their callers, and any calls are queued. Then the called rules are
 * entered in the order of call_order.c, each once, with the set of all its callers as its context. A rule entered here
 * never returns here. Instead its callers step over it if it is nullable, and a repeat counts only the rounds that read
 * something. */
#include "match/memory.h"

typedef struct {
    lx_tables *tables;
    const lx_network *network;
    lx_workspace *w;
    bool may_return, is_at_repeat;
    unsigned fresh_flags;
} closing;

static inline void reach(closing *c, lx_item kernel_item) {
    if (lx_seen_add(&c->w->closed, &kernel_item)) LX_PUSH(c->w->open, kernel_item);
}

static bool is_nullable(const closing *c, uint32_t rule) { return !c->network->positions.at[rule].distance; }

static void call(closing *c, uint32_t rule, lx_item caller) {
    lx_workspace *w = c->w;
    if (c->network->positions.at[rule].distance == LX_NEVER && c->tables->vocabulary->has_all_bytes) return;
    lx_heap_push(&w->calls, c->network->positions.at[rule].rank, (uint32_t)w->callers.size);
    LX_PUSH(w->callers, caller);
    LX_PUSH(w->callees, rule);
}

static void close_repeat(closing *c, const lx_position *position, lx_item item) {
    if (item.count >= position->min || is_nullable(c, position->target))
        reach(c, lx_kernel_item(position->next, item.context));
    if (item.count >= position->max) return;
    item.count += item.count < position->min || position->max != LX_NONE;
    call(c, position->target, item);
}

static void begin_tail(closing *c, const lx_memory *memory, const lx_item *item, uint32_t element) {
    if (!lx_may_take(memory, element)) return;
    uint32_t tail = memory->list->elements[element].tail;
    lx_item after = lx_after_element(c->tables, item, element);
    call(c, tail, after);
    if (is_nullable(c, tail)) reach(c, after);
}

/* Begins the tail of each part whose head ends at a node. */
static void begin_tails(closing *c, const lx_memory *memory, const lx_item *item, uint32_t node) {
    const lx_trie_node *end = c->network->literals.at + node;
    for (uint32_t part = end->first; part < lx_own_parts_end(end); part++) begin_tail(c, memory, item, part);
}

static void close_list(closing *c, const lx_position *position, lx_item item) {
    const lx_list *list = position->list;
    const lx_memory *memory = lx_memory_of(c->tables, &item);
    if (item.guard == LX_HEAD_READ) {
        begin_tails(c, memory, &item, item.at);
    } else if (item.guard == LX_SEPARATED) {
        begin_tails(c, memory, &item, list->trie);
        begin_tail(c, memory, &item, list->part_count);
        if (c->network->literals.at[list->trie].fanout && lx_best_part(c->network, memory, list->trie) != LX_NONE)
            LX_PUSH(c->w->terminals, (lx_item){item.context, item.position, list->trie, item.count, LX_NONE});
    } else {
        if (lx_list_may_end(memory)) reach(c, lx_kernel_item(position->next, item.context));
        if (lx_best_element(memory) == LX_NONE) return;
        item.guard = LX_SEPARATED;
        if (memory->size) call(c, list->separator, item);
        if (!memory->size || is_nullable(c, list->separator)) reach(c, item);
    }
}

lx_item lx_open_terminal(lx_tables *tables, lx_item item) {
    const lx_position *position = lx_position_of(tables, &item);
    item.at = position->target;
    if (position->kind == LX_LEXEME) {
        item.at = position->lexeme->start;
        item.guard = position->target;
    } else if (position->kind == LX_DYNAMIC) {
        const lx_segment *segment = lx_segment_of(tables, &item);
        lx_require(segment != NULL, LX_NEEDS_OPTIONS);
        item.at = segment->options;
        item.count = segment->text.id + 1;
    }
    return item;
}

static void close_terminal(closing *c, const lx_position *position, lx_item kernel_item) {
    lx_item item = lx_open_terminal(c->tables, kernel_item);
    bool may_skip =
        position->kind == LX_DYNAMIC ? c->network->literals.at[item.at].ends : lx_may_skip(c->network, position);
    LX_PUSH(c->w->terminals, item);
    if (may_skip) reach(c, lx_kernel_item(position->next, item.context));
}

static void close_open_items(closing *c) {
    lx_workspace *w = c->w;
    for (size_t index = 0; index < w->open.size; index++) {
        lx_item item = w->open.at[index];
        const lx_position *position = &c->network->positions.at[item.position];
        switch (position->kind) {
        case LX_RETURN:
            if (!item.context) LX_PUSH(w->terminals, item);
            if (!item.context || !c->may_return) break;
            lx_spend(&c->tables->work, item.context->size);
            for (uint32_t at = 0; at < item.context->size; at++) reach(c, item.context->items[at]);
            break;
        case LX_FORK:
            for (uint32_t at = 0; at < position->count; at++)
                reach(c, lx_kernel_item(c->network->targets.at[position->target + at], item.context));
            break;
        case LX_CALL:
            call(c, position->target, lx_kernel_item(position->next, item.context));
            if (is_nullable(c, position->target)) reach(c, lx_kernel_item(position->next, item.context));
            break;
        case LX_REPEAT: close_repeat(c, position, item); break;
        case LX_LIST: close_list(c, position, item); break;
        case LX_FRESH:
            c->fresh_flags |= position->count;
            if (!c->is_at_repeat) reach(c, lx_kernel_item(position->next, item.context));
            break;
        default: close_terminal(c, position, item);
        }
    }
    lx_spend(&c->tables->work, 4 * w->open.size);
    w->open.size = 0;
}

/* Adds a caller to the context. A tail call adds its own context instead, so right recursion needs no stack. */
static void join_context(closing *c, const lx_item *caller) {
    bool is_tail = !caller->position && caller->context;
    const lx_item *items = is_tail ? caller->context->items : caller;
    uint32_t size = is_tail ? caller->context->size : 1;
    lx_spend(&c->tables->work, 2 * (size_t)size);
    for (uint32_t at = 0; at < size; at++)
        if (lx_seen_add(&c->w->joined, &items[at])) LX_PUSH(c->w->context, items[at]);
}

static void open_next_rule(closing *c) {
    lx_workspace *w = c->w;
    lx_heap_entry first = w->calls.at[0];
    lx_seen_reset(&w->joined);
    w->context.size = 0;
    while (w->calls.size && w->calls.at[0].key == first.key)
        join_context(c, &w->callers.at[lx_heap_pop(&w->calls).value]);
    lx_prune(c->tables, &w->context);
    reach(c, lx_kernel_item(w->callees.at[first.value], lx_intern(c->tables, w->context.at, w->context.size)));
}

static lx_item_set *find_closure(lx_tables *tables, lx_item_set *key, bool is_at_repeat) {
    lx_workspace *w = tables->workspace;
    closing c = {tables, &tables->network, w, true, is_at_repeat, 0};
    lx_seen_reset(&w->closed);
    w->open.size = w->terminals.size = w->callers.size = w->callees.size = w->calls.size = 0;
    for (size_t at = 0; at < key->size; at++) reach(&c, key->items[at]);
    close_open_items(&c);
    for (c.may_return = false; w->calls.size; close_open_items(&c)) open_next_rule(&c);
    lx_prune(tables, &w->terminals);
    key->fresh_flags |= (uint8_t)c.fresh_flags;
    return lx_intern(tables, w->terminals.at, w->terminals.size);
}

lx_item_set *lx_close(lx_tables *tables, const lx_item *kernel, size_t size) {
    lx_item_set *key = lx_intern(tables, kernel, size);
    if (!key->closure) key->closure = find_closure(tables, key, false);
    tables->workspace->fresh_flags |= key->fresh_flags;
    return key->closure;
}

lx_item_set *lx_close_at_repeat(lx_tables *tables, const lx_item *kernel, size_t size) {
    lx_item_set *key = lx_intern(tables, kernel, size);
    return key->closure_at_repeat ? key->closure_at_repeat : (key->closure_at_repeat = find_closure(tables, key, true));
}

lx_item_set *lx_start_state(lx_tables *tables) {
    lx_item kernel_item = lx_kernel_item(tables->network.start, NULL);
    return tables->states.start ? tables->states.start : (tables->states.start = lx_close(tables, &kernel_item, 1));
}
