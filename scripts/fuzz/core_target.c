/* Fuzzes the matcher with arbitrary programs, or with -DSAVED the loader of saved tables with arbitrary files. A file's
 * checksum is mended first, or nothing would get past it. */
#include "exercise.h"

/* The compiler excludes strings only from lexemes that can always go on, which a mutation does not respect. */
static bool is_trusted(const lx_tables *tables) {
    for (size_t at = 0; at < tables->network.positions.size; at++) {
        const lx_position *position = &tables->network.positions.at[at];
        if (position->kind == LX_LEXEME && position->target != LX_NONE) return false;
    }
    return !tables->network.is_dynamic;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static lx_vocabulary *vocabulary;
    if (!vocabulary) CHECK(!make_vocabulary(&vocabulary));
    lx_tables *tables;
    uint64_t digest = 0;
#ifdef SAVED
    if (size < sizeof digest) return 0;
    uint8_t *file = memcpy(malloc(size), data, size);
    digest = lx_hash(file, size - sizeof digest, 0);
    memcpy(file + size - sizeof digest, &digest, sizeof digest);
    lx_status status = lx_tables_load(vocabulary, file, size, &tables);
    free(file);
    const bool spans_are_true = false;
#else
    lx_status status = lx_tables_new(vocabulary, data, size, &tables);
    const bool spans_are_true = true;
#endif
    if (status) return 0;
    exercise(tables, lx_hash(data, size, 0), spans_are_true && is_trusted(tables), &digest);
    lx_tables_free(tables);
    return 0;
}
