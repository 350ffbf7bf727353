/* Computes a span by running a lexeme's DFA over a trie of tokens.
 *
 * From the root of the vocabulary, or one byte below it, that walk would visit up to a quarter of a million nodes.
 * There it goes class by class instead, and walks only the buckets that class_shortcut.c cannot decide by length. */
#include "lexeme/span.h"

typedef struct {
    const lx_vocabulary *vocabulary;
    lx_span_store *store;
    lx_span_scratch *scratch;
    lx_lexeme *lexeme;
    lx_span_key key;
    const uint32_t *ids; /* of the trie being walked */
    bool is_followed;
    size_t most_exits; /* past this many, the walk gives up */
    bool is_large_exit[256];
    uint32_t most_room;
    size_t visit_count;
    /* The class effect that was looked up last. Most heads of a class lead to the same state. */
    lx_class_effect effect;
    uint32_t effect_state;
    int effect_class;
} span_walk;

static uint32_t group_for(span_walk *w, uint32_t state, uint32_t length) {
    lx_span_scratch *scratch = w->scratch;
    if (!w->key.by_state) return 0;
    length = LX_MIN(length, w->key.shortfall);
    /* Each state's groups are a linked list. `group_of_state` is not cleared between spans, so a head is valid only if
     * it names a group of this state. */
    uint32_t newest = scratch->group_of_state.at[state];
    if (newest >= scratch->groups.size || scratch->groups.at[newest].state != state) newest = LX_NONE;
    for (uint32_t group = newest; group != LX_NONE; group = scratch->older_group.at[group])
        if (scratch->groups.at[group].length == length) return group;
    LX_PUSH(scratch->older_group, newest);
    LX_PUSH(scratch->groups, (lx_group){{NULL, NULL, 0}, state, length});
    return scratch->group_of_state.at[state] = (uint32_t)scratch->groups.size - 1;
}

static void add_piece(span_walk *w, lx_tokens tokens, uint32_t group, bool removes) {
    if (!tokens.count) return;
    LX_PUSH(w->scratch->pieces, (lx_piece){tokens, group, removes});
    w->scratch->groups.at[group].tokens.count += removes ? 0 - tokens.count : tokens.count;
}

static uint32_t length_after(const span_walk *w, uint32_t length, uint32_t transition) {
    return w->lexeme->key.counts_tokens ? 1 : length + transition / LX_BEGINS_CHARACTER;
}

/* Records the tokens that end at this node, if the lexeme can still be finished within its bounds. One that closes a
 * JSON string is recorded as an empty remainder, so that excluded strings can be filtered out of the exits alone. */
static void end_tokens_at(span_walk *w, lx_visit visit) {
    const lx_lexeme_state *state = &w->lexeme->states[visit.state];
    bool is_short = visit.length < w->key.shortfall;
    if (state->distance == LX_NONE || visit.length + state->steps > w->key.room) return;
    if (is_short && !(state->continues && w->lexeme->padding.size)) return;
    w->most_room = LX_MAX(w->most_room, visit.length + state->steps);
    lx_tokens tokens = lx_ids_at(w->ids, visit.node);
    if (state->accepting && w->lexeme->key.spelling != LX_TEXT) {
        for (uint32_t at = 0; at < tokens.count; at++)
            LX_PUSH(w->scratch->remainders, (lx_remainder){tokens.ids[at], 0});
    } else {
        add_piece(w, tokens, group_for(w, visit.state, visit.length), false);
    }
}

static bool may_leave(const span_walk *w, uint32_t state, uint32_t length) {
    return w->is_followed && w->lexeme->states[state].accepting && length >= w->key.shortfall;
}

static bool has_given_up(const span_walk *w) { return w->scratch->remainders.size > w->most_exits; }

