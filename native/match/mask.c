/* Computes a state's mask by walking the grammar, not the vocabulary.
 *
 * A task is a node in a trie of tokens, with the state that reads on from there. The first is the vocabulary's root
 * with the current state. A literal item intersects its trie with the tokens' trie, and a lexeme item looks up its
 * span. Where a terminal ends inside a token, the state after that terminal makes a new task for the token's rest. A
 * token is allowed only if the item that it leads to can be completed, so there are no dead ends.
 *
 * Where tokens can be split among terminals in very many ways, that walk would follow each way. Such tokens are set
 * aside as undecided, and those of them that nothing else allows go to token_run.c. */
#include "match/mask.h"

#include "match/memory.h"

enum { LONGEST_COPIED_RUN = 6, MOST_MASKS = 3, MOST_LEXEMES_LEFT = 4, FEW_PARTS = 4, MANY_TOKENS = 128 };

typedef struct {
    lx_tables *tables;
    lx_vocabulary *vocabulary;
    lx_workspace *w;
    bool by_item;
    bool lacks_options;
    uint64_t farthest;
    uint32_t lexemes;    /* of the current task */
    uint32_t *undecided; /* a mask, or NULL */
    uint32_t only_token; /* the one that matters, or LX_NONE */
    bool has_passed;     /* a FRESH position, before the current task */
} walker;

static inline void add_tokens(walker *k, lx_tokens tokens) {
    lx_workspace *w = k->w;
    if (tokens.bits || tokens.count > LONGEST_COPIED_RUN) LX_PUSH(w->runs, tokens);
    else
        for (uint32_t at = 0; at < tokens.count; at++) LX_PUSH(w->singles, tokens.ids[at]);
}

static void add_successor(walker *k, lx_tokens tokens, lx_tokens except, lx_item item) {
    uint64_t distance = lx_item_distance(k->tables, &item);
    if (distance != LX_NEVER) LX_PUSH(k->w->successors, (lx_successor){tokens, except, item, distance, false, NULL});
}

static inline void allow(walker *k, lx_tokens tokens, lx_item item) {
    if (k->by_item) add_successor(k, tokens, (lx_tokens){NULL, NULL, 0}, item);
    else add_tokens(k, tokens);
}

static uint32_t *undecided_tokens(walker *k) {
    if (k->undecided) return k->undecided;
    LX_RESERVE(k->w->undecided, k->vocabulary->words);
    return k->undecided = memset(k->w->undecided.at, 0, k->vocabulary->words * sizeof *k->undecided);
}

/* A dynamic part must ask all its questions in one pass, which only the walk can do. */
static bool may_set_aside(const lx_tables *tables) { return !tables->network.is_dynamic; }

static inline void add_task(walker *k, lx_cursor cursor, lx_item_set *state) {
    if (!cursor.node->fanout || state->size == state->is_accepting) return;
    if (k->lexemes > MOST_LEXEMES_LEFT && may_set_aside(k->tables)) {
        lx_add_tokens(undecided_tokens(k), k->vocabulary->words, lx_ids_under(cursor.ids, cursor.node));
        return;
    }
    uint64_t node = (uintptr_t)cursor.node;
    bool has_passed = k->has_passed || k->w->fresh_flags;
    lx_item mark = {state, (uint32_t)node, (uint32_t)(node >> 32), has_passed, 0};
    if (lx_seen_add(&k->w->walked, &mark)) LX_PUSH(k->w->tasks, (lx_walk_task){cursor, state, k->lexemes, has_passed});
}

/* The state after an item's terminal. */
static lx_item_set *state_after(lx_tables *tables, const lx_item *item) {
    lx_item kernel_item = lx_after(tables, item);
    return lx_close(tables, &kernel_item, 1);
}

static void leave_segment(walker *k, const lx_item *item, lx_cursor cursor, const lx_trie_node *end) {
    lx_item kernel_item = lx_next_segment(k->tables, item, end);
    /* If the options are not known yet, the walk still goes on, so that it collects all its questions in one pass. */
    if (lx_segment_of(k->tables, &kernel_item)) add_task(k, cursor, lx_close(k->tables, &kernel_item, 1));
    else k->lacks_options = true;
}

