/* JSON values, compared as a parser reads them: "a" is "\u0061", 1 is 1.0, and the order of keys does not matter.
 *
 * The parser knows where a value ends, and JSON can be read backwards from there, so no item has to carry its text.
 * A value has a key: a string's is a quote and its characters, a number's is its plainest spelling, and an array's or
 * object's is a hash. The strings inside those are kept too, to tell early when a value must be new. */
#ifndef LX_VALUES_H
#define LX_VALUES_H

#include "base/base.h"

/* The text that a matcher holds, and the bytes that are being tried after it. */
typedef struct {
    const uint8_t *held;
    size_t held_size;
    lx_bytes *ahead;
} lx_text;

static inline size_t lx_text_size(const lx_text *text) { return text->held_size + text->ahead->size; }

static inline uint8_t lx_text_at(const lx_text *text, size_t at) {
    return at < text->held_size ? text->held[at] : text->ahead->at[at - text->held_size];
}

/* Ends every key. UTF-8 never holds it. */
enum { LX_KEY_END = 0xFF };

/* A trie of keys that is never changed: adding one copies its path. NULL is the empty trie. */
typedef struct lx_values {
    const struct lx_values *child, *sibling;
    uint8_t byte;
    bool is_value; /* at LX_KEY_END: the key is a whole value's, and not only that of a string inside one */
} lx_values;

const lx_values *lx_values_descend(const lx_values *node, const uint8_t *bytes, size_t size);

/* An array or object that is being read. */
struct lx_hashing {
    uint64_t hash, member; /* `member` is a value that waits for its key */
    bool is_object, has_member;
};

/* A value that has been read. Its owner calls lx_value_free(). */
typedef struct {
    lx_bytes key;
    lx_bytes strings; /* the keys of those inside it, one after another */
    lx_bytes digits;
    LX_VECTOR(struct lx_hashing) containers;
} lx_value;

void lx_value_free(lx_value *value);
/* Reads the value that ends at `end`, and returns where it starts. */
size_t lx_read_value(const lx_text *text, size_t end, lx_value *value);
/* The trie with the value and its strings added. The arena owns the new nodes. */
const lx_values *lx_values_with(const lx_values *root, const lx_value *value, lx_arena *arena);
bool lx_values_hold(const lx_values *root, const lx_value *value);

/* The bytes of an escape that is not finished. */
typedef struct {
    uint8_t bytes[12];
    uint8_t size;
} lx_escape;

/* Reads one byte inside a string. Returns how many bytes it adds to the string's key, and writes them to `out`. */
unsigned lx_unescape(lx_escape *escape, uint8_t byte, uint8_t out[4]);
/* Whether a byte can come next in an escape that has begun. */
bool lx_fits_escape(const lx_escape *escape, unsigned byte);

static inline bool lx_is_json_space(unsigned byte) {
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

#endif
