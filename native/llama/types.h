/* llama.cpp's sampler structures, restated so that nothing links against it. */
#ifndef LX_LLAMA_TYPES_H
#define LX_LLAMA_TYPES_H

#include "llamacpp_ext.h"

/* llama_token_data */
typedef struct {
    int32_t id;
    float logit, probability;
} lx_candidate;

/* llama_token_data_array */
typedef struct {
    lx_candidate *data;
    size_t size;
    int64_t selected;
    bool sorted;
} lx_candidates;

typedef struct lx_sampler lx_sampler;

/* llama_sampler_i, which grows with llama.cpp's versions. Its further slots are optional. */
typedef struct {
    const char *(*name)(const lx_sampler *);
    void (*accept)(lx_sampler *, int32_t);
    void (*apply)(lx_sampler *, lx_candidates *);
    void (*reset)(lx_sampler *);
    void *(*clone)(const lx_sampler *);
    void (*release)(lx_sampler *);
    void *further[26];
} lx_sampler_functions;

/* llama_sampler */
struct lx_sampler {
    const lx_sampler_functions *functions;
    void *context;
};

/* llama_sampler_init */
typedef void *(*lx_sampler_init)(void *functions, void *context);

#endif