static void add_literal_mask(walker *k, const lx_item *item, const lx_literal_mask *stored, bool can_complete) {
    if (can_complete && stored->tokens.count) add_tokens(k, stored->tokens);
    lx_item_set *follow = state_after(k->tables, item);
    for (uint32_t at = 0; at < stored->exit_count && follow->size > follow->is_accepting; at++)
        add_task(k, (lx_cursor){stored->exits[at], k->vocabulary->trie.ids}, follow);
}

static void walk_literals(walker *k, lx_item item, lx_cursor cursor) {
    const lx_network *network = &k->tables->network;
    const lx_trie_node *literals = network->literals.at;
    lx_workspace *w = k->w;
    bool may_be_stored = network->literal_masks.size && !k->by_item && cursor.node == k->vocabulary->trie.node;
    const lx_literal_mask *stored = may_be_stored ? lx_literal_mask_at(network, item.at) : NULL;
    if (!stored) lx_pair_children(&w->pairs, (lx_node_pair){cursor.node, literals + item.at});
    if (!stored && !w->pairs.size) return;
    uint64_t after = lx_distance_after(k->tables, &item);
    uint64_t longest = literals[item.at].height < LX_MAX_HEIGHT ? literals[item.at].height : network->literals.size;
    if (after != LX_NEVER) k->farthest = LX_MAX(k->farthest, after + longest - 1);
    if (stored) add_literal_mask(k, &item, stored, after != LX_NEVER);

    lx_item_set *follow = NULL;
    size_t visits = 0;
    for (; w->pairs.size; visits++) {
        lx_node_pair pair = w->pairs.at[--w->pairs.size];
        item.at = (uint32_t)(pair.literal - literals);
        if (pair.token->ends && after != LX_NEVER && pair.literal->distance != LX_NONE)
            allow(k, lx_ids_at(cursor.ids, pair.token), item);
        if (!pair.token->fanout) continue;
        lx_pair_children(&w->pairs, pair);
        if (!pair.literal->ends) continue;
        lx_cursor rest = {pair.token, cursor.ids};
        if (lx_position_of(k->tables, &item)->kind == LX_DYNAMIC) leave_segment(k, &item, rest, pair.literal);
        else add_task(k, rest, follow ? follow : (follow = state_after(k->tables, &item)));
    }
    lx_spend(&k->tables->work, visits);
}

static void leave_head(walker *k, lx_item item, lx_node_pair end, const uint32_t *ids) {
    item.at = (uint32_t)(end.literal - k->tables->network.literals.at);
    item = lx_after_head(item);
    add_task(k, (lx_cursor){end.token, ids}, lx_close(k->tables, &item, 1));
}

static void walk_blocks(walker *k, const lx_item *item, lx_cursor cursor) {
    uint32_t count;
    for (const lx_head_block *block = lx_head_blocks(k->tables, item, cursor, &count); count--; block++) {
        add_tokens(k, block->tokens);
        for (size_t at = 0; at < block->head_end_count; at++) leave_head(k, *item, block->head_ends[at], cursor.ids);
    }
}

/* Whether many tokens lie below the pairs that are queued. */
static bool has_many_tokens(const walker *k, const uint32_t *ids) {
    size_t count = 0, many = LX_MIN(k->vocabulary->size / 64, (uint32_t)MANY_TOKENS);
    for (size_t at = 0; at < k->w->pairs.size && count <= many; at++)
        count += lx_ids_under(ids, k->w->pairs.at[at].token).count;
    return count > many;
}

static bool is_on_the_way(const walker *k, uint32_t depth, unsigned byte) {
    lx_string text = lx_token_text(k->vocabulary, k->only_token);
    return depth <= text.size && text.bytes[depth - 1] == byte;
}

