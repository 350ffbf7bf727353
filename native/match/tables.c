/* Builds tables from a program, and frees them. */
#include "match/tables.h"

#include "match/mask.h"

typedef struct {
    lx_tables *tables;
    const uint8_t *data;
    lx_program program;
    lx_arena arena;
    lx_trie_builder builder;
    lx_heap heap;
} tables_job;

static void read_program(void *argument) {
    tables_job *job = argument;
    lx_tables *tables = job->tables;
    tables->program = LX_COPY(&tables->arena, job->data, tables->program_size);
    job->program = lx_program_read(tables->program, tables->program_size, &job->arena);
    tables->format = job->program.format;
    LX_RESERVE(tables->network.lexemes, job->program.node_count);
}

static void acquire_lexemes(void *argument) {
    tables_job *job = argument;
    lx_tables *tables = job->tables;
    const lx_program *program = &job->program;
    size_t built = 0, share = lx_share_of(tables->cache);
    for (const lx_program_node *node = program->nodes; node < program->nodes + program->node_count; node++) {
        if (node->op != LX_OP_LEXEME) continue;
        lx_check_deadline();
        lx_flat_automaton automaton = program->automata[node->fields[0]];
        lx_lexeme_key key = {automaton.words, automaton.word_count, (lx_spelling)node->fields[1], node->fields[2]};
        LX_PUSH(tables->network.lexemes,
                lx_acquire_lexeme(&tables->cache->lexemes, tables->vocabulary, &key, &built, share));
    }
}

static void build_network(void *argument) {
    tables_job *job = argument;
    lx_network *network = &job->tables->network;
    lx_network_lay_out(network, &job->program, job->tables->vocabulary, &job->builder, &job->arena);
    lx_network_measure(network, job->tables->vocabulary, &job->heap, &job->arena);
    lx_network_order_calls(network, &job->arena);
}

/* The vocabulary's units can spell no whole text, but a longer token may cover the characters that they lack. */
static void require_first_token(void *argument) {
    lx_item_set *start = lx_start_state(argument);
    const lx_mask *mask = lx_mask_of(argument, start);
    lx_require(mask->run_count || mask->single_count, LX_UNSPELLABLE);
}

lx_status lx_tables_new(lx_vocabulary *vocabulary, const uint8_t *program, size_t size, lx_tables **made) {
    lx_tables *tables = lx_try_zeroed(sizeof *tables);
    if (tables) *tables = (lx_tables){.references = 1, .program_size = size};
    if (!tables || !lx_open_account(tables, vocabulary)) {
        free(tables);
        return LX_NO_MEMORY;
    }
    tables_job job = {.tables = tables, .data = program};
    lx_status status = lx_catch(read_program, &job);
    if (!status) status = lx_catch(acquire_lexemes, &job);
    if (!status) status = lx_catch(build_network, &job);
    lx_arena_free(&job.arena);
    lx_trie_builder_free(&job.builder);
    free(job.heap.at);
    lx_make_room(tables->cache);
    const lx_network *network = &tables->network;
    if (!status && !vocabulary->is_for_text && network->positions.at[network->start].distance == LX_NEVER)
        status = network->is_dynamic ? LX_UNSPELLABLE : lx_with_cache(tables, require_first_token, tables);
    if (status) lx_tables_free(tables);
    else *made = tables;
    return status;
}

void lx_tables_free(lx_tables *tables) {
    if (!tables || !lx_release(&tables->references)) return;
    lx_network *network = &tables->network;
    lx_close_account(tables);
    lx_release_lexemes(network->lexemes.at, network->lexemes.size);
    LX_FREE(network->positions.at, network->targets.at, network->literals.at, network->lexemes.at,
            tables->segments.numbered.at, tables->segments.questions.at, tables->segments.after_option.at,
            tables->segments.text.at);
    lx_map_free(&tables->segments.by_text);
    lx_map_free(&network->literal_masks);
    lx_arena_free(&network->arena);
    lx_arena_free(&tables->arena);
    lx_vocabulary_free(tables->vocabulary);
    free(tables);
}

uint64_t lx_tables_latest_work(lx_tables *tables) {
    lx_lock_acquire(&tables->lock);
    uint64_t spent = tables->work.spent;
    lx_lock_release(&tables->lock);
    return spent;
}
