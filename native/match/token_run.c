/* Decides tokens one by one, by reading each from the state. mask.c falls back on this for the tokens that could leave
 * a lexeme in too many ways, as a word can in `(\w{1,9} ?){1,50}`.
 *
 * The states serve as a lazy DFA. Each that is met gets a row of transitions, one for each class of bytes that the
 * grammar treats alike, so a token costs a look-up a byte. The rows stay, and the next step finds most that it needs.
 */
#include "match/mask.h"

typedef struct lx_row {
    lx_item_set *state; /* NULL if no item is left */
    uint64_t distance;
    size_t group;          /* its index in the workspace's `reached`, if the entry there agrees */
    struct lx_row *next[]; /* by class of bytes; filled in on demand */
} lx_row;

typedef struct lx_byte_classes {
    uint8_t of[256];
    size_t count;
} lx_byte_classes;

static const lx_byte_classes *byte_classes(lx_tables *tables) {
    if (tables->states.byte_classes) return tables->states.byte_classes;
    const lx_network *network = &tables->network;
    bool begins[257] = {true};
    for (size_t at = 0; at < network->literals.size; at++)
        begins[network->literals.at[at].byte] = begins[network->literals.at[at].byte + 1] = true;
    for (size_t at = 0; at < network->lexemes.size; at++)
        for (unsigned byte = 1; byte < 256; byte++)
            begins[byte] |= network->lexemes.at[at]->classes[byte] != network->lexemes.at[at]->classes[byte - 1];
    lx_byte_classes *classes = LX_ZEROED(&tables->states.arena, lx_byte_classes, 1);
    for (unsigned byte = 0; byte < 256; byte++) classes->of[byte] = (uint8_t)((classes->count += begins[byte]) - 1);
    return tables->states.byte_classes = classes;
}

static lx_row *row_of(lx_tables *tables, lx_item_set *state) {
    if (state->row) return state->row;
    size_t count = tables->states.byte_classes->count, bytes = sizeof(lx_row) + count * sizeof(lx_row *);
    lx_spend(&tables->work, count / 8);
    lx_row *row = memset(lx_allocate(&tables->states.arena, 1, bytes), 0, bytes);
    row->state = state->size ? state : NULL;
    row->distance = state->distance;
    return state->row = row;
}

static lx_row *row_after(lx_tables *tables, lx_item_set *state, uint8_t byte, bool begins_token) {
    lx_frontier next = lx_read_byte(tables, lx_frontier_of(state), byte, begins_token, NULL);
    lx_spend(&tables->work, 4 + next.size);
    return row_of(tables, next.state ? next.state : lx_intern(tables, next.items, next.size));
}

typedef struct {
    lx_tables *tables;
    lx_item_set *state;
    const uint8_t *class_of;
    lx_row *first[256]; /* apart from the state's own row, since a lexeme may count the tokens that begin in it */
} token_reader;

static inline lx_row *read_text(token_reader *r, lx_string text) {
    lx_row **next = &r->first[r->class_of[text.bytes[0]]];
    lx_row *row = *next ? *next : (*next = row_after(r->tables, r->state, text.bytes[0], true));
    for (uint32_t at = 1; at < text.size && row->state; at++) {
        next = &row->next[r->class_of[text.bytes[at]]];
        row = *next ? *next : (*next = row_after(r->tables, row->state, text.bytes[at], false));
    }
    return row;
}

static void note_outcome(lx_workspace *w, uint32_t token, lx_row *row) {
    if (row->group >= w->reached.size || w->reached.at[row->group].state != row->state) {
        row->group = w->reached.size;
        LX_PUSH(w->reached, (struct lx_reached){row->state, {NULL, NULL, 0}});
    }
    w->reached.at[row->group].tokens.count++;
    LX_PUSH(w->outcomes, (struct lx_outcome){token, (uint32_t)row->group});
}

/* Gives each state that was reached its list or mask of tokens. */
static void group_outcomes(lx_tables *tables) {
    lx_workspace *w = tables->workspace;
    size_t words = tables->vocabulary->words;
    for (struct lx_reached *reached = w->reached.at; w->reached.size && reached < w->reached.at + w->reached.size;
         reached++) {
        if (reached->tokens.count > words) reached->tokens.bits = LX_ZEROED(&tables->states.arena, uint32_t, words);
        else reached->tokens = (lx_tokens){LX_NEW(&tables->states.arena, uint32_t, reached->tokens.count), NULL, 0};
    }
    for (size_t at = 0; at < w->outcomes.size; at++) {
        lx_tokens *tokens = &w->reached.at[w->outcomes.at[at].group].tokens;
        if (tokens->bits) lx_set_bit((uint32_t *)tokens->bits, w->outcomes.at[at].token);
        else ((uint32_t *)tokens->ids)[tokens->count++] = w->outcomes.at[at].token;
    }
}

uint64_t lx_run_tokens(lx_tables *tables, lx_item_set *state, uint32_t *tokens, bool by_state) {
    const lx_vocabulary *vocabulary = tables->vocabulary;
    lx_workspace *w = tables->workspace;
    token_reader r = {tables, state, byte_classes(tables)->of, {NULL}};
    uint64_t farthest = 0, bytes = 0;
    w->reached.size = w->outcomes.size = 0;
    for (uint32_t word = 0; word < vocabulary->words; word++) {
        uint32_t allowed = 0;
        for (uint32_t bits = tokens[word]; bits; bits &= bits - 1) {
            uint32_t token = word * 32 + lx_lowest_bit(bits);
            if (token >= vocabulary->size || vocabulary->kinds[token] != LX_TOKEN_TEXT) continue;
            lx_string text = lx_token_text(vocabulary, token);
            lx_row *row = read_text(&r, text);
            bytes += text.size;
            if (row->distance == LX_NEVER) continue;
            allowed |= 1u << token % 32;
            farthest = LX_MAX(farthest, row->distance);
            if (by_state) note_outcome(w, token, row);
        }
        tokens[word] = allowed;
    }
    lx_spend(&tables->work, bytes / 8);
    group_outcomes(tables);
    return farthest;
}
