/* Puts each text token in the first class that it fits, and builds each class's mask, trie and buckets. */
#include "vocabulary/vocabulary.h"

static const lx_range LOWERCASE[] = {{'a', 'z'}};
static const lx_range LETTERS[] = {{'A', 'Z'}, {'a', 'z'}};
static const lx_range DIGITS[] = {{'0', '9'}};
/* What a JSON string holds unescaped. */
static const lx_range PRINTABLE[] = {{' ', '!'}, {'#', '['}, {']', '~'}};
/* Letters and all beyond ASCII, less the controls and spaces that `.` and `\S` leave out in some dialect. */
static const lx_range UNICODE_LETTERS[] = {
    {'A', 'Z'},       {'a', 'z'},       {0xA1, 0x167F},   {0x1681, 0x180D}, {0x180F, 0x1FFF}, {0x200B, 0x2027},
    {0x202A, 0x202E}, {0x2030, 0x205E}, {0x2060, 0x2FFF}, {0x3001, 0xD7FF}, {0xE000, 0xFEFE}, {0xFF00, 0x10FFFF},
};

#define ALPHABET(ranges) ranges, sizeof ranges / sizeof *ranges

static const struct {
    const lx_range *alphabet;
    uint32_t range_count;
    bool headless;
} DEFINITIONS[LX_TOKEN_CLASS_COUNT] = {
    {ALPHABET(LOWERCASE), false},
    {ALPHABET(LETTERS), false},
    {ALPHABET(DIGITS), false},
    {ALPHABET(PRINTABLE), false},
    {ALPHABET(UNICODE_LETTERS), false},
    {ALPHABET(UNICODE_LETTERS), true},
    {NULL, 0, false},
};

/* Reads one character at *at, or gives LX_NONE for bytes that are not a whole one. */
static uint32_t decode(lx_string text, uint32_t *at) {
    static const uint32_t LEAST[] = {0, 0x80, 0x800, 0x10000};
    uint32_t lead = text.bytes[(*at)++];
    if (lead < 0x80) return lead;
    uint32_t more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
    if (lead < 0xC0 || lead > 0xF4 || more > text.size - *at) return LX_NONE;
    uint32_t point = lead & 0x3Fu >> more;
    for (uint32_t end = *at + more; *at < end; ++*at) {
        if (!lx_continues_character(text.bytes[*at])) return LX_NONE;
        point = point << 6 | (text.bytes[*at] & 0x3F);
    }
    return point < LEAST[more] ? LX_NONE : point;
}

/* The characters in the token's body, or 0 if the token does not fit this class. */
static uint32_t body_length(const lx_token_class *token_class, lx_string text) {
    if (token_class->headless != (text.bytes[0] >= LX_HEAD_COUNT)) return 0;
    uint32_t length = 0;
    for (uint32_t at = !token_class->headless; at < text.size; length++) {
        uint32_t point = decode(text, &at), range = 0;
        while (range < token_class->range_count && token_class->alphabet[range].high < point) range++;
        if (range == token_class->range_count || point < token_class->alphabet[range].low) return 0;
    }
    return length <= LX_LONGEST_BODY ? length : 0;
}

static void build_bucket(lx_bucket *bucket, lx_tokens members, const uint8_t *lengths, lx_arena *arena) {
    uint32_t starts[LX_LONGEST_BODY + 2] = {0};
    for (uint32_t at = 0; at < members.count; at++) {
        uint32_t length = lengths[members.ids[at]];
        starts[length + 1]++;
        bucket->longest = LX_MAX(bucket->longest, length);
    }
    for (uint32_t length = 1; length <= bucket->longest; length++) starts[length] += starts[length - 1];
    uint32_t *ids = LX_NEW(arena, uint32_t, members.count);
    for (uint32_t at = 0; at < members.count; at++) ids[starts[lengths[members.ids[at]]]++] = members.ids[at];
    bucket->ids = ids;
    bucket->ends = LX_COPY(arena, starts, bucket->longest + 1);
}

static void build_buckets(lx_token_class *token_class, const uint8_t *lengths, lx_arena *arena) {
    const lx_trie_node *root = token_class->trie.node;
    for (unsigned at = 0; at < (token_class->headless ? 1u : root->fanout); at++) {
        const lx_trie_node *node = token_class->headless ? root : lx_children(root) + at;
        lx_bucket *bucket = &token_class->buckets[node->byte];
        build_bucket(bucket, lx_ids_under(token_class->trie.ids, node), lengths, arena);
        token_class->longest = LX_MAX(token_class->longest, bucket->longest);
    }
}

static void define(lx_token_class *token_class, int index) {
    token_class->alphabet = DEFINITIONS[index].alphabet;
    token_class->range_count = DEFINITIONS[index].range_count;
    token_class->headless = DEFINITIONS[index].headless;
    for (const lx_range *range = token_class->alphabet;
         range && range < token_class->alphabet + token_class->range_count; range++) {
        lx_range bytes = range->low < 0x80 ? *range : (lx_range){0xC2, 0xF4};
        for (uint32_t byte = bytes.low; byte <= bytes.high; byte++) lx_set_bit(token_class->first_bytes.bits, byte);
    }
}

void lx_classify_tokens(lx_vocabulary *vocabulary, lx_trie_builder *builder) {
    lx_arena *arena = &vocabulary->arena;
    lx_tokens all = lx_ids_under(vocabulary->trie.ids, vocabulary->trie.node);
    uint8_t *lengths = LX_ZEROED(arena, uint8_t, vocabulary->size);
    for (int index = 0; index < LX_TOKEN_CLASS_COUNT; index++) {
        lx_token_class *token_class = &vocabulary->token_classes[index];
        define(token_class, index);
        uint32_t *bits = LX_ZEROED(arena, uint32_t, vocabulary->words);
        for (uint32_t at = 0; at < all.count; at++) {
            uint32_t token = all.ids[at];
            if (lengths[token]) continue;
            lx_string text = lx_token_text(vocabulary, token);
            if (token_class->alphabet && !(lengths[token] = (uint8_t)body_length(token_class, text))) continue;
            LX_PUSH(builder->strings, text);
            lx_set_bit(bits, token);
        }
        token_class->tokens = (lx_tokens){NULL, bits, (uint32_t)builder->strings.size};
        token_class->trie = lx_trie_build(builder, arena);
        if (token_class->alphabet) build_buckets(token_class, lengths, arena);
    }
}
