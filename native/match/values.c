/* Reads JSON values backwards into keys, and keeps keys in tries. Text that is not JSON gives some key too. */
#include "match/values.h"

#include <stdio.h>

static const lx_values *child_value(const lx_values *node, unsigned byte) {
    for (node = node ? node->child : NULL; node && node->byte != byte;) node = node->sibling;
    return node;
}

const lx_values *lx_values_descend(const lx_values *node, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; node && at < size; at++) node = child_value(node, bytes[at]);
    return node;
}

/* The changed child goes first, so keys that begin alike copy few siblings. */
static const lx_values *with_key(const lx_values *root, const uint8_t *key, size_t size, bool is_value,
                                 lx_arena *arena) {
    const lx_values *known = lx_values_descend(root, key, size);
    if (known && (known->is_value || !is_value)) return root;
    lx_values *path = LX_ZEROED(arena, lx_values, size + 1);
    for (size_t at = 0; at < size; at++) {
        const lx_values *first = root ? root->child : NULL, *old = child_value(root, key[at]);
        lx_values *last = &path[at + 1];
        path[at].child = last;
        last->byte = key[at];
        for (; old && first != old; first = first->sibling) {
            lx_values *copy = LX_COPY(arena, first, 1);
            last->sibling = copy;
            last = copy;
        }
        last->sibling = old ? old->sibling : first;
        root = old;
    }
    path[size].is_value = is_value;
    path[size].child = root ? root->child : NULL;
    return path;
}

const lx_values *lx_values_with(const lx_values *root, const lx_value *value, lx_arena *arena) {
    for (size_t start = 0, end = 0; end < value->strings.size;) {
        if (value->strings.at[end++] != LX_KEY_END) continue;
        root = with_key(root, value->strings.at + start, end - start, false, arena);
        start = end;
    }
    return with_key(root, value->key.at, value->key.size, true, arena);
}

bool lx_values_hold(const lx_values *root, const lx_value *value) {
    const lx_values *end = lx_values_descend(root, value->key.at, value->key.size);
    return end && end->is_value;
}

void lx_value_free(lx_value *value) {
    LX_FREE(value->key.at, value->strings.at, value->digits.at, value->containers.at);
}

/* ---- Strings ---- */

static uint32_t hex_value(const uint8_t *digits) {
    uint32_t value = 0;
    for (int at = 0; at < 4; at++) value = value << 4 | (((digits[at] & 15u) + (digits[at] >> 6) * 9u) & 15u);
    return value;
}

unsigned lx_unescape(lx_escape *escape, uint8_t byte, uint8_t out[4]) {
    static const char WRITTEN[] = "bfnrt", MEANT[] = "\b\f\n\r\t";
    if (!escape->size && byte != '\\') return out[0] = byte, 1;
    escape->bytes[escape->size++] = byte;
    if (escape->size == 2 && byte != 'u') {
        const char *letter = memchr(WRITTEN, byte, sizeof WRITTEN - 1);
        escape->size = 0;
        return out[0] = letter ? (uint8_t)MEANT[letter - WRITTEN] : byte, 1;
    }
    if (escape->size < 6) return 0;
    uint32_t point = hex_value(escape->bytes + 2);
    if (point >> 10 == 0xD800 >> 10) {
        if (escape->size < 12) return 0;
        point = 0x10000 + ((point & 0x3FF) << 10) + (hex_value(escape->bytes + 8) & 0x3FF);
    }
    escape->size = 0;
    unsigned size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (unsigned at = size; --at; point >>= 6) out[at] = (uint8_t)(0x80 | (point & 0x3F));
    out[0] = (uint8_t)(size == 1 ? point : 0xFF00u >> size | point);
    return size;
}

bool lx_fits_escape(const lx_escape *escape, unsigned byte) {
    if (escape->size == 1) return byte && strchr("\"\\/bfnrtu", (int)byte);
    if (escape->size == 6 || escape->size == 7) return byte == (escape->size == 6 ? '\\' : 'u');
    return byte - '0' <= 9 || (byte | 0x20) - 'a' <= 5;
}

/* The last quote before `end` that is not escaped, or else the start of the text. */
static size_t opening_quote(const lx_text *text, size_t end) {
    while (end--) {
        if (lx_text_at(text, end) != '"') continue;
        size_t slashes = 0;
        while (slashes < end && lx_text_at(text, end - 1 - slashes) == '\\') slashes++;
        if (slashes % 2 == 0) return end;
    }
    return 0;
}

static size_t read_string(const lx_text *text, size_t end, lx_bytes *key) {
    size_t start = opening_quote(text, end - 1);
    lx_escape escape = {0};
    LX_RESERVE(*key, end - start + 4);
    for (size_t at = start; at + 1 < end; at++)
        key->size += lx_unescape(&escape, lx_text_at(text, at), key->at + key->size);
    return start;
}

