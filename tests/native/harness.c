/* Usage: harness walk|allocations|threads|save PROGRAM...
 *
 * The last writes each program's saved tables beside it, as seeds for a fuzzer. */
#include <pthread.h>

#include "exercise.h"

enum { THREADS = 8 };

static lx_buffer read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file && !fseek(file, 0, SEEK_END));
    lx_buffer content = {NULL, (size_t)ftell(file)};
    rewind(file);
    CHECK((content.data = malloc(content.size)) && fread(content.data, 1, content.size, file) == content.size);
    fclose(file);
    return content;
}

static lx_status match_shortest_text(lx_buffer program) {
    lx_tables *tables = NULL;
    lx_buffer text = {NULL, 0};
    lx_status status = lx_tables_new_for_text(program.data, program.size, &tables);
    if (!status) status = lx_tables_shortest(tables, &text);
    uint8_t *ends = malloc(text.size + 1);
    uint32_t expected[8];
    size_t viable;
    if (!status) status = lx_tables_scan(tables, text.data, text.size, &viable, ends, expected);
    CHECK(status || (viable == text.size && ends[viable]));
    free(ends);
    lx_buffer_free(&text);
    lx_tables_free(tables);
    return status;
}

/* Tables that are saved and then loaded into an empty cache give the same masks. Each outlives its vocabulary. */
static lx_status whole_life(lx_buffer program, lx_buffer *file) {
    uint64_t digests[2] = {0, 0};
    lx_status status = match_shortest_text(program);
    for (int is_loaded = 0; is_loaded < 2 && !status; is_loaded++) {
        lx_vocabulary *vocabulary = NULL;
        lx_tables *tables = NULL;
        status = make_vocabulary(&vocabulary);
        if (!status)
            status = is_loaded ? lx_tables_load(vocabulary, file->data, file->size, &tables)
                               : lx_tables_new(vocabulary, program.data, program.size, &tables);
        lx_vocabulary_free(vocabulary);
        if (!status) status = exercise(tables, program.size, true, &digests[is_loaded]);
        if (!status && !is_loaded) status = lx_tables_save(tables, file);
        lx_tables_free(tables);
    }
    CHECK(status || digests[0] == digests[1]);
    return status;
}

/* Fails each allocation in turn, until there are no more. A failed clone of a sampler reports nothing. */
static void fail_each_allocation(lx_buffer program) {
    for (long successes = 0;; successes++) {
        lx_buffer file = {NULL, 0};
        lx_allocations_until_failure = successes;
        lx_status status = whole_life(program, &file);
        lx_buffer_free(&file);
        CHECK(status == LX_OK || status == LX_NO_MEMORY);
        if (lx_allocations_until_failure >= 0) break;
    }
    lx_allocations_until_failure = -1;
}

typedef struct {
    lx_vocabulary *vocabulary;
    lx_tables *tables;
    lx_buffer program;
    uint64_t seed, digest;
} worker;

/* Walks the shared tables, and tables of its own that come and go meanwhile. */
static void *work(void *argument) {
    worker *w = argument;
    lx_tables *own;
    CHECK(!exercise(w->tables, w->seed, true, &w->digest));
    CHECK(!lx_tables_new(w->vocabulary, w->program.data, w->program.size, &own));
    CHECK(!exercise(own, w->seed + THREADS, true, &w->digest));
    lx_tables_free(own);
    return NULL;
}

static void share_between_threads(lx_buffer program) {
    worker alone[THREADS], together[THREADS];
    pthread_t threads[THREADS];
    worker model = {.program = program};
    CHECK(!make_vocabulary(&model.vocabulary) &&
          !lx_tables_new(model.vocabulary, program.data, program.size, &model.tables));
    for (int at = 0; at < THREADS; at++, model.seed++) {
        alone[at] = together[at] = model;
        work(&alone[at]);
    }
    uint64_t epoch = model.tables->epoch;
    lx_vocabulary_set_cache_limit(model.vocabulary, 0);
    for (int at = 0; at < THREADS; at++) CHECK(!pthread_create(&threads[at], NULL, work, &together[at]));
    for (int at = 0; at < THREADS; at++)
        CHECK(!pthread_join(threads[at], NULL) && together[at].digest == alone[at].digest);
    CHECK(model.tables->epoch > epoch);
    lx_tables_free(model.tables);
    lx_vocabulary_free(model.vocabulary);
}

static void write_beside(const char *path, lx_buffer content) {
    char name[4096];
    snprintf(name, sizeof name, "%s.tables", path);
    FILE *file = fopen(name, "wb");
    CHECK(file && fwrite(content.data, 1, content.size, file) == content.size && !fclose(file));
}

int main(int count, char **arguments) {
    for (int at = 2; at < count; at++) {
        lx_buffer program = read_file(arguments[at]), file = {NULL, 0};
        fprintf(stderr, "%s\n", arguments[at]);
        if (!strcmp(arguments[1], "allocations")) fail_each_allocation(program);
        else if (!strcmp(arguments[1], "threads")) share_between_threads(program);
        else CHECK(!whole_life(program, &file));
        if (!strcmp(arguments[1], "save")) write_beside(arguments[at], file);
        lx_buffer_free(&file);
        lx_buffer_free(&program);
    }
    printf("%d programs\n", count - 2);
    return 0;
}
