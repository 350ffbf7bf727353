/* What each status means, in words for a user. */
#include "llamacpp_ext.h"

const char *lx_status_text(lx_status status) {
    switch (status) {
    case LX_OK: return "no error";
    case LX_NO_MEMORY: return "out of memory";
    case LX_LIMIT:
        return "the grammar or vocabulary needs more states or work than the limits allow. Make it smaller or less "
               "ambiguous, and avoid counted repeats inside one another";
    case LX_BAD_ARGUMENT: return "an argument is out of range";
    case LX_BAD_PROGRAM: return "the compiled grammar is malformed or left-recursive";
    case LX_UNSPELLABLE:
        return "this vocabulary can spell no text that satisfies the constraint: it lacks a character or a token that "
               "every such text needs";
    case LX_TOKEN_REFUSED: return "a token was chosen that the constraint does not allow";
    case LX_OVER_BUDGET: return "the text cannot be completed within max_tokens";
    case LX_NEEDS_OPTIONS: return "a dynamic constraint needs options from its callback, which cannot be called here";
    case LX_DAMAGED_FILE: return "the file is damaged, or does not hold saved tables. Compile the constraint again";
    case LX_NEWER_FILE: return "the tables were saved in a newer format. Upgrade llamacpp-ext, or compile them again";
    case LX_OTHER_VOCABULARY: return "the tables were saved for another vocabulary. Compile them again for this one";
    }
    return "unknown status";
}