/* ---- Numbers ---- */

static void put_word(lx_bytes *key, uint8_t kind, uint64_t word) {
    LX_PUSH(*key, kind);
    for (int shift = 0; shift < 64; shift += 7) LX_PUSH(*key, (uint8_t)(word >> shift & 0x7F));
}

/* The point is folded into the exponent, so that strtod() does not depend on the locale. */
static double as_double(lx_value *value) {
    lx_bytes *digits = &value->digits;
    const uint8_t *at = value->key.at, *end = at + value->key.size;
    long long places = 0, exponent = 0;
    digits->size = 0;
    for (bool is_fraction = false; at < end && (*at | 0x20) != 'e'; at++) {
        if (*at != '.') LX_PUSH(*digits, *at), places += is_fraction;
        is_fraction |= *at == '.';
    }
    bool is_negative = end - at > 1 && at[1] == '-';
    for (; at < end; at++)
        if (*at - (unsigned)'0' <= 9) exponent = LX_MIN(exponent * 10 + (*at - '0'), INT32_MAX);
    LX_RESERVE(*digits, digits->size + 32);
    snprintf((char *)digits->at + digits->size, 32, "e%lld", (is_negative ? -exponent : exponent) - places);
    return strtod((const char *)digits->at, NULL);
}

/* Digits alone are an exact integer, and any other number is the nearest double. */
static void simplify_number(lx_value *value) {
    enum { LONGEST_DOUBLE = 320 };
    lx_bytes *key = &value->key;
    bool is_integer = true;
    for (size_t at = 1; at < key->size; at++) is_integer &= key->at[at] - (unsigned)'0' <= 9;
    if (!is_integer) {
        double number = as_double(value);
        uint64_t bits;
        memcpy(&bits, &number, sizeof bits);
        key->size = 0;
        LX_RESERVE(*key, LONGEST_DOUBLE);
        if (number > -0x1p53 && number < 0x1p53 && number != (double)(int64_t)number) put_word(key, '.', bits);
        else key->size = (size_t)snprintf((char *)key->at, LONGEST_DOUBLE, "%.0f", number);
    }
    if (key->size == 2 && !memcmp(key->at, "-0", 2)) key->at[0] = '0', key->size = 1;
}

/* ---- Values ---- */

/* Whether a byte can be in a number, or in true, false or null. */
static bool is_bare(unsigned byte) {
    return byte - '0' <= 9 || (byte | 0x20) - 'a' <= 25 || byte == '-' || byte == '+' || byte == '.';
}

/* Sets value->key to that of the string, number or word that ends at `end`, and returns where it starts. */
static size_t read_atom(const lx_text *text, size_t end, lx_value *value) {
    size_t start = end - 1;
    value->key.size = 0;
    if (lx_text_at(text, start) == '"') {
        start = read_string(text, end, &value->key);
    } else {
        while (start && is_bare(lx_text_at(text, start - 1))) start--;
        for (size_t at = start; at < end; at++) LX_PUSH(value->key, lx_text_at(text, at));
        if (value->key.at[0] <= '9') simplify_number(value);
    }
    LX_PUSH(value->key, LX_KEY_END);
    return start;
}

static uint64_t mix_well(uint64_t first, uint64_t second) { return lx_mix(lx_mix(lx_mix(1, first), second), 2); }

/* An object's hash is a sum, so that it is the same in any order. */
static void add_to_container(struct lx_hashing *container, uint64_t hash) {
    if (!container->is_object) container->hash = mix_well(container->hash, hash);
    else if (container->has_member) container->hash += mix_well(hash, container->member);
    container->member = hash;
    container->has_member = !container->has_member;
}

size_t lx_read_value(const lx_text *text, size_t end, lx_value *value) {
    uint64_t hash = 0;
    value->strings.size = value->containers.size = 0;
    if (end && (lx_text_at(text, end - 1) | 0x20) != '}') return read_atom(text, end, value);
    while (end) {
        uint8_t byte = lx_text_at(text, --end);
        if (byte == '}' || byte == ']') {
            LX_PUSH(value->containers, (struct lx_hashing){byte, 0, byte == '}', false});
            continue;
        }
        if (byte == '{' || byte == '[') {
            hash = mix_well(value->containers.at[--value->containers.size].hash, byte);
            if (!value->containers.size) break;
        } else if (byte == '"' || is_bare(byte)) {
            end = read_atom(text, end + 1, value);
            if (byte == '"') LX_APPEND(value->strings, value->key.at, value->key.size);
            hash = lx_hash(value->key.at, value->key.size, 0);
        } else {
            continue;
        }
        add_to_container(&value->containers.at[value->containers.size - 1], hash);
    }
    value->key.size = 0;
    put_word(&value->key, '[', hash);
    LX_PUSH(value->key, LX_KEY_END);
    return end;
}