/* As walk_literals(), for the heads of a list's unused parts. */
static void walk_heads(walker *k, lx_item item, lx_cursor cursor) {
    const lx_network *network = &k->tables->network;
    const lx_memory *memory = lx_memory_of(k->tables, &item);
    const lx_list *list = memory->list;
    const lx_trie_node *literals = network->literals.at;
    lx_workspace *w = k->w;
    uint32_t first = literals[item.at].first, end = list->ends[item.at - list->trie];
    uint32_t depth = list->depths[item.at - list->trie];
    uint64_t beyond = lx_add_distances(lx_list_distance(network, memory), lx_distance_after(k->tables, &item));
    uint64_t bound = lx_add_distances(beyond, network->positions.at[list->separator].distance);
    /* If so, any part that may be taken leads to an end. */
    bool is_plain = bound != LX_NEVER && k->vocabulary->has_all_bytes;
    if (bound != LX_NEVER) k->farthest = LX_MAX(k->farthest, lx_add_distances(bound, list->longest));
    lx_pair_children(&w->pairs, (lx_node_pair){cursor.node, literals + item.at});
    bool is_long = list->part_count > LX_BLOCK_PARTS && list->live_count == list->part_count;
    if (is_plain && is_long && !k->by_item && end - first > FEW_PARTS && lx_has_spare_room(memory) &&
        has_many_tokens(k, cursor.ids)) {
        w->pairs.size = 0;
        walk_blocks(k, &item, cursor);
        return;
    }
    bool is_narrow = k->only_token != LX_NONE && cursor.node == k->vocabulary->trie.node;
    size_t visits = 0;
    for (; w->pairs.size; visits++) {
        lx_node_pair pair = w->pairs.at[--w->pairs.size];
        item.at = (uint32_t)(pair.literal - literals);
        if (is_narrow && !is_on_the_way(k, list->depths[item.at - list->trie] - depth, pair.token->byte)) continue;
        if (!lx_has_part_in(memory, pair.literal->first, list->ends[item.at - list->trie])) continue;
        uint64_t distance = pair.token->ends && !is_plain ? lx_item_distance(k->tables, &item) : 0;
        if (pair.token->ends && distance != LX_NEVER) {
            allow(k, lx_ids_at(cursor.ids, pair.token), item);
            k->farthest = LX_MAX(k->farthest, distance);
        }
        if (k->by_item && pair.token->ends && pair.literal->ends && pair.literal->fanout)
            allow(k, lx_ids_at(cursor.ids, pair.token), lx_after_head(item));
        if (!pair.token->fanout) continue;
        lx_pair_children(&w->pairs, pair);
        if (pair.literal->ends) leave_head(k, item, pair, cursor.ids);
    }
    lx_spend(&k->tables->work, 2 * visits);
}

#define BIT(byte) (1u << (byte) % 32)
static const lx_byte_set PUNCTUATION = {{BIT('\n'), BIT(' ') | BIT(',') | BIT(':'), BIT(']'), BIT('}')}};

/* A superset of the bytes that a state can read first. */
static const lx_byte_set *first_bytes(lx_tables *tables, lx_item_set *state) {
    if (state->first_bytes) return state->first_bytes;
    lx_byte_set *bytes = LX_ZEROED(&tables->states.arena, lx_byte_set, 1);
    for (const lx_item *item = state->items; item < state->items + state->size; item++) {
        const lx_position *position = lx_position_of(tables, item);
        if (position->kind == LX_LEXEME) {
            for (int word = 0; word < 8; word++) bytes->bits[word] |= position->lexeme->first_bytes.bits[word];
        } else if (lx_reads_trie(position->kind)) {
            const lx_trie_node *node = tables->network.literals.at + item->at;
            for (unsigned at = 0; at < node->fanout; at++) lx_set_bit(bytes->bits, lx_children(node)[at].byte);
        }
    }
    /* The punctuation after a JSON value varies with its place. Rounding it up lets all those places share a span. */
    bool is_punctuation = state->size > state->is_accepting;
    for (int word = 0; word < 8; word++) is_punctuation &= !(bytes->bits[word] & ~PUNCTUATION.bits[word]);
    return state->first_bytes = is_punctuation ? &PUNCTUATION : bytes;
}

const lx_span *lx_item_span(lx_tables *tables, const lx_item *item, lx_cursor cursor, bool by_state,
                            lx_item_set **follow) {
    const lx_position *position = lx_position_of(tables, item);
    *follow = state_after(tables, item);
    lx_span_key key = {cursor.node, position->lexeme, item->at, LX_NONE,
                       0,           by_state,         false,    *first_bytes(tables, *follow)};
    /* A length bound that no token can reach is left out of the key, or capped, so that more items share a span. */
    uint32_t reach = cursor.node->height;
    if (position->max != LX_NONE && position->max - item->count < reach + position->lexeme->most_steps)
        key.room = position->max - item->count;
    if (item->count < position->min) key.shortfall = LX_MIN(position->min - item->count, reach + 1);
    if (key.shortfall == 1 && !by_state && position->lexeme->key.spelling == LX_TEXT &&
        lx_is_boundary(position->lexeme, item->at))
        key.shortfall = 0; /* Every token makes up for it. */
    const lx_span *span = lx_span_of(&tables->spans, &key, cursor.ids);
    if (!span->leaving || may_set_aside(tables)) return span;
    key.keeps_exits = true;
    return lx_span_of(&tables->spans, &key, cursor.ids);
}