/* Records the tokens that go on past the lexeme's end at this node, with a byte that may follow the lexeme. */
static void leave_at(span_walk *w, lx_visit visit) {
    if (has_given_up(w)) return;
    w->most_room = LX_MAX(w->most_room, visit.length);
    const lx_trie_node *child = lx_children(visit.node);
    for (const lx_trie_node *end = child + visit.node->fanout; child < end; child++)
        if (lx_has_bit(w->key.follow.bits, child->byte)) lx_gather_remainders(w->store, (lx_cursor){child, w->ids}, 1);
}

/* Takes a transition into the trie node `node`. `is_first` marks the walk's first byte, where large exits are. */
static inline void enter(span_walk *w, const lx_trie_node *node, uint32_t transition, uint32_t length, bool is_first) {
    lx_visit visit = {node, lx_target(transition), length_after(w, length, transition)};
    if (visit.length > w->key.room) return;
    if (node->ends) end_tokens_at(w, visit);
    if (!node->fanout) return;
    if (may_leave(w, visit.state, visit.length) && !(is_first && w->is_large_exit[node->byte])) leave_at(w, visit);
    if (w->lexeme->states[visit.state].continues) LX_PUSH(w->scratch->visits, visit);
}

static void enter_sparse_children(span_walk *w, lx_visit visit, bool is_first) {
    const lx_trie_node *child = lx_children(visit.node);
    for (const lx_trie_node *end = child + visit.node->fanout; child < end; child++) {
        uint32_t transition = lx_sparse_transition(w->lexeme, visit.state, child->byte);
        if (transition) enter(w, child, transition, visit.length, is_first);
    }
}

static inline void enter_children(span_walk *w, lx_visit visit, bool is_first) {
    if (!w->lexeme->transitions) {
        enter_sparse_children(w, visit, is_first);
        return;
    }
    const uint32_t *next = w->lexeme->transitions + (size_t)visit.state * w->lexeme->class_count;
    const lx_trie_node *child = lx_children(visit.node);
    for (const lx_trie_node *end = child + visit.node->fanout; child < end; child++) {
        uint32_t transition = next[w->lexeme->classes[child->byte]];
        if (transition) enter(w, child, transition, visit.length, is_first);
    }
}

static void finish_visits(span_walk *w) {
    for (; w->scratch->visits.size && !has_given_up(w); w->visit_count++)
        enter_children(w, w->scratch->visits.at[--w->scratch->visits.size], false);
}

/* How to handle one bucket of tokens: `node` is its head, and `transition` leads to the state before its bodies. */
typedef struct {
    const lx_trie_node *node;
    uint32_t transition;
    uint32_t longest; /* the longest body that is allowed, or LX_NONE if the bucket needs a walk */
    uint32_t only_state;
} shortcut;

static shortcut find_shortcut(span_walk *w, int class_index, const lx_trie_node *node, uint32_t transition,
                              bool reads_head) {
    const lx_token_class *token_class = &w->vocabulary->token_classes[class_index];
    const lx_lexeme *lexeme = w->lexeme;
    shortcut result = {node, transition, LX_NONE, 0};
    uint32_t state = lx_target(transition), length = length_after(w, 0, transition);
    uint32_t longest = token_class->buckets[node->byte].longest;
    if (!lx_is_boundary(lexeme, state) || (w->key.shortfall && !lexeme->padding.size)) return result;

    if (state != w->effect_state || class_index != w->effect_class)
        w->effect =
            lx_class_effect_of(w->lexeme, w->effect_state = state, w->vocabulary, w->effect_class = class_index);
    const lx_class_effect *effect = &w->effect;
    bool head_leaves = reads_head && lexeme->states[state].accepting && !w->is_large_exit[node->byte];
    if ((effect->accepts || head_leaves) && lx_byte_sets_meet(&w->key.follow, &token_class->first_bytes)) return result;
    if (effect->allowed_length < longest && !effect->longer_fail) return result;
    longest = LX_MIN(longest, effect->allowed_length);
    if (longest && w->key.by_state && !effect->only_state) return result;

    uint32_t fixed = length + effect->most_steps, most_room = fixed + (lexeme->key.counts_tokens ? 0 : longest);
    if (longest && most_room > w->key.room) {
        if (effect->least_steps != effect->most_steps) return result;
        longest = w->key.room > fixed ? w->key.room - fixed : 0;
    }
    if (longest) w->most_room = LX_MAX(w->most_room, most_room);
    result.longest = longest;
    result.only_state = effect->only_state;
    return result;
}

