/* Finds the shortest text that finishes one terminal and that the vocabulary can spell. For literals that is a path in
 * their trie. For a lexeme it is the path of shortest_path.c, padded to the minimum length, with a detour if it would
 * spell an excluded string. */
#include "grammar/network.h"

/* The distance from `node` to the end of a literal, given its descendants' distances. *unit is the first unit (see
 * vocabulary.h) on that path, and its `transition` is the index of the node after it. */
static uint32_t nearest_through_unit(const lx_network *network, const lx_vocabulary *vocabulary,
                                     const lx_trie_node *node, lx_path_step *unit) {
    uint32_t least = LX_NONE;
    const lx_trie_node *child = lx_children(node);
    for (const lx_trie_node *end = child + node->fanout; child < end; child++) {
        uint32_t index = (uint32_t)(child - network->literals.at);
        if (!vocabulary->has_byte[child->byte] || child->distance >= least - 1) continue;
        least = child->distance + 1;
        *unit = (lx_path_step){index, 1, {(uint8_t)child->byte}};
    }
    if (!vocabulary->wide_units.count) return least;

    /* A depth-first walk of both tries within one character, which has at most four bytes. */
    const lx_trie_node *literal[5] = {node}, *token[5] = {vocabulary->trie.node};
    unsigned tried[5] = {0};
    lx_path_step path = {0};
    for (unsigned depth = 0; depth || tried[0] < node->fanout;) {
        if (depth == 4 || tried[depth] == literal[depth]->fanout) {
            depth--;
            continue;
        }
        child = lx_children(literal[depth]) + tried[depth]++;
        const lx_trie_node *match = child->byte < 0x80 ? NULL : lx_child(token[depth], child->byte);
        if (!match || (depth && !lx_continues_character(child->byte))) continue;
        path.bytes[depth++] = (uint8_t)child->byte;
        literal[depth] = child, token[depth] = match, tried[depth] = 0;
        path.size = (uint8_t)depth;
        path.transition = (uint32_t)(child - network->literals.at);
        if (match->ends && (uint64_t)child->distance + depth < least) {
            least = child->distance + depth;
            *unit = path;
        }
    }
    return least;
}

void lx_measure_literals(lx_network *network, const lx_vocabulary *vocabulary, uint32_t root) {
    for (size_t index = network->literals.size; index-- > root;) {
        lx_trie_node *node = &network->literals.at[index];
        const lx_trie_node *child = lx_children(node);
        if (node->ends) node->distance = 0;
        else if (node->fanout == 1 && vocabulary->has_byte[child->byte] && child->distance != LX_NONE)
            node->distance = child->distance + 1;
        else node->distance = nearest_through_unit(network, vocabulary, node, &(lx_path_step){0});
    }
}

uint32_t lx_add_literals(lx_network *network, const lx_vocabulary *vocabulary, lx_trie_builder *builder,
                         lx_string *strings, size_t count) {
    uint32_t root = lx_trie_append(builder, strings, count, &network->literals);
    lx_measure_literals(network, vocabulary, root);
    return root;
}

void lx_complete_literal(const lx_network *network, const lx_vocabulary *vocabulary, uint32_t node, lx_bytes *text) {
    for (lx_path_step unit = {0}; !network->literals.at[node].ends; node = unit.transition) {
        nearest_through_unit(network, vocabulary, &network->literals.at[node], &unit);
        LX_APPEND(*text, unit.bytes, unit.size);
    }
}

static bool path_is_excluded(const lx_lexeme *lexeme, uint32_t state, const lx_trie_node *guard) {
    while (guard && !lexeme->states[state].accepting) {
        guard = lx_descend(guard, lexeme->first_steps[state].bytes, lexeme->first_steps[state].size);
        state = lx_target(lexeme->first_steps[state].transition);
    }
    return guard != NULL;
}

/* The detour: takes bytes until the text is a prefix of no excluded string. A lexeme with excluded strings has
 * infinitely many completions from every state, so a greedy choice cannot get stuck. Returns the number of bytes,
 * appends them to `text` unless it is NULL, and moves *state past them. */
static uint64_t leave_guard(const lx_lexeme *lexeme, const lx_vocabulary *vocabulary, const lx_trie_node *guard,
                            uint32_t *state, lx_bytes *text) {
    for (uint64_t size = 1; guard; size++) {
        uint64_t least = UINT64_MAX;
        for (unsigned byte = 0; byte < 256; byte++) {
            const lx_lexeme_state *target = &lexeme->states[lx_target(lx_transition(lexeme, *state, byte))];
            if (!vocabulary->has_byte[byte] || target->distance == LX_NONE) continue;
            uint64_t stays = lx_child(guard, byte) != NULL;
            uint64_t cost =
                stays << 48 | (uint64_t)target->distance << 16 | vocabulary->padding_rank[byte] << 8u | byte;
            if (!stays || target->continues) least = LX_MIN(least, cost);
        }
        if (least == UINT64_MAX) break;
        uint8_t byte = (uint8_t)least;
        if (text) LX_PUSH(*text, byte);
        *state = lx_target(lx_transition(lexeme, *state, byte));
        if (!(guard = lx_child(guard, byte))) return size;
    }
    return LX_NEVER;
}

uint64_t lx_lexeme_distance(const lx_network *network, const lx_vocabulary *vocabulary, const lx_position *position,
                            lx_progress progress) {
    const lx_lexeme *lexeme = position->lexeme;
    const lx_lexeme_state *state = &lexeme->states[progress.state];
    if (state->distance == LX_NONE || (uint64_t)progress.length + state->steps > position->max) return LX_NEVER;
    if (progress.length < position->min) {
        if (!state->continues || !lexeme->padding.size) return LX_NEVER;
        return state->distance + (uint64_t)(position->min - progress.length) * lexeme->padding.size;
    }
    const lx_trie_node *guard = progress.guard == LX_NONE ? NULL : &network->literals.at[progress.guard];
    if (!path_is_excluded(lexeme, progress.state, guard)) return state->distance;
    uint64_t detour = leave_guard(lexeme, vocabulary, guard, &progress.state, NULL);
    return lx_add_distances(detour, lexeme->states[progress.state].distance);
}

lx_progress lx_lexeme_step(const lx_network *network, const lx_vocabulary *vocabulary, const lx_position *position,
                           lx_progress progress, lx_bytes *text) {
    const lx_lexeme *lexeme = position->lexeme;
    const lx_trie_node *guard = progress.guard == LX_NONE ? NULL : &network->literals.at[progress.guard];
    progress.guard = LX_NONE;
    if (path_is_excluded(lexeme, progress.state, guard)) {
        leave_guard(lexeme, vocabulary, guard, &progress.state, text);
        return progress;
    }
    bool pads = progress.state == 1 && progress.length < position->min;
    const lx_path_step *step = pads ? &lexeme->padding : &lexeme->first_steps[progress.state];
    LX_APPEND(*text, step->bytes, step->size);
    progress.state = lx_target(step->transition);
    progress.length += pads;
    return progress;
}
