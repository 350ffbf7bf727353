/* Grows and frees the scratch memory of workspace.h. */
#include "match/workspace.h"

#include "base/lock.h"

enum { MOST_MARKS = 1 << 23 };

void lx_seen_grow(lx_seen *seen) {
    lx_seen larger = {.capacity = LX_MAX(seen->capacity * 2, 128), .round = 1};
    lx_require(larger.capacity <= MOST_MARKS, LX_LIMIT);
    larger.marks = lx_try_zeroed(larger.capacity * sizeof *larger.marks);
    lx_require(larger.marks != NULL, LX_NO_MEMORY);
    for (size_t at = 0; at < seen->capacity; at++)
        if (seen->marks[at].round == seen->round) lx_seen_add(&larger, &seen->marks[at].item);
    free(seen->marks);
    *seen = larger;
}

void lx_workspace_free(lx_workspace *w) {
    LX_FREE(w->closed.marks, w->joined.marks, w->open.at, w->terminals.at, w->callers.at, w->context.at, w->callees.at,
            w->subset.at, w->calls.at, w->read.marks, w->frontiers[0].at, w->frontiers[1].at, w->kernel.at,
            w->walked.marks, w->tasks.at, w->pairs.at, w->runs.at, w->successors.at, w->singles.at, w->bits.at,
            w->excepted.at, w->checkpoints.at, w->text.at, w->symbols.at);
    LX_FREE(w->places.marks, w->postponed.at, w->ranked[LX_DEEPEST_UNION].at, w->reached.at, w->outcomes.at,
            w->undecided.at, w->head_ends.at, w->folded.at);
    for (int depth = 0; depth < LX_DEEPEST_UNION; depth++) LX_FREE(w->united[depth].at, w->ranked[depth].at);
    LX_FREE(w->ahead.at, w->waypoints.at, w->queue.at, w->ways.marks, w->way.at, w->tracks.at, w->suspects.at,
            w->sharers.at, w->stops.at, w->head_tokens.at);
    lx_value_free(&w->value);
    lx_arena_free(&w->trials);
    lx_span_scratch_free(&w->spans);
    *w = (lx_workspace){0};
}

lx_workspace *lx_thread_workspace(void) {
    lx_workspace *workspace = lx_thread_data();
    if (workspace) return workspace;
    workspace = lx_try_zeroed(sizeof *workspace);
    if (lx_set_thread_data(workspace)) return workspace;
    free(workspace);
    return NULL;
}

void lx_end_thread_workspace(void *workspace) {
    lx_workspace_free(workspace);
    free(workspace);
}
