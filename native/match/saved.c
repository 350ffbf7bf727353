/* Saved tables. Formats 1 and 2 differ only in the nodes that a program may have, and a file names the lower one if it
 * can. They are little-endian, in 32-bit words unless noted:
 *
 *   "LXTABLES", the version, the vocabulary's fingerprint (64 bits), the program's size in bytes, the program (padded
 *   to whole words), spans until the last 8 bytes, and lx_hash() of all before those (64 bits).
 *
 * Each span (see span.h) is at the vocabulary's root. It has the index of its lexeme node, its state, room, shortfall,
 * follow (8 words), most room, large exits (a count and their bytes), exits (a count and pairs of token and size), and
 * its tokens. Those are a count and a list, or the count with MASK set and then an earlier mask's number, or LX_NONE
 * and a new mask. Spans only save time: a version that numbers lexeme states differently can skip them and still load
 * the program. */
#include "match/mask.h"

enum { NEWEST_FORMAT = 2, HEADER_WORDS = 6, MOST_STATES = 20000, MOST_SPAN_WORDS = 8 << 20 };
#define MASK 0x80000000u
static const char MAGIC[8] = {'L', 'X', 'T', 'A', 'B', 'L', 'E', 'S'};

typedef struct {
    lx_tables *tables;
    lx_words words;
    size_t at; /* when reading */
    LX_VECTOR(lx_item_set *) states;
    LX_VECTOR(const uint32_t *) masks;
    lx_seen places, spans;
    lx_buffer *file;
} saved;

static void free_saved(const saved *s) {
    LX_FREE(s->words.at, s->states.at, s->masks.at, s->places.marks, s->spans.marks);
}

static void put_bytes(saved *s, const void *bytes, size_t size) {
    size_t words = (size + 3) / 4;
    LX_RESERVE(s->words, s->words.size + words + 1);
    s->words.at[s->words.size + size / 4] = 0;
    if (size) memcpy(s->words.at + s->words.size, bytes, size);
    s->words.size += words;
}

static void put_tokens(saved *s, lx_tokens tokens) {
    LX_PUSH(s->words, tokens.count | (tokens.bits ? MASK : 0));
    if (!tokens.bits) {
        put_bytes(s, tokens.ids, tokens.count * sizeof *tokens.ids);
        return;
    }
    size_t number = 0;
    while (number < s->masks.size && s->masks.at[number] != tokens.bits) number++;
    LX_PUSH(s->words, number < s->masks.size ? (uint32_t)number : LX_NONE);
    if (number < s->masks.size) return;
    LX_PUSH(s->masks, tokens.bits);
    LX_APPEND(s->words, tokens.bits, s->tables->vocabulary->words);
}

static void put_span(saved *s, const lx_span *span) {
    if (span->leaving) return;
    uint64_t address = (uintptr_t)span;
    if (!lx_seen_add(&s->spans, &(lx_item){NULL, (uint32_t)address, (uint32_t)(address >> 32), 0, 0})) return;
    uint32_t index = 0;
    while (s->tables->network.lexemes.at[index] != span->key.lexeme) index++;
    const uint32_t key[] = {index, span->key.state, span->key.room, span->key.shortfall};
    put_bytes(s, key, sizeof key);
    put_bytes(s, &span->key.follow, sizeof span->key.follow);
    LX_PUSH(s->words, span->most_room);
    LX_PUSH(s->words, span->large_exit_count);
    for (uint32_t at = 0; at < span->large_exit_count; at++) LX_PUSH(s->words, span->large_exits[at]->byte);
    LX_PUSH(s->words, span->exits ? (uint32_t)span->exits->count : 0);
    if (span->exits) put_bytes(s, span->exits->remainders, span->exits->count * sizeof(lx_remainder));
    put_tokens(s, span->group_count ? span->groups->tokens : (lx_tokens){NULL, NULL, 0});
}

/* Queues a state if one of its items is at a position and terminal state that no earlier item had. */
static void discover(saved *s, lx_frontier frontier) {
    bool is_new = false;
    for (size_t at = 0; at < frontier.size; at++)
        is_new |= lx_seen_add(&s->places, &(lx_item){NULL, frontier.items[at].position, frontier.items[at].at, 0, 0});
    if (is_new && s->states.size < MOST_STATES) LX_PUSH(s->states, lx_intern(s->tables, frontier.items, frontier.size));
}

/* Searches the states breadth first, and writes the span of each lexeme item that lies between two characters. */
static void put_spans(saved *s) {
    lx_tables *tables = s->tables;
    size_t limit = s->words.size + MOST_SPAN_WORDS;
    discover(s, lx_frontier_of(lx_start_state(tables)));
    for (size_t index = 0; index < s->states.size && s->words.size < limit; index++) {
        lx_item_set *state = s->states.at[index], *follow;
        tables->work.spent = 0;
        for (const lx_item *item = state->items; item < state->items + state->size; item++) {
            const lx_position *position = lx_position_of(tables, item);
            if (position->kind != LX_LEXEME) continue;
            if (lx_is_boundary(position->lexeme, item->at) || item->at == position->lexeme->start)
                put_span(s, lx_item_span(tables, item, tables->vocabulary->trie, false, &follow));
        }
        lx_byte_set next = lx_next_bytes(tables, lx_frontier_of(state));
        for (unsigned byte = 0; byte < 256; byte++)
            if (lx_has_bit(next.bits, byte))
                discover(s, lx_read_byte(tables, lx_frontier_of(state), (uint8_t)byte, false, NULL));
    }
}

