/* Converts a DFA over code points into one over bytes: UTF-8, or a JSON string with its quotes and escapes.
 *
 * UTF-8's continuation bytes and the digits of a \u escape are both numerals, in base 64 and base 16, so one function
 * splits ranges of code points digit by digit for both. The states inside a character have no cycles and are built last
 * digit first, so merging those with equal rows of transitions makes them minimal. */
#include "lexeme/lexeme.h"

enum { MOST_TRANSITIONS = 1 << 25, MOST_IN_ANY_TABLE = 1 << 18, FEWEST_EDGES_A_DENSE_ROW = 3 };

typedef LX_VECTOR(lx_edge) edges;

typedef struct {
    const lx_edge *edges;
    size_t count;
    uint32_t state;
} row;

typedef struct {
    lx_lexeme *lexeme;
    lx_arena arena;
    LX_VECTOR(row) rows;
    lx_map inner_rows;
    edges points, clipped, units;
} speller;

typedef enum { CONTINUATION, LOWER_HEX, ANY_HEX } numeral;

static bool same_row(const void *a, const void *b) {
    const row *left = a, *right = b;
    return left->count == right->count && !memcmp(left->edges, right->edges, left->count * sizeof(lx_edge));
}

static size_t compress(const uint32_t *next, unsigned low, unsigned high, lx_edge *out) {
    size_t count = 0;
    for (unsigned byte = low; byte <= high; byte++) {
        if (!next[byte]) continue;
        if (byte > low && next[byte - 1] == next[byte]) out[count - 1].high = byte;
        else out[count++] = (lx_edge){byte, byte, next[byte]};
    }
    return count;
}

static uint32_t inner_state(speller *s, const lx_edge *list, size_t count) {
    if (!count) return 0;
    row key = {list, count, (uint32_t)s->rows.size};
    uint64_t hash = lx_hash(list, count * sizeof *list, 0);
    const row *known = lx_map_find(&s->inner_rows, hash, same_row, &key);
    if (known) return known->state;
    lx_require(s->rows.size < MOST_TRANSITIONS / 8, LX_LIMIT);
    key.edges = LX_COPY(&s->arena, list, count);
    LX_PUSH(s->rows, key);
    lx_map_add(&s->inner_rows, hash, LX_COPY(&s->arena, &key, 1));
    return key.state;
}

static uint32_t after_byte(speller *s, unsigned byte, uint32_t target) {
    return inner_state(s, &(lx_edge){byte, byte, target}, target != 0);
}

static uint32_t read_digits(speller *s, edges ranges, uint32_t base, unsigned digits, numeral kind);

/* For each of the `count` values d of one digit, sets targets[d] to the state that reads the remaining `digits` of the
 * code points in `ranges`. `base` is the value of the digits already read. */
static void split_ranges(speller *s, edges ranges, uint32_t base, unsigned digits, numeral kind, uint32_t *targets,
                         unsigned count) {
    uint32_t block = 1u << digits * (kind == CONTINUATION ? 6 : 4);
    for (unsigned digit = 0; digit < count; digit++) {
        uint32_t low = base + digit * block, high = low + block - 1;
        while (ranges.size && ranges.at->high < low) ranges.at++, ranges.size--;
        if (!ranges.size || ranges.at->low > high) targets[digit] = 0;
        else if (digit && ranges.at->low + block <= low && ranges.at->high >= high) targets[digit] = targets[digit - 1];
        else targets[digit] = digits ? read_digits(s, ranges, low, digits, kind) : ranges.at->target;
    }
}

/* Recurses once for each digit, so at most four deep. */
static uint32_t read_digits(speller *s, edges ranges, uint32_t base, unsigned digits, numeral kind) {
    uint32_t next[256];
    lx_edge list[64];
    if (kind == CONTINUATION) {
        split_ranges(s, ranges, base, digits - 1, kind, next + 0x80, 64);
        return inner_state(s, list, compress(next, 0x80, 0xBF, list));
    }
    split_ranges(s, ranges, base, digits - 1, kind, next, 16);
    memset(next + '0', 0, ('f' + 1 - '0') * sizeof *next);
    memcpy(next + '0', next, 10 * sizeof *next);
    memcpy(next + 'a', next + 10, 6 * sizeof *next);
    if (kind == ANY_HEX) memcpy(next + 'A', next + 10, 6 * sizeof *next);
    return inner_state(s, list, compress(next, '0', 'f', list));
}

static void clip(edges *out, edges ranges, uint32_t low, uint32_t high) {
    for (size_t at = 0; at < ranges.size && ranges.at[at].low <= high; at++) {
        lx_edge edge = ranges.at[at];
        if (edge.high >= low) LX_PUSH(*out, (lx_edge){LX_MAX(edge.low, low), LX_MIN(edge.high, high), edge.target});
    }
}

