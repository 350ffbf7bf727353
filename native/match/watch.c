/* Moves a watch over a text. See watch.h. */
#include "match/watch.h"

static void read_value_before(lx_reading *reading, size_t end) {
    lx_spend(reading->work, (end - lx_read_value(&reading->text, end, reading->value)) / 8);
}

static void enter_container(lx_reading *reading) {
    lx_container *open = &reading->watch.outside;
    lx_check_growth(reading->arena);
    *open = (lx_container){.outer = LX_COPY(reading->arena, open, 1),
                           .outer_flags = (uint8_t)lx_container_flags(open),
                           .outer_risks = (uint8_t)lx_risks(open)};
}

/* A number reaches its FRESH position after each digit, so a value is kept only once the comma follows. */
static void read_comma(lx_reading *reading) {
    lx_container *open = &reading->watch.outside;
    if (open->checked_end) {
        read_value_before(reading, open->checked_end);
        lx_check_growth(reading->arena);
        open->values = lx_values_with(open->values, reading->value, reading->arena);
    }
    open->checked_end = 0;
    open->has_colon = false;
}

void lx_watch_byte(lx_reading *reading, uint8_t byte) {
    lx_watch *watch = &reading->watch;
    lx_container *open = &watch->outside;
    bool is_escaped = watch->is_escaped;
    LX_PUSH(*reading->text.ahead, byte);
    watch->is_escaped = watch->is_at_fresh = watch->is_at_repeat = false;
    switch (byte) {
    case '\\':
        /* Outside a string it shows that this reading is not JSON. */
        *open = (lx_container){0};
        watch->is_escaped = !is_escaped;
        break;
    case '"':
        if (!is_escaped) {
            lx_container entering = *open;
            *open = watch->inside, watch->inside = entering;
            watch->string_start = lx_text_size(&reading->text) - 1;
        }
        break;
    case '[':
    case '{': enter_container(reading); break;
    case ']':
    case '}': *open = open->outer ? *open->outer : (lx_container){0}; break;
    case ',': read_comma(reading); break;
    case ':': open->has_colon = true; break;
    }
}

bool lx_check_value(lx_reading *reading, unsigned flags) {
    lx_watch *watch = &reading->watch;
    lx_container *open = &watch->outside;
    open->flags |= (uint8_t)flags;
    open->checked_end = lx_text_size(&reading->text);
    if (open->values || reading->checked) read_value_before(reading, open->checked_end);
    if (reading->checked) *reading->checked = lx_values_with(*reading->checked, reading->value, reading->arena);
    watch->is_at_repeat = open->values && lx_values_hold(open->values, reading->value);
    reading->has_met_repeat |= watch->is_at_repeat;
    return watch->is_at_fresh = !watch->is_at_repeat;
}
