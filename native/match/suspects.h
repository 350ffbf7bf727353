/* A cached mask knows no text, so it takes every value as new. These find the few tokens for which that may be wrong.
 * They append them to the workspace's `suspects`, perhaps more than once. */
#ifndef LX_SUSPECTS_H
#define LX_SUSPECTS_H

#include "match/mask.h"

/* A matcher after some of its tokens. */
typedef struct {
    const lx_watch *watch;
    const uint8_t *text;
    size_t text_size;
} lx_history;

static inline bool lx_is_inside_string(const lx_tables *tables, const lx_item *item) {
    const lx_position *position = lx_position_of(tables, item);
    return position->kind == LX_LEXEME && position->lexeme->key.spelling != LX_TEXT && item->at != LX_NONE &&
           item->at != position->lexeme->start;
}

/* Among `allowed`, the state's tokens: those that may write a repeat, or lead to where only a repeat can follow. */
void lx_find_suspects(lx_tables *tables, lx_history history, lx_item_set *state, const uint32_t *allowed);
/* If the text ends in a string: the tokens that have a quote, or after which it may still become one that an open
 * container holds or that is in `planned`. Any other token makes it new, and every value that it is in. */
void lx_find_string_suspects(lx_tables *tables, lx_history history, const lx_values *planned, const uint32_t *allowed);

#endif
