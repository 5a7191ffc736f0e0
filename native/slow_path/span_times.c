#include "span_times.h"
#include "../base/atomics.h"
#include "../base/memory.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/incident_rules.h"
#include "../store/layout.h"

#define SPAN_BEING_SUSPENDED UINT64_MAX

struct frec_span_times *frec_span_times;

struct frec_span_times *frec_make_span_times(const struct frec_rules *rules)
{
    struct frec_span_times *times = frec_map_sparse(sizeof *times);
    for (unsigned i = 0; times && i < rules->count; i++)
        times->surely_in_time[i + 1] = rules->list[i].limit / FREC_LONGEST_TICK_NS;
    return times;
}

// A 32-bit program's ends have only the low half of the order number.
static struct frec_begun *suspended_set(uintptr_t link)
{
    uint64_t hash = (uint64_t)link * UINT64_C(0x9E3779B97F4A7C15);
    return frec_span_times->suspended[(hash >> 32) % FREC_SUSPENDED_SETS];
}

// A full set gives up its oldest, which is the likeliest never to end.
static void suspend_span(struct frec_begun span)
{
    struct frec_begun *set = suspended_set((uintptr_t)span.order);
    for (unsigned attempt = 0; attempt < FREC_SUSPENDED_WAYS; attempt++) {
        struct frec_begun *place = NULL;
        uint64_t oldest = SPAN_BEING_SUSPENDED;
        for (unsigned way = 0; way < FREC_SUSPENDED_WAYS && oldest; way++) {
            uint64_t order = FREC_LOAD(set[way].order, RELAXED);
            if (order < oldest)
                oldest = order, place = &set[way];
        }
        if (place && FREC_SWAP_IF(place->order, oldest, SPAN_BEING_SUSPENDED)) {
            FREC_STORE(place->ticks, span.ticks, RELAXED);
            FREC_STORE(place->order, span.order, RELEASE); // pairs with take_begun
            return;
        }
    }
}

// Empties the first of these places that holds that span, or any span if `link` is 0.
static bool take_begun(struct frec_begun *places, size_t count, uintptr_t link,
                       struct frec_begun *found)
{
    for (struct frec_begun *place = places; place < places + count; place++) {
        uint64_t order = FREC_LOAD(place->order, ACQUIRE);
        if (!order || (link && (uintptr_t)order != link))
            continue;
        struct frec_begun span = {order, FREC_LOAD(place->ticks, RELAXED)};
        if (FREC_SWAP_IF(place->order, order, 0)) {
            *found = span;
            return true;
        }
    }
    return false;
}

// The threads come last, as they are the most to search. One of them may suspend it meanwhile.
static bool take_linked(const struct frec_thread *own, uintptr_t link, struct frec_begun *found)
{
    if (take_begun(suspended_set(link), FREC_SUSPENDED_WAYS, link, found) ||
        take_begun(frec_span_times->nested[own->index], FREC_TIMED_DEPTHS, link, found))
        return true;
    for (uint32_t i = FREC_LOAD(frec_store()->thread_count, RELAXED); i--;)
        if (take_begun(frec_span_times->nested[i], FREC_TIMED_DEPTHS, link, found))
            return true;
    return take_begun(suspended_set(link), FREC_SUSPENDED_WAYS, link, found);
}

struct frec_begun frec_time_span(const struct frec_thread *thread, const struct frec_site *site,
                                 const uint64_t *args, struct frec_begun now)
{
    uint32_t depth = thread->depth - (site->mark == '>');
    bool is_listed = thread->index != FREC_MAX_THREADS - 1;
    struct frec_begun *place = is_listed && depth < FREC_TIMED_DEPTHS
                                   ? &frec_span_times->nested[thread->index][depth]
                                   : NULL;
    struct frec_begun found = {0, 0}, displaced;
    if (site->mark == '>' && place) {
        if (take_begun(place, 1, 0, &displaced))
            suspend_span(displaced);
        FREC_STORE(place->ticks, now.ticks, RELAXED);
        FREC_STORE(place->order, now.order, RELEASE); // pairs with take_begun
    } else if (site->mark == '>') {
        suspend_span(now);
    } else if (site->mark == '<') {
        uintptr_t link = frec_names_beginning(site) ? (uintptr_t)args[0] : 0;
        if (!(place && take_begun(place, 1, link, &found)) && link)
            take_linked(thread, link, &found);
    }
    return found;
}