static void save(void *argument) {
    saved *s = argument;
    const lx_tables *tables = s->tables;
    lx_require(!tables->network.is_dynamic && tables->program_size < LX_NONE, LX_BAD_ARGUMENT);
    put_bytes(s, MAGIC, sizeof MAGIC);
    LX_PUSH(s->words, tables->format);
    put_bytes(s, &tables->vocabulary->fingerprint, sizeof(uint64_t));
    LX_PUSH(s->words, (uint32_t)tables->program_size);
    put_bytes(s, tables->program, tables->program_size);
    put_spans(s);
    uint64_t checksum = lx_hash(s->words.at, s->words.size * sizeof *s->words.at, 0);
    put_bytes(s, &checksum, sizeof checksum);
    lx_fill_buffer(s->file, (const uint8_t *)s->words.at, s->words.size * sizeof *s->words.at);
}

lx_status lx_tables_save(lx_tables *tables, lx_buffer *file) {
    saved s = {.tables = tables, .file = file};
    lx_status status = lx_with_cache(tables, save, &s);
    free_saved(&s);
    return status;
}

static void expect(bool condition) { lx_require(condition, LX_DAMAGED_FILE); }

static const uint32_t *take(saved *s, uint64_t count) {
    expect(count <= s->words.size - s->at);
    s->at += (size_t)count;
    return s->words.at + s->at - count;
}

static uint32_t take_text_token(saved *s) {
    uint32_t token = *take(s, 1);
    expect(token < s->tables->vocabulary->size && s->tables->vocabulary->kinds[token] == LX_TOKEN_TEXT);
    return token;
}

static lx_tokens take_tokens(saved *s) {
    lx_vocabulary *vocabulary = s->tables->vocabulary;
    uint32_t count = *take(s, 1);
    if (!(count & MASK)) {
        for (uint32_t at = 0; at < count; at++) take_text_token(s);
        return (lx_tokens){LX_COPY(lx_record_arena(&s->tables->spans.records), s->words.at + s->at - count, count),
                           NULL, count};
    }
    uint32_t number = *take(s, 1);
    if (number == LX_NONE) {
        const uint32_t *bits = take(s, vocabulary->words);
        expect(vocabulary->size % 32 == 0 || !(bits[vocabulary->words - 1] >> vocabulary->size % 32));
        number = (uint32_t)s->masks.size;
        LX_PUSH(s->masks, lx_shared_mask(&s->tables->spans, bits));
    }
    expect(number < s->masks.size);
    return (lx_tokens){NULL, s->masks.at[number], count & ~MASK};
}

static void take_span(saved *s) {
    lx_vocabulary *vocabulary = s->tables->vocabulary;
    lx_span_store *store = &s->tables->spans;
    const uint32_t *words = take(s, 14);
    expect(words[0] < s->tables->network.lexemes.size && words[13] <= 256);
    lx_span span = {{vocabulary->trie.node,
                     s->tables->network.lexemes.at[words[0]],
                     words[1],
                     words[2],
                     words[3],
                     false,
                     false,
                     {{0}}},
                    .most_room = words[12],
                    .large_exit_count = words[13]};
    memcpy(&span.key.follow, words + 4, sizeof span.key.follow);
    const lx_trie_node **large_exits =
        LX_NEW(lx_record_arena(&store->records), const lx_trie_node *, span.large_exit_count);
    for (uint32_t at = 0; at < span.large_exit_count; at++)
        expect((large_exits[at] = lx_child(vocabulary->trie.node, *take(s, 1) & 0xFF)) != NULL);
    span.large_exits = large_exits;
    store->scratch->remainders.size = 0;
    for (uint32_t count = *take(s, 1); count; count--) {
        uint32_t token = take_text_token(s), size = *take(s, 1);
        expect(size < lx_token_text(vocabulary, token).size);
        LX_PUSH(store->scratch->remainders, (lx_remainder){token, size});
    }
    span.exits = lx_shared_exits(store);
    lx_group group = {take_tokens(s), 0, 0};
    span.group_count = group.tokens.count > 0;
    span.groups = LX_COPY(lx_record_arena(&store->records), &group, span.group_count);
    lx_span_keep(store, &span);
}

static void load_spans(void *argument) {
    saved *s = argument;
    put_bytes(s, s->file->data, s->file->size);
    while (s->at < s->words.size) take_span(s);
}

lx_status lx_tables_load(lx_vocabulary *vocabulary, const uint8_t *file, size_t size, lx_tables **made) {
    uint32_t header[HEADER_WORDS];
    uint64_t checksum;
    if (size < sizeof header + sizeof checksum || size % 4 || memcmp(file, MAGIC, sizeof MAGIC)) return LX_DAMAGED_FILE;
    size -= sizeof checksum;
    memcpy(header, file, sizeof header);
    memcpy(&checksum, file + size, sizeof checksum);
    if (checksum != lx_hash(file, size, 0)) return LX_DAMAGED_FILE;
    if (header[2] - 1 >= NEWEST_FORMAT) return LX_NEWER_FILE;
    if (memcmp(header + 3, &vocabulary->fingerprint, sizeof(uint64_t))) return LX_OTHER_VOCABULARY;
    if (header[5] > size - sizeof header) return LX_DAMAGED_FILE;

    lx_tables *tables;
    lx_status status = lx_tables_new(vocabulary, file + sizeof header, header[5], &tables);
    if (status) return status == LX_BAD_PROGRAM ? LX_DAMAGED_FILE : status;
    size_t spans = sizeof header + ((size_t)header[5] + 3) / 4 * 4;
    saved s = {.tables = tables, .file = &(lx_buffer){(uint8_t *)file + spans, size - spans}};
    status = tables->network.is_dynamic ? LX_DAMAGED_FILE : lx_with_cache(tables, load_spans, &s);
    free_saved(&s);
    if (status) lx_tables_free(tables);
    else *made = tables;
    return status;
}
