/* Reads the embedded form: one comment, before a grammar's first rule, that holds a program and its budget.
 *
 *   # llamacpp-ext:program:1 max_tokens=32 [report] crc32=89abcdef base64=...
 *
 * The checksum covers the program and then the rules, so that a server with the plugin never runs something else than
 * one without. It leaves out comments and the blanks around each line, which editors and shells change.
 * llamacpp_ext/_grammar/export/embedded.py writes this form. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "llama/plugin/plugin.h"

#define MARK "# llamacpp-ext:program:"
#define BLANKS " \t\r\n"
#define AGAIN ". Export the grammar again"

enum { VERSION = 1, MOST_DIGITS = 18 };

static bool skip(const char **at, const char *word) {
    if (strncmp(*at, word, strlen(word))) return false;
    *at += strlen(word);
    return true;
}

const char *lx_find_embedded(const char *grammar) {
    skip(&grammar, "\xEF\xBB\xBF");
    for (; *(grammar += strspn(grammar, BLANKS)) == '#'; grammar += strcspn(grammar, "\r\n"))
        if (!strncmp(grammar, MARK, strlen(MARK))) return grammar;
    return NULL;
}

static bool read_number(const char **at, int base, int64_t *number) {
    size_t digits = strspn(*at, base == 16 ? "0123456789abcdef" : "0123456789");
    if (!digits || digits > MOST_DIGITS || (*at)[digits] != ' ') return false;
    *number = strtoll(*at, NULL, base);
    *at += digits + 1;
    return true;
}

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void decode_base64(const char *digits, size_t count, uint8_t *out) {
    uint8_t values[256] = {0};
    for (uint8_t value = 0; value < 64; value++) values[(uint8_t)ALPHABET[value]] = value;
    uint32_t pending = 0, bits = 0;
    for (size_t at = 0; at < count; at++) {
        pending = pending << 6 | values[(uint8_t)digits[at]];
        if ((bits += 6) >= 8) *out++ = (uint8_t)(pending >> (bits -= 8));
    }
}

static uint32_t add_to_crc(const uint32_t *table, uint32_t crc, const void *data, size_t size) {
    for (const uint8_t *byte = data; size; size--) crc = table[(crc ^ *byte++) & 0xFF] ^ crc >> 8;
    return crc;
}

/* zlib's CRC-32. */
static uint32_t checksum(const lx_embedded *embedded, const char *rules) {
    uint32_t table[256];
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xEDB88320 : 0);
    }
    uint32_t crc = add_to_crc(table, UINT32_MAX, embedded->program, embedded->size);
    while (*(rules += strspn(rules, BLANKS))) {
        size_t length = strcspn(rules, "\r\n"), kept = length;
        while (strchr(BLANKS, rules[kept - 1])) kept--;
        if (*rules != '#') crc = add_to_crc(table, crc, rules, kept);
        rules += length;
    }
    return ~crc;
}

static lx_embedded refuse(lx_embedded embedded, lx_fault *fault, lx_status status, const char *text) {
    free(embedded.program);
    fault->status = status;
    if (text) snprintf(fault->text, sizeof fault->text, "%s", text);
    return (lx_embedded){.wants_report = embedded.wants_report};
}

lx_embedded lx_read_embedded(const char *line, lx_fault *fault) {
    lx_embedded embedded = {0};
    int64_t version, crc;
    skip(&line, MARK);
    if (!read_number(&line, 10, &version) || !version)
        return refuse(embedded, fault, LX_DAMAGED_FILE, "the grammar's program has no version" AGAIN);
    if (version > VERSION)
        return refuse(embedded, fault, LX_NEWER_FILE,
                      "the grammar's program is in a newer format. Upgrade llamacpp-ext on the server");
    if (!skip(&line, "max_tokens=") || !read_number(&line, 10, &embedded.max_tokens))
        return refuse(embedded, fault, LX_DAMAGED_FILE, "the grammar's max_tokens is not a whole number");
    embedded.wants_report = skip(&line, "report ");
    if (!skip(&line, "crc32=") || !read_number(&line, 16, &crc) || !skip(&line, "base64="))
        return refuse(embedded, fault, LX_DAMAGED_FILE, "the comment with the grammar's program is damaged" AGAIN);

    size_t count = strspn(line, ALPHABET);
    embedded.size = count / 4 * 3 + count % 4 * 3 / 4;
    if (embedded.size > LX_LARGEST_PROGRAM) {
        snprintf(fault->text, sizeof fault->text, "the grammar's program is over %d MB", LX_LARGEST_PROGRAM >> 20);
        return refuse(embedded, fault, LX_LIMIT, NULL);
    }
    if (!(embedded.program = malloc(embedded.size + 1)))
        return refuse(embedded, fault, LX_NO_MEMORY, lx_status_text(LX_NO_MEMORY));
    decode_base64(line, count, embedded.program);
    line += count;
    if (checksum(&embedded, line + strspn(line, "=")) != crc)
        return refuse(embedded, fault, LX_DAMAGED_FILE,
                      "the grammar is damaged, or its rules were edited and no longer say what its program does" AGAIN
                      ", or delete the comment with the program");
    return embedded;
}
