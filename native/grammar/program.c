/* Reads a program and checks it, so that later passes can trust every index. See program.h. */
#include "grammar/program.h"

enum { LARGEST_COUNT = INT32_MAX };

typedef struct {
    const uint32_t *at;
    size_t left;
} reader;

static void expect_valid(bool condition) { lx_require(condition, LX_BAD_PROGRAM); }

static const uint32_t *take_words(reader *r, uint64_t count) {
    expect_valid(count <= r->left);
    const uint32_t *words = r->at;
    r->at += count;
    r->left -= (size_t)count;
    return words;
}

static void expect_counts(const uint32_t *bounds) {
    expect_valid(bounds[0] < LARGEST_COUNT && (bounds[1] < LARGEST_COUNT || bounds[1] == LX_NONE));
}

static void read_details(reader *r, const lx_program *program, lx_program_node *node) {
    const uint32_t *fields = node->fields;
    switch (node->op) {
    case LX_OP_LITERALS: node->string_count = fields[0]; break;
    case LX_OP_LEXEME:
        expect_valid(fields[0] < program->automaton_count && fields[1] <= LX_JSON_ANY && fields[2] <= 1);
        expect_counts(fields + 3);
        expect_valid(!fields[2] || (fields[1] == LX_TEXT && !fields[3]));
        expect_valid(!fields[5] || (fields[1] == LX_JSON_CANONICAL && !fields[3] && fields[4] == LX_NONE));
        node->string_count = fields[5];
        break;
    case LX_OP_TOKEN: node->string_count = fields[2] == LX_NONE; break;
    case LX_OP_DYNAMIC: expect_valid(fields[0] < program->node_count); break;
    case LX_OP_SEQUENCE:
    case LX_OP_ALTERNATION: break;
    case LX_OP_REPEAT:
    case LX_OP_DISTINCT:
        expect_counts(fields);
        expect_valid(node->op == LX_OP_REPEAT ? node->child_count == 1 : node->child_count >= 1);
        break;
    case LX_OP_SEPARATED:
        expect_valid(fields[1] <= 1 && node->child_count >= 1 + fields[1]);
        take_words(r, node->child_count - 1 - fields[1]);
        break;
    case LX_OP_LIST:
        expect_counts(fields);
        expect_valid(fields[2] <= 1 && fields[3] <= 1 && node->child_count >= 1 + fields[3]);
        expect_valid(!fields[2] || (fields[0] <= 1 && fields[1] == LX_NONE && !fields[3]));
        node->string_count = node->child_count - 1 - fields[3];
        for (uint32_t part = 0; part < node->string_count; part++) expect_valid(*take_words(r, 1) <= !fields[2]);
        break;
    case LX_OP_FRESH:
        expect_valid(fields[0] & LX_IS_CHECKED && fields[0] < 2 * LX_IS_COUNTED && !node->child_count);
        break;
    case LX_OP_GRAPH:
        expect_valid(fields[0] > 0);
        for (uint64_t end = 0; end < 2 * (uint64_t)node->child_count; end++)
            expect_valid(*take_words(r, 1) < fields[0]);
        take_words(r, fields[0]);
        break;
    }
}

static lx_program_node read_node(reader *r, const lx_program *program) {
    static const uint8_t FIELD_COUNTS[] = {1, 6, 4, 2, 0, 0, 2, 2, 2, 1, 4, 1};
    uint32_t op = *take_words(r, 1);
    expect_valid(op <= LX_OP_FRESH);
    lx_program_node node = {.op = (lx_op)op, .fields = take_words(r, FIELD_COUNTS[op])};
    if (op >= LX_OP_SEQUENCE) {
        node.child_count = *take_words(r, 1);
        node.children = take_words(r, node.child_count);
        for (uint32_t at = 0; at < node.child_count; at++) expect_valid(node.children[at] < program->node_count);
    }
    read_details(r, program, &node);
    return node;
}

static lx_flat_automaton read_automaton(reader *r) {
    const uint32_t *start = take_words(r, 1);
    expect_valid(*start > 0);
    for (uint32_t state = 0; state < *start; state++) {
        uint32_t least = 0;
        for (uint32_t edges = take_words(r, 2)[1]; edges; edges--) {
            const uint32_t *edge = take_words(r, 3);
            expect_valid(edge[0] >= least && edge[0] <= edge[1] && edge[1] <= 0x10FFFF && edge[2] < *start);
            least = edge[1] + 1;
        }
    }
    return (lx_flat_automaton){start, (size_t)(r->at - start)};
}

lx_string *lx_split_strings(const uint8_t *data, size_t size, uint32_t count, lx_arena *arena) {
    expect_valid(count <= size + 1 && (count || !size));
    lx_require(size <= LARGEST_COUNT, LX_LIMIT);
    lx_string *strings = LX_NEW(arena, lx_string, count);
    for (uint32_t index = 0; index < count; index++) {
        const uint8_t *end = size ? memchr(data, 0xFF, size) : NULL;
        expect_valid((end != NULL) == (index + 1 < count));
        strings[index] = (lx_string){data, (uint32_t)(end ? (size_t)(end - data) : size), index};
        if (!end) break;
        size -= strings[index].size + 1;
        data = end + 1;
    }
    return strings;
}

lx_program lx_program_read(const uint8_t *data, size_t size, lx_arena *arena) {
    reader r = {(const uint32_t *)(const void *)data, size / 4};
    const uint32_t *counts = take_words(&r, 3);
    lx_program program = {.node_count = counts[0], .automaton_count = counts[1], .string_count = counts[2]};
    expect_valid(program.node_count > 0 && program.node_count <= r.left && program.automaton_count <= r.left);
    program.nodes = LX_NEW(arena, lx_program_node, program.node_count);
    program.automata = LX_NEW(arena, lx_flat_automaton, program.automaton_count);
    uint32_t strings = 0;
    for (uint32_t index = 0; index < program.node_count; index++) {
        lx_program_node *node = &program.nodes[index];
        *node = read_node(&r, &program);
        expect_valid(node->string_count <= program.string_count - strings);
        program.format = LX_MAX(program.format, node->op > LX_OP_GRAPH ? 2u : 1u);
        node->first_string = strings;
        strings += node->string_count;
    }
    for (uint32_t index = 0; index < program.automaton_count; index++) program.automata[index] = read_automaton(&r);
    for (const lx_program_node *node = program.nodes; node < program.nodes + program.node_count; node++) {
        if (node->op != LX_OP_LEXEME || !node->fields[3]) continue;
        const uint32_t *automaton = program.automata[node->fields[0]].words;
        expect_valid(automaton[0] == 1 && automaton[1]);
    }
    const uint8_t *text = (const uint8_t *)r.at;
    program.strings = lx_split_strings(text, size - (size_t)(text - data), program.string_count, arena);
    return program;
}
