/* A place is a term, the progress made in it, and the place that comes after it. Places are interned, and made only
 * when a walk comes to them, so a counted repeat is unrolled no further than texts can reach.
 *
 * Two places that differ only in how many optional copies of their repeats are used up are one family. The one that has
 * used fewer covers the other, which a set of places can then drop. That keeps `(\w{1,20} ?){1,50}` from blowing up. */
#include "places.h"

enum { PLACE_WORK = 40 };

static bool same_place(const void *record, const void *key) {
    const lx_place *a = record, *b = key;
    return a->term == b->term && a->progress == b->progress && a->then == b->then;
}

static bool has_optional_copies(const lx_term *term, uint32_t progress) {
    return term->kind == LX_EXPRESSION_REPEAT && progress >= term->words[1] && term->words[2] != LX_NONE &&
           term->words[2] > LX_MAX(term->words[1], 1);
}

static uint32_t family_of(const lx_places *places, const lx_term *term, const lx_place *place) {
    uint32_t outer = places->all.at[place->then]->family;
    bool counts = has_optional_copies(term, place->progress);
    if (!counts && !outer) return 0;
    uint64_t here = lx_pair(place->term, counts ? LX_NONE : place->progress);
    return lx_high(lx_mix(lx_mix(0, here), outer ? outer : place->then)) | 1;
}

static uint32_t place_at(lx_places *places, uint32_t index, uint32_t progress, uint32_t then) {
    lx_job *job = places->job;
    const lx_term *terms = places->expression->terms.at, *term = &terms[index];
    if ((term->kind == LX_EXPRESSION_TEXT || term->kind == LX_EXPRESSION_SEQUENCE) && progress == term->size)
        return then;
    if (term->kind == LX_EXPRESSION_REPEAT && term->words[2] == LX_NONE && progress >= term->words[1]) {
        if (terms[term->words[0]].is_any && then <= LX_PLACE_ANYTHING) return LX_PLACE_ANYTHING;
        progress = term->words[1];
    }
    lx_place wanted = {.term = index, .progress = progress, .then = then, .id = (uint32_t)places->all.size};
    uint64_t hash = lx_mix(lx_mix(0, lx_pair(index, progress)), then);
    lx_spend(job, PLACE_WORK);
    lx_place *place = lx_map_find(&job->place_map, hash, same_place, &wanted);
    if (place) return place->id;
    wanted.family = family_of(places, term, &wanted);
    place = LX_COPY(&job->arena, &wanted, 1);
    lx_map_add(&job->place_map, hash, place);
    LX_ADD(job, places->all, place);
    return place->id;
}

lx_places lx_places_new(lx_job *job, const lx_expression *expression) {
    lx_places places = {.job = job, .expression = expression};
    for (uint32_t id = LX_PLACE_END; id <= LX_PLACE_ANYTHING; id++) {
        lx_place place = {.term = LX_NONE, .id = id};
        LX_ADD(job, places.all, LX_COPY(&job->arena, &place, 1));
    }
    return places;
}

uint32_t lx_place_before(lx_places *places, uint32_t term, uint32_t then) { return place_at(places, term, 0, then); }

void lx_place_expand(lx_places *places, lx_place *place) {
    const lx_term *term = &places->expression->terms.at[place->term];
    const uint32_t *words = term->words;
    uint32_t progress = place->progress, then = place->then, count = 0;
    uint32_t *out = LX_NEW(&places->job->arena, uint32_t, term->kind == LX_EXPRESSION_ALTERNATION ? term->size : 2);
    switch (term->kind) {
    case LX_EXPRESSION_TEXT: out[count++] = place_at(places, place->term, progress + 1, then); break;
    case LX_EXPRESSION_SEQUENCE:
        out[count++] = lx_place_before(places, words[progress], place_at(places, place->term, progress + 1, then));
        break;
    case LX_EXPRESSION_ALTERNATION:
        for (; count < term->size; count++) out[count] = lx_place_before(places, words[count], then);
        break;
    case LX_EXPRESSION_REPEAT:
        if (progress >= words[1]) out[count++] = then;
        if (progress < words[2])
            out[count++] = lx_place_before(places, words[0], place_at(places, place->term, progress + 1, then));
        break;
    default: out[count++] = then;
    }
    place->successors = out;
    place->successor_count = count;
}

bool lx_place_covers(lx_places *places, uint32_t place, uint32_t other) {
    while (place != other) {
        lx_spend(places->job, 1);
        const lx_place *a = places->all.at[place], *b = places->all.at[other];
        if (a->term != b->term || a->term == LX_NONE || a->progress > b->progress) return false;
        if (a->progress < b->progress && !has_optional_copies(&places->expression->terms.at[a->term], a->progress))
            return false;
        place = a->then;
        other = b->then;
    }
    return true;
}
