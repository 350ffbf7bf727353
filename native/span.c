/* Computes a span by walking a trie of tokens through a lexeme.
 *
 * At the root of the vocabulary and just below it, where a walk would visit up to a quarter of a million nodes, it goes
 * shape by shape and takes whole the families that the lexeme treats evenly. */
#include "cache.h"

typedef struct {
    lx_vocabulary *vocabulary;
    lx_span_store *store;
    lx_lexeme *lexeme;
    lx_span_key key;
    const uint32_t *ids; /* of the trie being walked */
    bool is_followed;
    bool has_door[256];
    uint32_t most_room;
    size_t visit_count;
} walk;

static uint32_t group_for(walk *w, uint32_t state, uint32_t length) {
    lx_span_store *store = w->store;
    if (!w->key.by_state) return 0;
    length = LX_MIN(length, w->key.shortfall);
    /* Each state's groups form a list. Its head is never cleared, so it counts only if it points back. */
    uint32_t newest = store->group_of_state.at[state];
    if (newest >= store->groups.size || store->groups.at[newest].state != state) newest = LX_NONE;
    for (uint32_t group = newest; group != LX_NONE; group = store->older_group.at[group])
        if (store->groups.at[group].length == length) return group;
    LX_PUSH(store->older_group, newest);
    LX_PUSH(store->groups, (lx_group){{NULL, NULL, 0}, state, length});
    return store->group_of_state.at[state] = (uint32_t)store->groups.size - 1;
}

static void add_piece(walk *w, lx_tokens tokens, uint32_t group, bool removes) {
    if (!tokens.count) return;
    LX_PUSH(w->store->pieces, (lx_piece){tokens, group, removes});
    w->store->groups.at[group].tokens.count += removes ? 0 - tokens.count : tokens.count;
}

static uint32_t length_after(const walk *w, uint32_t length, uint32_t transition) {
    return w->lexeme->key.counts_tokens ? 1 : length + transition / LX_COUNTS;
}

static void end_tokens_at(walk *w, lx_visit visit) {
    const lx_lexeme_state *state = &w->lexeme->states[visit.state];
    bool is_short = visit.length < w->key.shortfall;
    if (state->distance == LX_NONE || visit.length + state->steps > w->key.room) return;
    if (is_short && !(state->continues && w->lexeme->padding.size)) return;
    w->most_room = LX_MAX(w->most_room, visit.length + state->steps);
    lx_tokens tokens = lx_ids_at(w->ids, visit.node);
    if (state->accepting && w->lexeme->key.spelling != LX_TEXT) {
        for (uint32_t at = 0; at < tokens.count; at++) LX_PUSH(w->store->remainders, (lx_remainder){tokens.ids[at], 0});
    } else {
        add_piece(w, tokens, group_for(w, visit.state, visit.length), false);
    }
}

static bool may_leave(const walk *w, uint32_t state, uint32_t length) {
    return w->is_followed && w->lexeme->states[state].accepting && length >= w->key.shortfall;
}

static void leave_at(walk *w, lx_visit visit) {
    w->most_room = LX_MAX(w->most_room, visit.length);
    const lx_node *child = lx_children(visit.node);
    for (const lx_node *end = child + visit.node->fanout; child < end; child++)
        if (lx_has_bit(w->key.follow.bits, child->byte)) lx_gather_remainders(w->store, (lx_cursor){child, w->ids}, 1);
}

/* Steps into `node`. The root's children may be doors. */
static inline void enter(walk *w, const lx_node *node, uint32_t transition, uint32_t length, bool is_first) {
    lx_visit visit = {node, lx_target(transition), length_after(w, length, transition)};
    if (visit.length > w->key.room) return;
    if (node->ends) end_tokens_at(w, visit);
    if (!node->fanout) return;
    if (may_leave(w, visit.state, visit.length) && !(is_first && w->has_door[node->byte])) leave_at(w, visit);
    if (w->lexeme->states[visit.state].continues) LX_PUSH(w->store->visits, visit);
}

static inline void enter_children(walk *w, lx_visit visit, bool is_first) {
    const uint32_t *next = w->lexeme->transitions + (size_t)visit.state * w->lexeme->class_count;
    const lx_node *child = lx_children(visit.node);
    for (const lx_node *end = child + visit.node->fanout; child < end; child++) {
        uint32_t transition = next[w->lexeme->classes[child->byte]];
        if (transition) enter(w, child, transition, visit.length, is_first);
    }
}

static void finish_visits(walk *w) {
    for (; w->store->visits.size; w->visit_count++)
        enter_children(w, w->store->visits.at[--w->store->visits.size], false);
}

/* A family after its head. */
typedef struct {
    const lx_node *node;
    uint32_t transition;
    uint32_t longest; /* the longest body that is allowed, or LX_NONE if the family needs a walk */
    uint32_t settles;
} verdict;

