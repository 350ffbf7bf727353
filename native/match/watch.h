/* A watch follows the brackets and commas of JSON in a text, and keeps the values that each open container holds.
 *
 * Whether a value is a repeat depends on the text alone, so no item carries it, and states stay shared. A value is
 * kept only if it reached a FRESH position. JSON may begin anywhere in other text, even after a stray quote, so the
 * watch follows both readings: each quote takes one of them into a string, and the other out of one. */
#ifndef LX_WATCH_H
#define LX_WATCH_H

#include "grammar/program.h"
#include "match/values.h"

/* An open array or object. Its values are an array's items or an object's keys. */
typedef struct lx_container {
    const struct lx_container *outer;
    const lx_values *values; /* those before the last comma */
    size_t checked_end;      /* where the value after that comma ends, or 0 until it reaches a FRESH position */
    bool has_colon;          /* since that comma */
    uint8_t flags;           /* of the FRESH positions that its values reached */
    uint8_t outer_flags, outer_risks;
} lx_container;

/* A zeroed one is at the start of a text. It may be copied, since nothing that it points to changes. */
typedef struct {
    lx_container outside, inside; /* the innermost containers, by whether that reading is in a string */
    size_t string_start;          /* the latest quote that is not escaped */
    bool is_escaped;
    bool is_at_fresh, is_at_repeat; /* the last byte reached a FRESH position, with this outcome */
} lx_watch;

/* The flags of a container whose current value could still become a repeat, or else 0. */
static inline unsigned lx_own_risks(const lx_container *container) {
    return container->values && !container->has_colon ? container->flags : 0;
}

static inline unsigned lx_risks(const lx_container *container) {
    return lx_own_risks(container) | container->outer_risks;
}

static inline unsigned lx_container_flags(const lx_container *container) {
    return container->flags | container->outer_flags;
}

static inline unsigned lx_watch_risks(const lx_watch *watch) {
    return lx_risks(&watch->outside) | lx_risks(&watch->inside);
}

static inline unsigned lx_watch_flags(const lx_watch *watch) {
    return lx_container_flags(&watch->outside) | lx_container_flags(&watch->inside);
}

/* A watch that is being moved over bytes, which it appends to text.ahead. */
typedef struct {
    lx_watch watch;
    lx_text text;
    lx_arena *arena; /* owns what the watch comes to point to */
    lx_value *value; /* scratch */
    lx_work *work;
    const lx_values **checked; /* if not NULL, gathers every value that reaches a FRESH position */
    bool has_met_repeat;
} lx_reading;

void lx_watch_byte(lx_reading *reading, uint8_t byte);
/* Whether the value with which the text ends is new in its container. `flags` are those of the FRESH positions. */
bool lx_check_value(lx_reading *reading, unsigned flags);

#endif
