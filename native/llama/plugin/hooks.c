/* The two functions of libllama that the plugin replaces. A grammar with no program goes on to llama.cpp's own.
 *
 * Child processes inherit the library, and most have no libllama, so it links against none and looks its functions up
 * by name. On Linux the loader finds this library's definitions first. On macOS it reads the interpose section. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "llama/plugin/plugin.h"

#define EXPORTED __attribute__((visibility("default")))

static struct {
    lx_llama_functions vocabulary;
    lx_sampler_init sampler_init;
    const void *(*model_get_vocab)(const void *model);
    void *(*sampler_init_grammar)(const void *vocab, const char *grammar, const char *root);
    void (*model_free)(void *model);
} llama;

/* ISO C has no cast from dlsym()'s result to a function. */
static bool find(void *scope, const char *name, void *function) {
    void *address = dlsym(scope, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

#ifdef __APPLE__
/* Only this library's own references still lead to libllama. They are weak, for processes that have none. */
__attribute__((weak_import)) void *llama_sampler_init_grammar(const void *vocab, const char *grammar, const char *root);
__attribute__((weak_import)) void llama_model_free(void *model);
#define HOOK(name) replace_##name
#define FIND_REPLACED(name) ((llama.name = llama_##name) != NULL)
#define PROGRAM_NAME getprogname()
#else
#define HOOK(name) llama_##name
#define FIND_REPLACED(name) find(RTLD_NEXT, "llama_" #name, &llama.name)
#define PROGRAM_NAME program_invocation_short_name
#endif

#define FIND(group, name) find(RTLD_DEFAULT, "llama_" #name, &group.name)

static bool find_libllama(void) {
    static bool is_found;
    if (is_found) return true;
    return is_found = FIND_REPLACED(model_free) && FIND_REPLACED(sampler_init_grammar) && FIND(llama, sampler_init) &&
                      FIND(llama, model_get_vocab) && FIND(llama.vocabulary, vocab_n_tokens) &&
                      FIND(llama.vocabulary, token_to_piece) && FIND(llama.vocabulary, vocab_get_attr) &&
                      FIND(llama.vocabulary, vocab_is_eog);
}

/* `llamacpp-ext llama-server` looks for the first of these lines. */
__attribute__((constructor)) static void announce(void) {
    if (find_libllama()) fputs("llamacpp-ext plugin: loaded.\n", stderr);
    else if (!strcmp(PROGRAM_NAME, "llama-server"))
        fputs(
            "llamacpp-ext plugin: NOT in use. This llama-server is a static build, or its libllama is too old. "
            "Grammars run without their token budgets.\n",
            stderr);
}

/* Some servers take NULL for no grammar, and generate freely. But they turn a C++ exception into the request's error,
 * with its text. They have done so since before llama.cpp's common code became a shared library, which is the sign that
 * one is safe to throw. An older server gets a grammar for the empty text, or for a report of the failure. */
static void *refuse(const void *vocab, const lx_fault *fault, bool wants_report) {
    char message[sizeof fault->text + 64], rules[32] = "root ::= \"\"";
    snprintf(message, sizeof message, "llamacpp-ext plugin, error %d: %s.", (int)fault->status, fault->text);
    void (*throw_runtime_error)(const char *);
    if (dlsym(RTLD_DEFAULT, "_Z19common_sampler_initPK11llama_modelR22common_params_sampling") &&
        (find(RTLD_DEFAULT, "_ZSt21__throw_runtime_errorPKc", &throw_runtime_error) ||      /* libstdc++ */
         find(RTLD_DEFAULT, "_ZNSt3__121__throw_runtime_errorEPKc", &throw_runtime_error))) /* libc++ */
        throw_runtime_error(message);
    fprintf(stderr, "%s\n", message);
    if (wants_report) snprintf(rules, sizeof rules, "root ::= \"~!%d\"", (int)fault->status);
    return llama.sampler_init_grammar(vocab, rules, "root");
}

EXPORTED void *HOOK(sampler_init_grammar)(const void *vocab, const char *grammar, const char *root) {
    bool can_run = find_libllama();
    const char *line = can_run && grammar && root && !strcmp(root, "root") ? lx_find_embedded(grammar) : NULL;
    if (!line) return llama.sampler_init_grammar ? llama.sampler_init_grammar(vocab, grammar, root) : NULL;

    lx_fault fault = {0};
    lx_vocabulary *vocabulary = NULL;
    lx_embedded embedded = lx_read_embedded(line, &fault);
    if (!fault.status && (fault.status = lx_store_vocabulary(vocab, &llama.vocabulary, &vocabulary)))
        snprintf(fault.text, sizeof fault.text, "the model's vocabulary cannot be used: %s",
                 lx_status_text(fault.status));
    void *sampler = fault.status ? NULL : lx_plugin_sampler(vocabulary, &embedded, llama.sampler_init, &fault);
    free(embedded.program);
    return fault.status ? refuse(vocab, &fault, embedded.wants_report) : sampler;
}

EXPORTED void HOOK(model_free)(void *model) {
    if (find_libllama() && model) lx_store_forget(llama.model_get_vocab(model));
    if (llama.model_free) llama.model_free(model);
}

#ifdef __APPLE__
__attribute__((used, section("__DATA,__interpose"))) static const struct {
    void (*replacement)(void), (*replaced)(void);
} INTERPOSED[] = {
    {(void (*)(void))replace_sampler_init_grammar, (void (*)(void))llama_sampler_init_grammar},
    {(void (*)(void))replace_model_free, (void (*)(void))llama_model_free},
};
#endif
