/* Reads a vocabulary out of llama.cpp. End-of-generation tokens end the output, control tokens are special, padding
 * and tokens with no text are unused, and the rest are text. */
#include "vocabulary/vocabulary.h"

enum { LLAMA_TOKEN_ATTR_CONTROL = 1 << 3 };

typedef struct {
    const void *vocab;
    const lx_llama_functions *llama;
    lx_bytes bytes;
    lx_words lengths;
    lx_bytes kinds;
} reading;

/* "[PAD", digits, "]". Older converters give these fillers a type that llama.cpp prints. */
static bool is_padding(const char *text, int32_t length) {
    if (length < 6 || memcmp(text, "[PAD", 4) || text[length - 1] != ']') return false;
    for (int32_t at = 4; at < length - 1; at++)
        if (text[at] < '0' || text[at] > '9') return false;
    return true;
}

/* Chat tags that are text on every host, however a file marks them. _engine/token_roles.py has the same list. */
static bool is_visible_tag(const char *text, int32_t length) {
    static const char *const TAGS[] = {"<|channel|>", "<|constrain|>", "<|message|>",  "<|start|>",        "<|channel>",
                                       "<channel|>",  "<|tool_call>",  "<tool_call|>", "<tool_response|>", "<|\"|>"};
    for (size_t at = 0; at < sizeof TAGS / sizeof *TAGS; at++)
        if (strlen(TAGS[at]) == (size_t)length && !memcmp(TAGS[at], text, (size_t)length)) return true;
    return false;
}

static void read_tokens(void *argument) {
    reading *job = argument;
    const lx_llama_functions *llama = job->llama;
    int32_t count = llama->vocab_n_tokens(job->vocab);
    for (int32_t token = 0; token < count; token++) {
        lx_token_kind kind = LX_TOKEN_END;
        int32_t length = 0;
        if (!llama->vocab_is_eog(job->vocab, token)) {
            bool special = llama->vocab_get_attr(job->vocab, token) & LLAMA_TOKEN_ATTR_CONTROL;
            LX_RESERVE(job->bytes, job->bytes.size + LX_LONGEST_TOKEN);
            char *text = (char *)job->bytes.at + job->bytes.size;
            length = llama->token_to_piece(job->vocab, token, text, LX_LONGEST_TOKEN, 0, special);
            lx_require(length >= 0, LX_LIMIT);
            if (!special && is_padding(text, length)) length = 0;
            kind = special && !is_visible_tag(text, length) ? LX_TOKEN_SPECIAL : LX_TOKEN_TEXT;
        }
        job->bytes.size += (size_t)length;
        LX_PUSH(job->lengths, (uint32_t)length);
        LX_PUSH(job->kinds, (uint8_t)kind);
    }
}

lx_status lx_vocabulary_from_llama(const void *vocab, const lx_llama_functions *llama, lx_vocabulary **made) {
    if (!vocab) return LX_BAD_ARGUMENT;
    reading job = {.vocab = vocab, .llama = llama};
    lx_status status = lx_catch(read_tokens, &job);
    if (!status) status = lx_vocabulary_new(job.bytes.at, job.lengths.at, job.kinds.at, (uint32_t)job.kinds.size, made);
    LX_FREE(job.bytes.at, job.lengths.at, job.kinds.at);
    return status;
}