static lx_tokens bodies(const lx_bucket *bucket, uint32_t above, uint32_t longest) {
    return (lx_tokens){bucket->ids + bucket->ends[above], NULL, bucket->ends[longest] - bucket->ends[above]};
}

static void take_bucket(span_walk *w, const lx_bucket *bucket, shortcut v) {
    uint32_t length = length_after(w, 0, v.transition), done = 0;
    while (done < v.longest) {
        uint32_t next = w->key.by_state && length + done + 1 < w->key.shortfall ? done + 1 : v.longest;
        lx_tokens tokens = bodies(bucket, done, next);
        if (tokens.count) add_piece(w, tokens, group_for(w, v.only_state, length + next), false);
        done = next;
    }
}

/* Adds the buckets that have a shortcut. If most of the class goes to one group, it is quicker to take the class's
 * whole mask and remove the rest. */
static void take_buckets(span_walk *w, const lx_token_class *token_class, const shortcut *shortcuts, unsigned count) {
    uint32_t taken = 0, only_state = 0;
    bool is_one_group = !w->key.by_state || w->key.shortfall <= 1;
    for (const shortcut *v = shortcuts; v < shortcuts + count; v++) {
        if (v->longest == LX_NONE || !v->longest) continue;
        is_one_group &= !w->key.by_state || !taken || v->only_state == only_state;
        taken += token_class->buckets[v->node->byte].ends[v->longest];
        only_state = v->only_state;
    }
    bool by_mask = is_one_group && taken > token_class->tokens.count / 2 && taken > lx_longest_list(w->vocabulary);
    uint32_t group = by_mask ? group_for(w, only_state, 1) : 0;
    if (by_mask) add_piece(w, token_class->tokens, group, false);
    for (const shortcut *v = shortcuts; v < shortcuts + count; v++) {
        const lx_bucket *bucket = &token_class->buckets[v->node->byte];
        if (by_mask) add_piece(w, bodies(bucket, v->longest == LX_NONE ? 0 : v->longest, bucket->longest), group, true);
        else if (v->longest != LX_NONE) take_bucket(w, bucket, *v);
    }
}

/* Handles one class from the root of the vocabulary, where the lexeme reads each token's head as well as its body. */
static void walk_class(span_walk *w, int index) {
    const lx_token_class *token_class = &w->vocabulary->token_classes[index];
    const lx_trie_node *root = token_class->trie.node;
    shortcut shortcuts[LX_HEAD_COUNT];
    unsigned count = 0;
    for (const lx_trie_node *head = lx_children(root); count < root->fanout; head++) {
        uint32_t transition = lx_transition(w->lexeme, w->key.state, head->byte);
        shortcuts[count++] = transition ? find_shortcut(w, index, head, transition, true) : (shortcut){head, 0, 0, 0};
    }
    take_buckets(w, token_class, shortcuts, count);
    for (const shortcut *v = shortcuts; v < shortcuts + count; v++)
        if (v->longest == LX_NONE) enter(w, v->node, v->transition, 0, true);
}

/* Handles one bucket whose head is already read, or that has none. */
static void walk_bucket(span_walk *w, int index, const lx_trie_node *node) {
    const lx_token_class *token_class = &w->vocabulary->token_classes[index];
    shortcut v =
        token_class->alphabet ? find_shortcut(w, index, node, w->key.state, false) : (shortcut){node, 0, LX_NONE, 0};
    if (v.longest == LX_NONE) enter_children(w, (lx_visit){node, w->key.state, 0}, true);
    else take_bucket(w, &token_class->buckets[node->byte], v);
}