/* Corrects a shared span for a lexeme's excluded strings, by intersecting their trie with the tokens. Returns `exits`
 * without the tokens that finish an excluded string. A token that ends inside one may need a longer completion than the
 * rest of its group, so for the budget it gets a successor of its own and is listed in *except. */
static const lx_exits *walk_guard(walker *k, lx_item item, lx_cursor cursor, const lx_exits *exits, lx_tokens *except) {
    const lx_trie_node *literals = k->tables->network.literals.at;
    const lx_lexeme *lexeme = lx_position_of(k->tables, &item)->lexeme;
    lx_workspace *w = k->w;
    w->excepted.size = w->subset.size = 0;
    lx_pair_children(&w->pairs, (lx_node_pair){cursor.node, literals + item.guard});
    /* w->subset runs parallel to w->pairs, and holds the lexeme's state before each pair's byte. */
    for (uint32_t state = item.at;;) {
        while (w->subset.size < w->pairs.size) LX_PUSH(w->subset, state);
        if (!w->pairs.size) break;
        lx_node_pair pair = w->pairs.at[--w->pairs.size];
        state = lx_target(lx_transition(lexeme, w->subset.at[--w->subset.size], pair.token->byte));
        if (!state) continue;
        if (pair.literal->ends) exits = lx_exits_without(&k->tables->spans, exits, (lx_cursor){pair.token, cursor.ids});
        if (k->by_item && pair.token->ends && !pair.literal->ends) {
            lx_tokens tokens = lx_ids_at(cursor.ids, pair.token);
            LX_APPEND(w->excepted, tokens.ids, tokens.count);
            allow(k, tokens, (lx_item){item.context, item.position, state, 0, (uint32_t)(pair.literal - literals)});
        }
        lx_pair_children(&w->pairs, pair);
    }
    if (w->excepted.size)
        *except = (lx_tokens){LX_COPY(&k->tables->states.arena, w->excepted.at, w->excepted.size), NULL,
                              (uint32_t)w->excepted.size};
    return exits;
}

/* Each key of an object meets the same guard, whose first nodes have all the declared names below them. */
static const lx_exits *guarded_exits(walker *k, const lx_item *item, lx_cursor cursor, const lx_exits *exits,
                                     lx_tokens *except) {
    if (k->by_item || k->tables->network.literals.at[item->guard].fanout < 2)
        return walk_guard(k, *item, cursor, exits, except);
    struct {
        const lx_exits *exits;
        bool is_known;
    } *noted = lx_note(k->tables, (lx_note_key){exits, cursor.node, LX_GUARDED_EXITS, item->guard}, sizeof *noted);
    if (!noted->is_known) noted->exits = walk_guard(k, *item, cursor, exits, except);
    noted->is_known = true;
    return noted->exits;
}

static void walk_lexeme(walker *k, const lx_item *item, lx_cursor cursor) {
    const lx_position *position = lx_position_of(k->tables, item);
    const lx_lexeme *lexeme = position->lexeme;
    if (cursor.node->fanout == 1 && !lx_transition(lexeme, item->at, lx_children(cursor.node)->byte)) return;
    lx_item_set *follow;
    const lx_span *span = lx_item_span(k->tables, item, cursor, k->by_item, &follow);
    const lx_exits *exits = span->exits;
    lx_tokens except = {NULL, NULL, 0};
    uint64_t longest = lexeme->longest_distance;
    if (item->count < position->min) longest += (uint64_t)(position->min - item->count) * lexeme->padding.size;
    if (item->guard != LX_NONE) {
        exits = guarded_exits(k, item, cursor, exits, &except);
        longest += k->tables->network.literals.at[item->guard].height + 1u;
    }
    if (follow->distance != LX_NEVER) {
        k->farthest = LX_MAX(k->farthest, follow->distance + longest);
        for (const lx_group *group = span->groups; group < span->groups + span->group_count; group++) {
            uint32_t length = LX_MIN(item->count + group->length, position->min);
            if (!k->by_item) add_tokens(k, group->tokens);
            else
                add_successor(k, group->tokens, except,
                              (lx_item){item->context, item->position, group->state, length, LX_NONE});
        }
        if (exits && exits->trie.node->ends)
            allow(k, lx_ids_at(exits->trie.ids, exits->trie.node), lx_after(k->tables, item));
    }
    if (span->leaving) lx_merge_bits(undecided_tokens(k), span->leaving, k->vocabulary->words);
    k->lexemes++;
    if (exits) add_task(k, exits->trie, follow);
    for (uint32_t at = 0; at < span->large_exit_count; at++)
        add_task(k, (lx_cursor){span->large_exits[at], cursor.ids}, follow);
    k->lexemes--;
}