static void spell_utf8(speller *s, uint32_t *next) {
    static const struct {
        uint32_t low, high;
        unsigned lead, lead_count;
    } FORMS[] = {{0, 0x7F, 0, 128}, {0x80, 0x7FF, 0xC0, 32}, {0x800, 0xFFFF, 0xE0, 16}, {0x10000, 0x10FFFF, 0xF0, 5}};
    for (unsigned more = 0; more < 4; more++) {
        s->clipped.size = 0;
        clip(&s->clipped, s->points, FORMS[more].low, FORMS[more].high);
        split_ranges(s, s->clipped, 0, more, CONTINUATION, next + FORMS[more].lead, FORMS[more].lead_count);
    }
}

/* Adds the high surrogates to `units`, each leading to a state that reads the \u escape of a low surrogate. */
static void add_surrogates(speller *s) {
    s->clipped.size = 0;
    clip(&s->clipped, s->points, 0x10000, 0x10FFFF);
    edges rest = s->clipped;
    for (uint32_t block = 0; block < 1024 && rest.size;) {
        block = LX_MAX(block, (rest.at->low - 0x10000) / 1024);
        uint32_t low = 0x10000 + block * 1024, end = block + 1, third[4], next[256] = {0};
        if (rest.at->low <= low) end = LX_MAX(end, (rest.at->high + 1 - 0x10000) / 1024);
        split_ranges(s, rest, low, 2, ANY_HEX, third, 4);
        for (unsigned digit = 0; digit < 4; digit++) next['c' + digit] = next['C' + digit] = third[digit];
        lx_edge list[8];
        uint32_t second = inner_state(s, list, compress(next, 'C', 'f', list));
        uint32_t first = inner_state(s, (lx_edge[]){{'D', 'D', second}, {'d', 'd', second}}, 2);
        uint32_t escape = after_byte(s, '\\', after_byte(s, 'u', first));
        LX_PUSH(s->units, (lx_edge){0xD800 + block, 0xD800 + end - 1, escape});
        block = end;
        while (rest.size && rest.at->high < 0x10000 + block * 1024) rest.at++, rest.size--;
    }
}

/* The state after \u. */
static uint32_t spell_unicode_escapes(speller *s, lx_spelling spelling) {
    s->units.size = 0;
    if (spelling == LX_JSON_CANONICAL) {
        clip(&s->units, s->points, 0x00, 0x07);
        clip(&s->units, s->points, 0x0B, 0x0B);
        clip(&s->units, s->points, 0x0E, 0x1F);
    } else {
        clip(&s->units, s->points, 0, 0x1F);
        clip(&s->units, s->points, spelling == LX_JSON_ANY ? 0x20 : 0x7F, 0xD7FF);
        add_surrogates(s);
        clip(&s->units, s->points, 0xE000, 0xFFFF);
    }
    return s->units.size ? read_digits(s, s->units, 0, 4, spelling == LX_JSON_CANONICAL ? LOWER_HEX : ANY_HEX) : 0;
}

static void spell_escapes(speller *s, uint32_t *next, lx_spelling spelling) {
    static const char MEANT[] = "\"/\\\b\f\n\r\t", WRITTEN[] = "\"/\\bfnrt";
    lx_edge list[sizeof MEANT];
    size_t count = 0;
    for (size_t at = 0; MEANT[at]; at++) {
        uint32_t target = next[(uint8_t)MEANT[at]], letter = (uint8_t)WRITTEN[at];
        if (target && (letter != '/' || spelling == LX_JSON_ANY)) list[count++] = (lx_edge){letter, letter, target};
    }
    uint32_t unicode = spell_unicode_escapes(s, spelling);
    if (unicode) list[count++] = (lx_edge){'u', 'u', unicode};
    memset(next, 0, 0x20 * sizeof *next);
    next['"'] = 0;
    next['\\'] = inner_state(s, list, count);
}

static void spell_boundary(speller *s, uint32_t state) {
    const lx_lexeme *lexeme = s->lexeme;
    const uint32_t *record = lexeme->records[state];
    s->clipped.size = s->points.size = 0;
    for (const uint32_t *edge = record + 2; edge < record + 2 + 3 * record[1]; edge += 3)
        LX_PUSH(s->clipped, (lx_edge){edge[0], edge[1], edge[2] + 1});
    clip(&s->points, s->clipped, 0, 0xD7FF);
    clip(&s->points, s->clipped, 0xE000, 0x10FFFF);

    uint32_t next[256] = {0};
    spell_utf8(s, next);
    if (lexeme->key.spelling != LX_TEXT) spell_escapes(s, next, lexeme->key.spelling);
    for (unsigned byte = 0; byte < 256; byte++) next[byte] |= next[byte] ? LX_BEGINS_CHARACTER : 0;
    if (lexeme->key.spelling != LX_TEXT && record[0]) next['"'] = lexeme->boundary_count + 2;
    lx_edge list[256];
    size_t count = compress(next, 0, 255, list);
    s->rows.at[state] = (row){LX_COPY(&s->arena, list, count), count, state};
}