/* `head` is the byte that is read already, or LX_NONE. */
static void walk_classes(span_walk *w, uint32_t head) {
    for (int index = 0; index < LX_TOKEN_CLASS_COUNT && !has_given_up(w); index++) {
        const lx_token_class *token_class = &w->vocabulary->token_classes[index];
        const lx_trie_node *root = token_class->trie.node, *bucket;
        w->ids = token_class->trie.ids;
        if (head != LX_NONE) {
            if ((bucket = lx_child(root, head)) != NULL) walk_bucket(w, index, bucket);
        } else if (token_class->alphabet && !token_class->headless) {
            walk_class(w, index);
        } else {
            walk_bucket(w, index, root);
        }
        finish_visits(w);
    }
}

static void find_large_exits(span_walk *w, lx_span *span) {
    const lx_trie_node *large_exits[256], *child = lx_children(w->key.node);
    uint32_t least = LX_MAX(w->vocabulary->size / 8, 1024);
    if (w->lexeme->key.spelling != LX_TEXT) return;
    for (const lx_trie_node *end = child + w->key.node->fanout; child < end; child++) {
        uint32_t transition = lx_transition(w->lexeme, w->key.state, child->byte);
        uint32_t length = length_after(w, 0, transition);
        if (length > w->key.room || !may_leave(w, lx_target(transition), length)) continue;
        if (lx_ids_under(w->ids, child).count < least) continue;
        w->most_room = LX_MAX(w->most_room, length);
        w->is_large_exit[child->byte] = true;
        large_exits[span->large_exit_count++] = child;
    }
    span->large_exits = LX_COPY(lx_record_arena(&w->store->records), large_exits, span->large_exit_count);
}

/* Turns the pieces into each group's list or mask. Pieces that remove tokens come only in groups large enough for a
 * mask, and before any piece that adds those tokens back. */
static void gather_groups(span_walk *w, lx_span *span) {
    lx_span_store *store = w->store;
    lx_span_scratch *scratch = w->scratch;
    size_t words = w->vocabulary->words, mask_count = 0;
    uint32_t longest_list = lx_longest_list(w->vocabulary);
    lx_group *groups = scratch->groups.at, *end = groups + scratch->groups.size;
    for (const lx_group *group = groups; group < end; group++) mask_count += group->tokens.count > longest_list;
    LX_RESERVE(scratch->bits, mask_count * words);
    uint32_t *bits = scratch->bits.at;
    for (lx_group *group = groups; group < end; group++) {
        if (group->tokens.count > longest_list) {
            group->tokens.bits = memset(bits, 0, words * sizeof *bits);
            bits += words;
        } else {
            group->tokens =
                (lx_tokens){LX_NEW(lx_record_arena(&store->records), uint32_t, group->tokens.count), NULL, 0};
        }
    }
    for (size_t index = 0; index < scratch->pieces.size; index++) {
        const lx_piece *piece = &scratch->pieces.at[index];
        lx_tokens *into = &groups[piece->group].tokens;
        for (uint32_t at = 0; !into->bits && at < piece->tokens.count; at++)
            ((uint32_t *)into->ids)[into->count++] = piece->tokens.ids[at];
        for (uint32_t at = 0; piece->removes && at < piece->tokens.count; at++)
            lx_clear_bit((uint32_t *)into->bits, piece->tokens.ids[at]);
        if (into->bits && !piece->removes) lx_add_tokens((uint32_t *)into->bits, words, piece->tokens);
    }
    for (lx_group *group = groups; group < end; group++) {
        if (group->tokens.bits) group->tokens.bits = lx_shared_mask(store, group->tokens.bits);
        if (group->tokens.count) groups[span->group_count++] = *group;
    }
    span->groups = LX_COPY(lx_record_arena(&store->records), groups, span->group_count);
}

