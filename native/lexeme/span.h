/* Spans: what one lexeme does to the tokens below one place in a trie.
 *
 * Tokens either end inside the lexeme, or leave it with a remainder. Neither depends on the grammar around it, so
 * spans are computed once per vocabulary. The remainders form a trie again, so the next lexeme has a span there too,
 * and a whole mask is a few look-ups. The vocabulary's cache owns all of it, until it is next emptied. */
#ifndef LX_SPAN_H
#define LX_SPAN_H

#include "lexeme/lexeme.h"

/* Compared as bytes, so it has no padding. */
typedef struct {
    const lx_trie_node *node;
    lx_lexeme *lexeme;
    uint32_t state;
    uint32_t room;      /* the characters or tokens that the lexeme may still take, or LX_NONE */
    uint32_t shortfall; /* the characters that it must still take */
    uint32_t by_state;  /* whether to group the inside tokens by where they lead, as the budget needs */
    lx_byte_set follow; /* the bytes that can come after the lexeme */
} lx_span_key;

typedef struct {
    lx_tokens tokens;
    uint32_t state;
    uint32_t length; /* in characters, counted up to the shortfall */
} lx_group;

/* The last `size` bytes of a token. */
typedef struct {
    uint32_t token, size;
} lx_remainder;

typedef LX_VECTOR(lx_remainder) lx_remainders;

/* The tokens at the trie's root end with a JSON string's closing quote. */
typedef struct {
    lx_cursor trie;
    const lx_remainder *remainders;
    size_t count;
} lx_exits;

typedef struct {
    lx_span_key key;
    const lx_group *groups;
    uint32_t group_count;
    uint32_t most_room;    /* more room than this changes nothing */
    const lx_exits *exits; /* or NULL */
    /* Children of key.node after which the lexeme may end, with too many tokens below them to copy into `exits`. */
    const lx_trie_node *const *large_exits;
    uint32_t large_exit_count;
} lx_span;

/* The tokens that the walk has met for one group, before they are gathered. */
typedef struct {
    lx_tokens tokens;
    uint32_t group;
    bool removes;
} lx_piece;

typedef struct {
    const lx_trie_node *node;
    uint32_t state, length;
} lx_visit;

typedef struct {
    const lx_vocabulary *vocabulary;
    lx_work *work;
    lx_arena arena;
    lx_map spans, exits, masks, filtered_exits, token_ranges;
    /* Working memory. */
    lx_trie_builder builder;
    LX_VECTOR(lx_group) groups;
    LX_VECTOR(lx_piece) pieces;
    LX_VECTOR(lx_visit) visits, descents;
    lx_remainders remainders;
    lx_words bits, group_of_state, older_group;
} lx_span_store;

void lx_span_store_empty(lx_span_store *store);
size_t lx_span_store_size(const lx_span_store *store);

/* `ids` are those of key.node's trie. */
const lx_span *lx_span_of(lx_span_store *store, const lx_span_key *key, const uint32_t *ids);
/* Stores a copy of `span`, whose parts the store already owns, unless it has one with that key. */
const lx_span *lx_span_keep(lx_span_store *store, const lx_span *span);
/* The span with this key, or NULL if the store has none. */
const lx_span *lx_span_find(const lx_span_store *store, const lx_span_key *key);

/* The store's one copy of a mask. */
const uint32_t *lx_shared_mask(lx_span_store *store, const uint32_t *bits);
/* The store's one copy of the exits in store->remainders, or NULL if there are none. */
const lx_exits *lx_shared_exits(lx_span_store *store);
/* Appends to store->remainders the tokens at and below `place`, where `size` bytes of them are behind already. */
void lx_gather_remainders(lx_span_store *store, lx_cursor place, uint32_t size);
void lx_sort_remainders(lx_remainders *remainders);
/* `exits` without the tokens that leave the lexeme at `place`. May be NULL. */
const lx_exits *lx_exits_without(lx_span_store *store, const lx_exits *exits, lx_cursor place);

lx_tokens lx_token_range(lx_span_store *store, lx_range ids, bool negated);

/* Setting more bits than this one by one is slower than merging a mask. */
static inline uint32_t lx_longest_list(const lx_vocabulary *vocabulary) { return vocabulary->words / 8 + 8; }

#endif