static void walk_token(walker *k, const lx_item *item) {
    const lx_position *position = lx_position_of(k->tables, item);
    uint64_t after = lx_distance_after(k->tables, item);
    if (after == LX_NEVER || position->target == LX_NONE) return;
    k->farthest = LX_MAX(k->farthest, after);
    allow(k, lx_token_range(&k->tables->spans, (lx_range){position->min, position->max}, position->count),
          lx_after(k->tables, item));
}

static void write_parts(const lx_tokens *runs, size_t run_count, lx_tokens singles, uint32_t *out, size_t words) {
    bool begins_with_mask = run_count && runs->bits;
    if (begins_with_mask) memcpy(out, runs->bits, words * sizeof *out);
    else memset(out, 0, words * sizeof *out);
    for (size_t at = begins_with_mask; at < run_count; at++) lx_add_tokens(out, words, runs[at]);
    lx_set_bits(out, singles.ids, singles.count);
}

/* A mask needs one way to read a token, and the budget needs them all. */
static void decide_the_rest(walker *k, lx_item_set *state) {
    lx_workspace *w = k->w;
    size_t words = k->vocabulary->words;
    if (k->by_item) {
        lx_run_tokens(k->tables, state, k->undecided, true);
        for (size_t at = 0; at < w->reached.size; at++)
            for (uint32_t index = 0; index < w->reached.at[at].state->size; index++)
                allow(k, w->reached.at[at].tokens, w->reached.at[at].state->items[index]);
        return;
    }
    LX_RESERVE(w->bits, words);
    write_parts(w->runs.at, w->runs.size, (lx_tokens){w->singles.at, NULL, (uint32_t)w->singles.size}, w->bits.at,
                words);
    for (size_t word = 0; word < words; word++) k->undecided[word] &= ~w->bits.at[word];
    uint64_t farthest = lx_run_tokens(k->tables, state, k->undecided, false);
    k->farthest = LX_MAX(k->farthest, farthest);
    lx_merge_bits(w->bits.at, k->undecided, words);
    w->runs.size = w->singles.size = 0;
    uint32_t any = 0;
    for (size_t word = 0; word < words; word++) any |= w->bits.at[word];
    if (any) LX_PUSH(w->runs, (lx_tokens){NULL, lx_shared_mask(&k->tables->spans, w->bits.at), k->vocabulary->size});
}