static verdict judge(walk *w, int shape_index, const lx_node *node, uint32_t transition, bool reads_head) {
    const lx_shape *shape = &w->vocabulary->shapes[shape_index];
    const lx_lexeme *lexeme = w->lexeme;
    verdict result = {node, transition, LX_NONE, 0};
    uint32_t state = lx_target(transition), length = length_after(w, 0, transition);
    uint32_t longest = shape->families[node->byte].longest;
    if (!lx_is_point(lexeme, state) || (w->key.shortfall && !lexeme->padding.size)) return result;

    const lx_evenness *even = lx_evenness_of(w->lexeme, state, w->vocabulary, shape_index);
    bool head_leaves = reads_head && lexeme->states[state].accepting && !w->has_door[node->byte];
    if ((even->accepts || head_leaves) && lx_byte_sets_meet(&w->key.follow, &shape->first_bytes)) return result;
    if (even->alive < longest && !even->then_dead) return result;
    longest = LX_MIN(longest, even->alive);
    if (longest && w->key.by_state && !even->settles) return result;

    uint32_t fixed = length + even->most_steps, most_room = fixed + (lexeme->key.counts_tokens ? 0 : longest);
    if (longest && most_room > w->key.room) {
        if (even->least_steps != even->most_steps) return result;
        longest = w->key.room > fixed ? w->key.room - fixed : 0;
    }
    if (longest) w->most_room = LX_MAX(w->most_room, most_room);
    result.longest = longest;
    result.settles = even->settles;
    return result;
}

static lx_tokens bodies(const lx_family *family, uint32_t above, uint32_t longest) {
    return (lx_tokens){family->ids + family->ends[above], NULL, family->ends[longest] - family->ends[above]};
}

static void take_family(walk *w, const lx_family *family, verdict v) {
    uint32_t length = length_after(w, 0, v.transition), done = 0;
    while (done < v.longest) {
        uint32_t next = w->key.by_state && length + done + 1 < w->key.shortfall ? done + 1 : v.longest;
        lx_tokens tokens = bodies(family, done, next);
        if (tokens.count) add_piece(w, tokens, group_for(w, v.settles, length + next), false);
        done = next;
    }
}

/* Where most of a shape goes to one group, it is quicker to take the shape's mask and remove the rest. */
static void take_families(walk *w, const lx_shape *shape, const verdict *verdicts, unsigned count) {
    uint32_t taken = 0, settles = 0;
    bool is_one_group = !w->key.by_state || w->key.shortfall <= 1;
    for (const verdict *v = verdicts; v < verdicts + count; v++) {
        if (v->longest == LX_NONE || !v->longest) continue;
        is_one_group &= !w->key.by_state || !taken || v->settles == settles;
        taken += shape->families[v->node->byte].ends[v->longest];
        settles = v->settles;
    }
    bool by_mask = is_one_group && taken > shape->tokens.count / 2 && taken > lx_longest_list(w->vocabulary);
    uint32_t group = by_mask ? group_for(w, settles, 1) : 0;
    if (by_mask) add_piece(w, shape->tokens, group, false);
    for (const verdict *v = verdicts; v < verdicts + count; v++) {
        const lx_family *family = &shape->families[v->node->byte];
        if (by_mask) add_piece(w, bodies(family, v->longest == LX_NONE ? 0 : v->longest, family->longest), group, true);
        else if (v->longest != LX_NONE) take_family(w, family, *v);
    }
}

/* The lexeme reads the heads too. */
static void walk_shape(walk *w, int index) {
    const lx_shape *shape = &w->vocabulary->shapes[index];
    const lx_node *root = shape->trie.node;
    verdict verdicts[LX_HEAD_COUNT];
    unsigned count = 0;
    for (const lx_node *head = lx_children(root); count < root->fanout; head++) {
        uint32_t transition = lx_transition(w->lexeme, w->key.state, head->byte);
        verdicts[count++] = transition ? judge(w, index, head, transition, true) : (verdict){head, 0, 0, 0};
    }
    take_families(w, shape, verdicts, count);
    for (const verdict *v = verdicts; v < verdicts + count; v++)
        if (v->longest == LX_NONE) enter(w, v->node, v->transition, 0, true);
}

/* The lexeme begins at the bodies of one family. */
static void walk_family(walk *w, int index, const lx_node *node) {
    const lx_shape *shape = &w->vocabulary->shapes[index];
    verdict v = shape->alphabet ? judge(w, index, node, w->key.state, false) : (verdict){node, 0, LX_NONE, 0};
    if (v.longest == LX_NONE) enter_children(w, (lx_visit){node, w->key.state, 0}, true);
    else take_family(w, &shape->families[node->byte], v);
}