uint32_t lx_sparse_transition(const lx_lexeme *lexeme, uint32_t state, unsigned byte) {
    const lx_edge *edge = lexeme->edges + lexeme->row_starts[state];
    for (const lx_edge *end = lexeme->edges + lexeme->row_starts[state + 1]; edge < end && edge->low <= byte; edge++)
        if (byte <= edge->high) return edge->target;
    return 0;
}

static void keep_sparse(const speller *s, size_t edge_count) {
    lx_lexeme *lexeme = s->lexeme;
    lexeme->edges = LX_NEW(&lexeme->arena, lx_edge, edge_count);
    lexeme->row_starts = LX_ZEROED(&lexeme->arena, uint32_t, s->rows.size + 1);
    for (uint32_t state = 0, kept = 0; state < lexeme->state_count; lexeme->row_starts[++state] = kept)
        for (size_t at = 0; at < s->rows.at[state].count; at++) lexeme->edges[kept++] = s->rows.at[state].edges[at];
}

static void keep_dense(const speller *s) {
    lx_lexeme *lexeme = s->lexeme;
    lx_require(s->rows.size * lexeme->class_count <= MOST_TRANSITIONS, LX_LIMIT);
    lexeme->transitions = LX_ZEROED(&lexeme->arena, uint32_t, s->rows.size * lexeme->class_count);
    for (uint32_t state = 0; state < lexeme->state_count; state++) {
        const row *r = &s->rows.at[state];
        uint32_t *next = lexeme->transitions + (size_t)state * lexeme->class_count;
        for (size_t at = 0; at < r->count; at++)
            for (unsigned kind = lexeme->classes[r->edges[at].low]; kind <= lexeme->classes[r->edges[at].high]; kind++)
                next[kind] = r->edges[at].target;
    }
}

static void tabulate(speller *s) {
    lx_lexeme *lexeme = s->lexeme;
    bool begins_class[257] = {true};
    size_t edge_count = 0;
    for (const row *r = s->rows.at; r < s->rows.at + s->rows.size; edge_count += r++->count)
        for (size_t at = 0; at < r->count; at++)
            begins_class[r->edges[at].low] = begins_class[r->edges[at].high + 1] = true;
    for (unsigned byte = 0; byte < 256; byte++) {
        lexeme->class_count += begins_class[byte];
        lexeme->classes[byte] = (uint8_t)(lexeme->class_count - 1);
    }
    lexeme->state_count = (uint32_t)s->rows.size;
    bool is_large = s->rows.size * lexeme->class_count > MOST_IN_ANY_TABLE;
    if (is_large && edge_count < FEWEST_EDGES_A_DENSE_ROW * s->rows.size) keep_sparse(s, edge_count);
    else keep_dense(s);
    lexeme->states = LX_ZEROED(&lexeme->arena, lx_lexeme_state, s->rows.size);
    for (uint32_t state = 0; state < lexeme->state_count; state++) {
        lexeme->states[state].continues = s->rows.at[state].count > 0;
        lexeme->states[state].accepting = lexeme->key.spelling == LX_TEXT
                                              ? lx_is_boundary(lexeme, state) && lexeme->records[state][0]
                                              : state == lexeme->boundary_count + 2;
    }
    for (unsigned byte = 0; byte < 256; byte++)
        if (lx_transition(lexeme, lexeme->start, byte)) lx_set_bit(lexeme->first_bytes.bits, byte);
}

static void spell(void *argument) {
    static const lx_edge OPENING_QUOTE = {'"', '"', 1};
    speller *s = argument;
    lx_lexeme *lexeme = s->lexeme;
    const uint32_t *record = lexeme->key.automaton;
    lexeme->boundary_count = *record++;
    lexeme->records = LX_ZEROED(&lexeme->arena, const uint32_t *, lexeme->boundary_count + 1);
    LX_PUSH(s->rows, (row){0});
    for (uint32_t state = 1; state <= lexeme->boundary_count; state++, record += 2 + 3 * record[1]) {
        lexeme->records[state] = record;
        LX_PUSH(s->rows, (row){0});
    }
    lexeme->start = 1;
    if (lexeme->key.spelling != LX_TEXT) {
        /* The states before the opening quote and after the closing one. */
        lexeme->start = lexeme->boundary_count + 1;
        LX_PUSH(s->rows, (row){&OPENING_QUOTE, 1, lexeme->start});
        LX_PUSH(s->rows, (row){0});
    }
    for (uint32_t state = 1; state <= lexeme->boundary_count; state++) spell_boundary(s, state);
    tabulate(s);
}

void lx_lexeme_build_table(lx_lexeme *lexeme) {
    speller s = {.lexeme = lexeme};
    lx_status status = lx_catch(spell, &s);
    lx_arena_free(&s.arena);
    lx_map_free(&s.inner_rows);
    LX_FREE(s.rows.at, s.points.at, s.clipped.at, s.units.at);
    lx_require(!status, status);
}
