/* A span is the result of running one lexeme, from one state, over all tokens below one trie node.
 *
 * A token is refused, or ends inside the lexeme, or exits it with a remainder: in a JSON string, `ab` ends inside, and
 * `",` exits with the remainder `,`. This depends on the grammar only through the bytes that may follow, so all
 * grammars on a vocabulary share spans. The remainders form a trie too, on which the next lexeme has a span of its own,
 * so a mask takes a few look-ups. The store owns everything here until the cache is emptied. */
#ifndef LX_SPAN_H
#define LX_SPAN_H

#include "lexeme/lexeme.h"
#include "lexeme/records.h"

/* Keys are compared with memcmp(), so the struct must have no padding. */
typedef struct {
    const lx_trie_node *node;
    lx_lexeme *lexeme;
    uint32_t state;
    uint32_t room;        /* the characters or tokens that the lexeme may still take, or LX_NONE */
    uint32_t shortfall;   /* the characters that it must still take */
    uint16_t by_state;    /* whether to group the tokens by the state that they lead to, as the budget needs */
    uint16_t keeps_exits; /* however many they are */
    lx_byte_set follow;   /* the bytes that can come after the lexeme */
} lx_span_key;

/* Tokens that end inside the lexeme. With by_state, they all lead to this state and length. */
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

/* The tokens that exit a lexeme, as a trie of their remainders. Those at the root end with a closing quote. */
typedef struct {
    lx_cursor trie;
    const lx_remainder *remainders;
    size_t count;
} lx_exits;

typedef struct {
    lx_span_key key;
    const lx_group *groups;
    uint32_t group_count;
    uint32_t most_room;    /* any `room` from this up gives the same span */
    const lx_exits *exits; /* or NULL */
    /* Children of key.node after which the lexeme may end, and that have too many tokens below them to copy into
     * `exits`, such as the space that begins most words. The walk goes on from them in the original trie. */
    const lx_trie_node *const *large_exits;
    uint32_t large_exit_count;
    /* Set in place of `exits` if those would be too many: a mask that has every token with such an exit, and others. */
    const uint32_t *leaving;
} lx_span;

/* Tokens to add to a group or remove from it. A walk collects pieces first, and merges them at the end. */
typedef struct {
    lx_tokens tokens;
    uint32_t group;
    bool removes;
} lx_piece;

typedef struct {
    const lx_trie_node *node;
    uint32_t state, length;
} lx_visit;

/* Working memory. A zeroed one is empty. */
typedef struct {
    lx_trie_builder builder;
    LX_VECTOR(lx_group) groups;
    LX_VECTOR(lx_piece) pieces;
    LX_VECTOR(lx_visit) visits, descents;
    lx_remainders remainders;
    lx_words bits, group_of_state, older_group;
} lx_span_scratch;

void lx_span_scratch_free(lx_span_scratch *scratch);

/* What one grammar needs to find and compute spans. */
typedef struct {
    const lx_vocabulary *vocabulary;
    lx_work *work;
    lx_span_scratch *scratch;
    lx_records records;
} lx_span_store;

/* Finds the span in the store, or computes it. `ids` are those of key.node's trie. */
const lx_span *lx_span_of(lx_span_store *store, const lx_span_key *key, const uint32_t *ids);
/* Stores a copy of `span`, whose arrays the store already owns, and returns the span with that key. */
const lx_span *lx_span_keep(lx_span_store *store, const lx_span *span);
/* The span with this key, or NULL if the store has none. */
const lx_span *lx_span_find(const lx_span_store *store, const lx_span_key *key);

/* The store's one copy of a mask. */
const uint32_t *lx_shared_mask(lx_span_store *store, const uint32_t *bits);
/* The store's one copy of the exits in the scratch remainders, or NULL if there are none. */
const lx_exits *lx_shared_exits(lx_span_store *store);
/* Appends the tokens at and below `place` to the scratch remainders. The remainders begin `size` bytes above `place`.
 */
void lx_gather_remainders(lx_span_store *store, lx_cursor place, uint32_t size);
void lx_sort_remainders(lx_remainders *remainders);
/* `exits` without the tokens that exit at `place`, or NULL if none is left. */
const lx_exits *lx_exits_without(lx_span_store *store, const lx_exits *exits, lx_cursor place);

/* A mask for span->leaving, which also fits every other room and shortfall. */
const uint32_t *lx_leaving_tokens(lx_span_store *store, const lx_span_key *key, const uint32_t *ids,
                                  const bool is_large_exit[256]);

lx_tokens lx_token_range(lx_span_store *store, lx_range ids, bool negated);

/* Following more remainders than this is slower than reading their tokens one by one. */
static inline uint32_t lx_most_exits(const lx_vocabulary *vocabulary) { return vocabulary->words + 32; }

/* Setting more bits than this one by one is slower than merging a mask. */
static inline uint32_t lx_longest_list(const lx_vocabulary *vocabulary) { return vocabulary->words / 8 + 8; }

#endif
