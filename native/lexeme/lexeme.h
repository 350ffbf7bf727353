/* A lexeme: an automaton over code points, spelled out as one over bytes, with each state's shortest way to its end.
 *
 * The vocabulary's cache keeps one lexeme per content, so that all grammars share its spans. */
#ifndef LX_LEXEME_H
#define LX_LEXEME_H

#include "vocabulary/vocabulary.h"

typedef enum { LX_TEXT, LX_JSON_CANONICAL, LX_JSON_PLAIN, LX_JSON_ANY } lx_spelling;

/* Set in a transition that begins a character. */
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

/* Bytes that the vocabulary can spell, and the transition that they amount to. */
typedef struct {
    uint32_t transition;
    uint8_t size;
    uint8_t bytes[15];
} lx_path_step;

typedef struct {
    uint32_t steps;    /* the characters on the way to the end, or its bytes if the lexeme counts tokens */
    uint32_t distance; /* the bytes on that way, or LX_NONE if the vocabulary can spell none */
    bool accepting;
    bool continues;
} lx_lexeme_state;

typedef struct lx_lexeme {
    lx_arena arena;
    struct lx_lexeme *older;
    size_t references;
    lx_lexeme_key key;

    /* State 0 is dead. State n from 1 to point_count is the automaton's state n - 1, between two characters. */
    uint32_t state_count, boundary_count, class_count, start;
    uint8_t classes[256];
    uint32_t *transitions;
    lx_lexeme_state *states;
    const uint32_t **records; /* each state's record in the automaton */
    lx_byte_set first_bytes;

    lx_path_step *first_steps; /* each state's first step to the end */
    lx_path_step padding;      /* one more character, if the automaton has one state; else of size 0 */
    uint32_t most_steps, longest_distance;

    struct lx_class_effect *class_effects; /* by state and shape, filled in on demand under the cache's lock */
} lx_lexeme;

static inline uint32_t lx_transition(const lx_lexeme *lexeme, uint32_t state, unsigned byte) {
    return lexeme->transitions[(size_t)state * lexeme->class_count + lexeme->classes[byte]];
}

static inline uint32_t lx_target(uint32_t transition) { return transition & ~LX_BEGINS_CHARACTER; }
static inline bool lx_is_boundary(const lx_lexeme *lexeme, uint32_t state) {
    return state - 1 < lexeme->boundary_count;
}

/* The two passes that fill in a lexeme whose key is set. Both allocate in its arena. */
void lx_lexeme_build_table(lx_lexeme *lexeme);
void lx_lexeme_find_paths(lx_lexeme *lexeme, const lx_vocabulary *vocabulary);

/* How a state between two characters treats the bodies of one shape. */
typedef struct lx_class_effect {
    uint32_t least_steps, most_steps; /* of the states that bodies lead to */
    uint32_t only_state;              /* the one state that they all lead to, or 0 */
    uint8_t allowed_length;           /* every body up to this length can be completed */
    bool longer_fail;                 /* and no longer one can */
    bool accepts;                     /* the lexeme may end after some body */
    bool known;
} lx_class_effect;

/* The lexeme owns the result. */
const lx_class_effect *lx_class_effect_of(lx_lexeme *lexeme, uint32_t state, const lx_vocabulary *vocabulary,
                                          int token_class);

#endif