/* `head` is the byte that is read already, or LX_NONE. */
static void walk_shapes(walk *w, uint32_t head) {
    for (int index = 0; index < LX_SHAPE_COUNT; index++) {
        const lx_shape *shape = &w->vocabulary->shapes[index];
        const lx_node *root = shape->trie.node, *family;
        w->ids = shape->trie.ids;
        if (head != LX_NONE) {
            if ((family = lx_child(root, head)) != NULL) walk_family(w, index, family);
        } else if (shape->alphabet && !shape->headless) {
            walk_shape(w, index);
        } else {
            walk_family(w, index, root);
        }
        finish_visits(w);
    }
}

static void find_doors(walk *w, lx_span *span) {
    const lx_node *doors[256], *child = lx_children(w->key.node);
    uint32_t least = LX_MAX(w->vocabulary->size / 8, 1024);
    if (w->lexeme->key.spelling != LX_TEXT) return;
    for (const lx_node *end = child + w->key.node->fanout; child < end; child++) {
        uint32_t transition = lx_transition(w->lexeme, w->key.state, child->byte);
        uint32_t length = length_after(w, 0, transition);
        if (length > w->key.room || !may_leave(w, lx_target(transition), length)) continue;
        if (lx_ids_under(w->ids, child).count < least) continue;
        w->most_room = LX_MAX(w->most_room, length);
        w->has_door[child->byte] = true;
        doors[span->door_count++] = child;
    }
    span->doors = LX_COPY(&w->store->arena, doors, span->door_count);
}

/* Turns the pieces into each group's list or mask. Pieces that remove tokens come only in groups large enough for a
 * mask, and before any piece that adds those tokens back. */
static void gather_groups(walk *w, lx_span *span) {
    lx_span_store *store = w->store;
    size_t words = w->vocabulary->words, mask_count = 0;
    uint32_t longest_list = lx_longest_list(w->vocabulary);
    lx_group *groups = store->groups.at, *end = groups + store->groups.size;
    for (const lx_group *group = groups; group < end; group++) mask_count += group->tokens.count > longest_list;
    LX_RESERVE(store->bits, mask_count * words);
    uint32_t *bits = store->bits.at;
    for (lx_group *group = groups; group < end; group++) {
        if (group->tokens.count > longest_list) {
            group->tokens.bits = memset(bits, 0, words * sizeof *bits);
            bits += words;
        } else {
            group->tokens = (lx_tokens){LX_NEW(&store->arena, uint32_t, group->tokens.count), NULL, 0};
        }
    }
    for (size_t index = 0; index < store->pieces.size; index++) {
        const lx_piece *piece = &store->pieces.at[index];
        lx_tokens *into = &groups[piece->group].tokens;
        for (uint32_t at = 0; !into->bits && at < piece->tokens.count; at++)
            ((uint32_t *)into->ids)[into->count++] = piece->tokens.ids[at];
        for (uint32_t at = 0; piece->removes && at < piece->tokens.count; at++)
            lx_clear_bit((uint32_t *)into->bits, piece->tokens.ids[at]);
        if (into->bits && !piece->removes) lx_add_tokens((uint32_t *)into->bits, words, piece->tokens);
    }
    for (lx_group *group = groups; group < end; group++) {
        if (group->tokens.bits) group->tokens.bits = lx_shared_mask(w->vocabulary, group->tokens.bits);
        if (group->tokens.count) groups[span->group_count++] = *group;
    }
    span->groups = LX_COPY(&store->arena, groups, span->group_count);
}

lx_span lx_span_compute(lx_vocabulary *vocabulary, const lx_span_key *key, const uint32_t *ids) {
    lx_span_store *store = &vocabulary->cache->spans;
    walk w = {.vocabulary = vocabulary, .store = store, .lexeme = key->lexeme, .key = *key, .ids = ids};
    w.is_followed = lx_byte_sets_meet(&key->follow, &key->follow);
    store->groups.size = store->older_group.size = store->pieces.size = store->visits.size = store->remainders.size = 0;
    LX_RESERVE(store->groups, 1);
    if (!key->by_state) LX_PUSH(store->groups, (lx_group){{NULL, NULL, 0}, 0, 0});
    while (key->by_state && store->group_of_state.size < key->lexeme->state_count) LX_PUSH(store->group_of_state, 0);

    lx_span span = {.key = *key};
    find_doors(&w, &span);
    const lx_node *root = vocabulary->trie.node;
    if (key->node == root) {
        walk_shapes(&w, LX_NONE);
    } else if (key->node->byte < LX_HEAD_COUNT && key->node == lx_child(root, key->node->byte)) {
        walk_shapes(&w, key->node->byte);
    } else {
        enter_children(&w, (lx_visit){key->node, key->state, 0}, true);
        finish_visits(&w);
        /* A trie of remainders may hold a token several times, and these may leave the lexeme at the same byte. */
        if (ids != vocabulary->trie.ids) lx_sort_remainders(&store->remainders);
    }
    lx_spend(vocabulary->cache, w.visit_count / 8 + (store->pieces.size + store->remainders.size) / 4);
    gather_groups(&w, &span);
    span.exits = lx_shared_exits(vocabulary);
    span.most_room = w.most_room;
    return span;
}
