/* The whole core, with its memory and its long loops under the meter. */
#define _XOPEN_SOURCE 700
#include <stdlib.h>

#include "llama/plugin/plugin.h"

#define realloc(memory, size) lx_metered_realloc(memory, size)
#define calloc(count, size) lx_metered_calloc(count, size)
#define malloc(size) lx_metered_realloc(NULL, size)
#define free(memory) lx_metered_free(memory)
#define LX_IS_LATE() lx_meter_is_late()

#include "llamacpp_ext.c"