static void walk_tokens(span_walk *w, const uint32_t *ids) {
    lx_span_scratch *scratch = w->scratch;
    const lx_span_key *key = &w->key;
    const lx_trie_node *root = w->vocabulary->trie.node;
    scratch->groups.size = scratch->older_group.size = scratch->pieces.size = scratch->visits.size = 0;
    scratch->remainders.size = w->visit_count = 0;
    LX_RESERVE(scratch->groups, 1);
    if (!key->by_state) LX_PUSH(scratch->groups, (lx_group){{NULL, NULL, 0}, 0, 0});
    while (key->by_state && scratch->group_of_state.size < key->lexeme->state_count)
        LX_PUSH(scratch->group_of_state, 0);
    if (key->node == root) {
        walk_classes(w, LX_NONE);
    } else if (key->node->byte < LX_HEAD_COUNT && key->node == lx_child(root, key->node->byte)) {
        walk_classes(w, key->node->byte);
    } else {
        enter_children(w, (lx_visit){key->node, key->state, 0}, true);
        finish_visits(w);
        /* A token may be in a trie of remainders several times, and so leave the lexeme twice at the same byte. */
        if (ids != w->vocabulary->trie.ids && !has_given_up(w)) lx_sort_remainders(&scratch->remainders);
    }
    lx_spend(w->store->work, w->visit_count / 8 + (scratch->pieces.size + scratch->remainders.size) / 4);
}

/* `leaving` is that of the span with no maximum, if it is known to have one. */
static lx_span compute_span(lx_span_store *store, const lx_span_key *key, const uint32_t *ids,
                            const uint32_t *leaving) {
    span_walk w = {store->vocabulary, store, store->scratch, key->lexeme, *key, .ids = ids};
    w.is_followed = lx_byte_sets_meet(&key->follow, &key->follow);
    w.most_exits = key->keeps_exits || key->lexeme->key.spelling != LX_TEXT ? SIZE_MAX : lx_most_exits(w.vocabulary);
    lx_span span = {.key = *key, .leaving = leaving};
    find_large_exits(&w, &span);
    if (!leaving) {
        walk_tokens(&w, ids);
        if (has_given_up(&w)) span.leaving = lx_leaving_tokens(store, key, ids, w.is_large_exit);
    }
    if (span.leaving) {
        w.is_followed = false;
        w.key.follow = (lx_byte_set){{0}};
        walk_tokens(&w, ids);
    }
    gather_groups(&w, &span);
    span.exits = lx_shared_exits(store);
    span.most_room = w.most_room;
    return span;
}

static const lx_span *find_or_compute(lx_span_store *store, const lx_span_key *key, const uint32_t *ids,
                                      const uint32_t *leaving) {
    const lx_span *known = lx_span_find(store, key);
    if (known) return known;
    lx_span span = compute_span(store, key, ids, leaving);
    return lx_span_keep(store, &span);
}

/* Most maximum lengths are too far away to matter, and those all share the span with no maximum. If the span with no
 * bounds at all has too many exits, the others do not look for theirs. */
const lx_span *lx_span_of(lx_span_store *store, const lx_span_key *key, const uint32_t *ids) {
    if (key->room == LX_NONE && !key->shortfall) return find_or_compute(store, key, ids, NULL);
    lx_span_key looser = *key;
    looser.room = LX_NONE;
    const uint32_t *leaving = NULL;
    if (key->shortfall && key->lexeme->key.spelling == LX_TEXT) {
        looser.shortfall = 0;
        leaving = find_or_compute(store, &looser, ids, NULL)->leaving;
        looser.shortfall = key->shortfall;
    }
    const lx_span *span = find_or_compute(store, &looser, ids, leaving);
    return key->room >= span->most_room ? span : find_or_compute(store, key, ids, span->leaving);
}