static uint64_t walk(lx_tables *tables, lx_item_set *state, bool by_item, uint32_t only_token) {
    lx_workspace *w = tables->workspace;
    walker k = {tables, tables->vocabulary, w, by_item, false, 0, 0, NULL, only_token, false};
    lx_seen_reset(&w->walked);
    unsigned passed = 0;
    w->tasks.size = w->pairs.size = w->runs.size = w->singles.size = w->successors.size = 0;
    for (lx_walk_task task = {k.vocabulary->trie, state, 0, false};; task = w->tasks.at[--w->tasks.size]) {
        lx_spend(&tables->work, 4 * (size_t)task.state->size);
        k.lexemes = task.lexemes, k.has_passed = task.has_passed, w->fresh_flags = 0;
        for (const lx_item *item = task.state->items; item < task.state->items + task.state->size; item++) {
            lx_position_kind kind = lx_position_of(tables, item)->kind;
            if (kind == LX_LEXEME) walk_lexeme(&k, item, task.cursor);
            else if (kind == LX_LITERALS || kind == LX_DYNAMIC) walk_literals(&k, *item, task.cursor);
            else if (kind == LX_LIST) walk_heads(&k, *item, task.cursor);
            else if (kind == LX_TOKEN && task.cursor.node == k.vocabulary->trie.node) walk_token(&k, item);
        }
        lx_require(w->runs.size + w->singles.size / 8 + 4 * w->successors.size <= LX_MAX_STEP_WORK / 4, LX_LIMIT);
        passed |= w->fresh_flags;
        if (task.has_passed) passed |= LX_READS_ON | (w->fresh_flags ? LX_PASSES_TWO : 0);
        if (!w->tasks.size) break;
        if (w->walked.size > lx_most_exits(k.vocabulary) && may_set_aside(tables)) {
            memset(undecided_tokens(&k), 0xFF, k.vocabulary->words * sizeof *k.undecided);
            break;
        }
    }
    if (k.undecided) decide_the_rest(&k, state), passed = tables->network.fresh_flags | LX_READS_ON | LX_PASSES_TWO;
    w->fresh_flags = tables->network.fresh_flags ? passed : 0;
    lx_require(!k.lacks_options, LX_NEEDS_OPTIONS);
    return k.farthest;
}

void lx_write_mask(const lx_vocabulary *vocabulary, const lx_mask *mask, uint32_t *out) {
    write_parts(mask->runs, mask->run_count, (lx_tokens){mask->singles, NULL, mask->single_count}, out,
                vocabulary->words);
}

/* Moves the runs that are bit masks to the front and drops their duplicates. Returns whether there are so many parts
 * that they should be merged into one mask. */
static bool tidy_runs(lx_workspace *w, size_t most_listed) {
    size_t masks = 0, listed = w->singles.size;
    for (size_t at = 0; at < w->runs.size; at++) {
        lx_tokens run = w->runs.at[at];
        if (!run.bits) {
            listed += run.count;
            continue;
        }
        bool is_repeat = false;
        for (size_t other = 0; other < LX_MIN(masks, (size_t)MOST_MASKS); other++)
            is_repeat |= w->runs.at[other].bits == run.bits;
        if (is_repeat) {
            w->runs.at[at--] = w->runs.at[--w->runs.size];
        } else {
            w->runs.at[at] = w->runs.at[masks];
            w->runs.at[masks++] = run;
        }
    }
    return masks > MOST_MASKS || listed > most_listed;
}

const lx_mask *lx_mask_of(lx_tables *tables, lx_item_set *state) {
    if (state->mask) return state->mask;
    lx_vocabulary *vocabulary = tables->vocabulary;
    lx_workspace *w = tables->workspace;
    uint64_t farthest = walk(tables, state, false, LX_NONE);
    /* The masks of a long list are used once, and merging would cost each of them a mask's memory. */
    if (tidy_runs(w, tables->network.has_long_list ? vocabulary->size : vocabulary->words + 64)) {
        LX_RESERVE(w->bits, vocabulary->words);
        write_parts(w->runs.at, w->runs.size, (lx_tokens){w->singles.at, NULL, (uint32_t)w->singles.size}, w->bits.at,
                    vocabulary->words);
        w->runs.size = w->singles.size = 0;
        LX_PUSH(w->runs, (lx_tokens){NULL, lx_shared_mask(&tables->spans, w->bits.at), vocabulary->size});
    }
    lx_mask *mask = lx_allocate(&tables->states.arena, 1, sizeof *mask + w->runs.size * sizeof *mask->runs);
    *mask = (lx_mask){farthest, LX_COPY(&tables->states.arena, w->singles.at, w->singles.size),
                      (uint32_t)w->singles.size, (uint32_t)w->runs.size, w->fresh_flags};
    for (size_t at = 0; at < w->runs.size; at++) mask->runs[at] = w->runs.at[at];
    return state->mask = mask;
}

lx_successors *lx_find_successors(lx_tables *tables, lx_item_set *state, uint32_t token) {
    lx_workspace *w = tables->workspace;
    walk(tables, state, true, token);
    lx_successors *successors =
        lx_allocate(&tables->states.arena, 1, sizeof *successors + w->successors.size * sizeof *successors->at);
    for (successors->count = 0; successors->count < w->successors.size; successors->count++)
        successors->at[successors->count] = w->successors.at[successors->count];
    return successors;
}
