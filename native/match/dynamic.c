/* Dynamic parts, whose options come from a callback. A segment is a text that such a part has read, with the trie of
 * the options that may follow it. The core never runs the callback: it queues a question and fails with
 * LX_NEEDS_OPTIONS, and the caller answers and tries again. Answers are kept for the life of the tables. Different
 * sequences of options that spell one text share its segment. */
#include "match/tables.h"

static bool same_segment(const void *a, const void *b) {
    const lx_segment *left = a, *right = b;
    return left->callback == right->callback && left->text.size == right->text.size &&
           !memcmp(left->text.bytes, right->text.bytes, left->text.size);
}

static lx_segment *find_segment(lx_tables *tables, uint32_t callback, const uint8_t *text, size_t size) {
    lx_segments *segments = &tables->segments;
    lx_segment key = {{text, (uint32_t)size, (uint32_t)segments->numbered.size}, callback, LX_NONE, false};
    uint64_t hash = lx_hash(text, size, callback);
    lx_segment *segment = lx_map_find(&segments->by_text, hash, same_segment, &key);
    if (segment) return segment;
    lx_check_growth(&tables->arena);
    key.text.bytes = LX_COPY(&tables->arena, text, size);
    segment = LX_COPY(&tables->arena, &key, 1);
    LX_PUSH(segments->numbered, segment);
    lx_map_add(&segments->by_text, hash, segment);
    return segment;
}

const lx_segment *lx_segment_of(lx_tables *tables, const lx_item *kernel_item) {
    lx_segment *segment =
        kernel_item->count ? tables->segments.numbered.at[kernel_item->count - 1]
                           : find_segment(tables, lx_position_of(tables, kernel_item)->target, (const uint8_t *)"", 0);
    if (segment->options != LX_NONE) return segment;
    if (!segment->is_asked) LX_PUSH(tables->segments.questions, segment->text.id);
    segment->is_asked = true;
    return NULL;
}

static lx_segment *extend_segment(lx_tables *tables, const lx_segment *segment, const lx_trie_node *end) {
    lx_bytes *text = &tables->segments.text;
    text->size = 0;
    LX_APPEND(*text, segment->text.bytes, segment->text.size);
    for (const lx_trie_node *node = tables->network.literals.at + segment->options; node != end;) {
        /* Finds the path to `end`. Nodes are laid out depth first, so `end` is a child, or it lies below the last child
         * whose own children begin at or before it. */
        const lx_trie_node *children = lx_children(node), *after = children + node->fanout;
        node = end < after ? end : after - 1;
        while (node != end && (!node->fanout || lx_children(node) > end)) node--;
        LX_PUSH(*text, (uint8_t)node->byte);
    }
    return find_segment(tables, segment->callback, text->at, text->size);
}

lx_item lx_next_segment(lx_tables *tables, const lx_item *item, const lx_trie_node *end) {
    lx_words *known = &tables->segments.after_option;
    size_t node = (size_t)(end - tables->network.literals.at);
    while (known->size <= node) LX_PUSH(*known, 0);
    if (!known->at[node])
        known->at[node] = extend_segment(tables, tables->segments.numbered.at[item->count - 1], end)->text.id + 1;
    return (lx_item){item->context, item->position, LX_NONE, known->at[node], LX_NONE};
}

typedef struct {
    lx_tables *tables;
    int64_t question;
    uint32_t callback;
    lx_buffer *text;
} asking;

/* A question is handed out once. If its callback fails, whatever needs it asks again. */
static void ask(void *argument) {
    asking *job = argument;
    lx_segments *segments = &job->tables->segments;
    if (!segments->questions.size) return;
    lx_segment *segment = segments->numbered.at[segments->questions.at[segments->questions.size - 1]];
    lx_fill_buffer(job->text, segment->text.bytes, segment->text.size);
    segments->questions.size--;
    segment->is_asked = false;
    job->question = segment->text.id;
    job->callback = segment->callback;
}

lx_status lx_tables_question(lx_tables *tables, int64_t *question, uint32_t *callback, lx_buffer *text) {
    asking job = {tables, -1, 0, text};
    lx_status status = lx_with_cache(tables, ask, &job);
    *question = job.question;
    *callback = job.callback;
    return status;
}

typedef struct {
    lx_tables *tables;
    int64_t question;
    lx_buffer options;
    uint32_t count;
    lx_arena arena;
    lx_trie_builder builder;
} answering;

static void answer(void *argument) {
    answering *job = argument;
    lx_tables *tables = job->tables;
    lx_require((uint64_t)job->question < tables->segments.numbered.size && job->count, LX_BAD_ARGUMENT);
    lx_segment *segment = tables->segments.numbered.at[job->question];
    if (segment->options != LX_NONE) return;
    lx_string *options = lx_split_strings(job->options.data, job->options.size, job->count, &job->arena);
    uint32_t root = lx_add_literals(&tables->network, tables->vocabulary, &job->builder, options, job->count);
    lx_require(lx_literal_distance(&tables->network, root) != LX_NEVER, LX_UNSPELLABLE);
    segment->options = root;
}

/* The child of a fork() keeps the network, so a fork() must wait until the options are in it. */
static void answer_before_any_fork(void *argument) { lx_with_shared_lock(answer, argument); }

lx_status lx_tables_answer(lx_tables *tables, int64_t question, const uint8_t *options, size_t size, uint32_t count) {
    answering job = {.tables = tables, .question = question, .options = {(uint8_t *)options, size}, .count = count};
    lx_status status = lx_with_cache(tables, answer_before_any_fork, &job);
    lx_arena_free(&job.arena);
    lx_trie_builder_free(&job.builder);
    return status;
}
