/* Generates from saved tables with llama.cpp and no Python. docs/saved-tables.md shows how to build it.
 *
 * Usage: generate MODEL.gguf FILE.tables PROMPT MAX_TOKENS */
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "llamacpp_ext.h"

static void require(bool condition, const char *problem) {
    if (condition) return;
    fprintf(stderr, "%s\n", problem);
    exit(1);
}

static void check(lx_status status) { require(status == LX_OK, lx_status_text(status)); }

/* The core links against nothing, so it is handed llama.cpp's functions. */
static int32_t count_tokens(const void *vocab) { return llama_vocab_n_tokens(vocab); }
static int attributes(const void *vocab, int32_t token) { return (int)llama_vocab_get_attr(vocab, token); }
static bool ends(const void *vocab, int32_t token) { return llama_vocab_is_eog(vocab, token); }
static void *make_sampler(void *functions, void *context) { return llama_sampler_init(functions, context); }
static int32_t piece(const void *vocab, int32_t token, char *text, int32_t room, int32_t lstrip, bool special) {
    return llama_token_to_piece(vocab, token, text, room, lstrip, special);
}

static lx_tables *load_tables(const char *path, const struct llama_vocab *vocab) {
    FILE *file = fopen(path, "rb");
    require(file && !fseek(file, 0, SEEK_END), "cannot open the tables");
    size_t size = (size_t)ftell(file);
    uint8_t *content = malloc(size);
    rewind(file);
    require(content && fread(content, 1, size, file) == size, "cannot read the tables");
    fclose(file);

    lx_vocabulary *vocabulary;
    lx_tables *tables;
    check(lx_vocabulary_from_llama(vocab, &(lx_llama_functions){count_tokens, piece, attributes, ends}, &vocabulary));
    check(lx_tables_load(vocabulary, content, size, &tables));
    lx_vocabulary_free(vocabulary);
    free(content);
    return tables;
}

int main(int count, char **arguments) {
    require(count == 5 && atoi(arguments[4]) > 0, "Usage: generate MODEL.gguf FILE.tables PROMPT MAX_TOKENS");
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(arguments[1], llama_model_default_params());
    require(model, "cannot load the model");
    const struct llama_vocab *vocab = llama_model_get_vocab(model);

    lx_tables *tables = load_tables(arguments[2], vocab);
    lx_matcher *matcher;
    void *sampler;
    check(lx_matcher_new(tables, atoi(arguments[4]), &matcher));
    check(lx_sampler_new(matcher, make_sampler, &sampler));
    lx_tables_free(tables);

    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, sampler);
    llama_sampler_chain_add(chain, llama_sampler_init_greedy());

    llama_token tokens[512];
    int32_t pending = llama_tokenize(vocab, arguments[3], (int32_t)strlen(arguments[3]), tokens, 512, true, true);
    require(pending > 0, "the prompt is empty or too long");
    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = (uint32_t)(pending + atoi(arguments[4]));
    settings.n_threads = settings.n_threads_batch = 2;
    struct llama_context *context = llama_init_from_model(model, settings);
    require(context, "cannot make a context");

    for (; !lx_matcher_has_ended(matcher); pending = 1) {
        require(!llama_decode(context, llama_batch_get_one(tokens, pending)), "the model failed");
        tokens[0] = llama_sampler_sample(chain, context, -1);
        check(lx_matcher_failure(matcher));
    }
    size_t size = lx_matcher_text(matcher, NULL, 0);
    uint8_t *text = malloc(size + 1);
    require(text, "out of memory");
    fwrite(text, 1, lx_matcher_text(matcher, text, size), stdout);

    free(text);
    lx_matcher_free(matcher);
    llama_sampler_free(chain);
    llama_free(context);
    llama_model_free(model);
    return 0;
}
