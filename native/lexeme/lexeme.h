/* A lexeme is a terminal defined by a DFA, such as a string, a number or a pattern. The compiler gives the DFA over
 * code points. Here it is a table over bytes, with each state's shortest path to an accepting state.
 *
 * The cache keeps one lexeme for each DFA and spelling, so all grammars on a vocabulary share it and its spans. */
#ifndef LX_LEXEME_H
#define LX_LEXEME_H

#include "vocabulary/vocabulary.h"

typedef enum { LX_TEXT, LX_JSON_CANONICAL, LX_JSON_PLAIN, LX_JSON_ANY } lx_spelling;

/* A flag in a transition whose byte begins a character. Length bounds count these. */
#define LX_BEGINS_CHARACTER 0x80000000u

typedef struct {
    const uint32_t *automaton; /* as program.h describes it, and already checked */
    size_t word_count;
    lx_spelling spelling;
    bool counts_tokens;
} lx_lexeme_key;

typedef struct {
    uint32_t low, high, target;
} lx_edge;

/* One step of a shortest path: bytes that the vocabulary can spell, and the transition that they add up to. */
typedef struct {
    uint32_t transition;
    uint8_t size;
    uint8_t bytes[15];
} lx_path_step;

typedef struct {
    uint32_t steps;    /* the characters on the shortest path, or its bytes if the lexeme counts tokens */
    uint32_t distance; /* the bytes on that path, or LX_NONE if the vocabulary can spell no path */
    bool accepting;
    bool continues;
} lx_lexeme_state;

typedef struct lx_lexeme {
    lx_arena arena;
    /* For pool.c */
    struct lx_lexeme *older;
    size_t references;
    uint64_t hash;
    bool is_kept; /* also while no grammar uses it */

    lx_lexeme_key key;

    /* State 0 is dead. States 1 to boundary_count lie between two characters: state n is state n - 1 of the DFA over
     * code points. `classes` maps each byte to its column of `transitions`. */
    uint32_t state_count, boundary_count, class_count, start;
    uint8_t classes[256];
    uint32_t *transitions;
    /* A large table that is nearly empty, such as a quote's, has no `transitions`. State n then has the sorted edges
     * from row_starts[n] to row_starts[n + 1]. */
    lx_edge *edges;
    uint32_t *row_starts;
    lx_lexeme_state *states;
    const uint32_t **records; /* by boundary state: its words in key.automaton */
    lx_byte_set first_bytes;

    lx_path_step *first_steps; /* by state */
    lx_path_step
        padding; /* the cheapest filler character for a minimum length; of size 0 unless there is one boundary state */
    uint32_t most_steps, longest_distance;

    struct lx_class_effect *class_effects; /* by state and token class; filled in under the shared lock */
} lx_lexeme;

uint32_t lx_sparse_transition(const lx_lexeme *lexeme, uint32_t state, unsigned byte);

static inline uint32_t lx_transition(const lx_lexeme *lexeme, uint32_t state, unsigned byte) {
    if (!lexeme->transitions) return lx_sparse_transition(lexeme, state, byte);
    return lexeme->transitions[(size_t)state * lexeme->class_count + lexeme->classes[byte]];
}

static inline uint32_t lx_target(uint32_t transition) { return transition & ~LX_BEGINS_CHARACTER; }
static inline bool lx_is_boundary(const lx_lexeme *lexeme, uint32_t state) {
    return state - 1 < lexeme->boundary_count;
}

/* The two passes that fill in a lexeme whose key is set. Both allocate in its arena. */
void lx_lexeme_build_table(lx_lexeme *lexeme);
void lx_lexeme_find_paths(lx_lexeme *lexeme, const lx_vocabulary *vocabulary);

/* What the bodies of one token class do from one boundary state. See class_shortcut.c. */
typedef struct lx_class_effect {
    uint32_t least_steps, most_steps; /* the range of `steps` over the states that bodies lead to */
    uint32_t only_state;              /* the state that all bodies lead to, or 0 if there are several */
    uint8_t allowed_length;           /* every body up to this length is allowed */
    bool longer_fail;                 /* and no longer body is */
    bool accepts;                     /* the lexeme may end after some body */
    bool known;
} lx_class_effect;

lx_class_effect lx_class_effect_of(lx_lexeme *lexeme, uint32_t state, const lx_vocabulary *vocabulary, int token_class);

#endif
