// When the open spans began, for the rules that watch their length. The rings cannot tell: a slow
// span's beginning may have been overwritten by the time that it ends.
#ifndef FLIGHTREC_SPAN_TIMES_H
#define FLIGHTREC_SPAN_TIMES_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../include/flightrec.h"
#include "../store/incident_rules.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

enum { FREC_TIMED_DEPTHS = 64, FREC_SUSPENDED_SETS = 2048, FREC_SUSPENDED_WAYS = 8 };

// All accesses are atomic, as a span may end on another thread.
struct frec_begun {
    _Alignas(8) uint64_t order; // 0 for none
    uint64_t ticks;
};

// Common to all instances. Only the places that are used take memory.
struct frec_span_times {
    // By rule, from 1: fewer ticks than these are within its limit, whatever the counter's rate.
    _Alignas(64) uint64_t surely_in_time[FREC_MOST_RULES + 1];
    struct frec_begun nested[FREC_MAX_THREADS][FREC_TIMED_DEPTHS];
    // Those of coroutines, which do not end in turn. They are found by their order numbers.
    struct frec_begun suspended[FREC_SUSPENDED_SETS][FREC_SUSPENDED_WAYS];
};

// Null unless a rule watches spans.
extern struct frec_span_times *frec_span_times;

// Null without memory.
struct frec_span_times *frec_make_span_times(const struct frec_rules *rules);

// The end of a FLIGHTREC_SPAN has its beginning's order number as its one word.
FREC_INLINE bool frec_names_beginning(const struct frec_site *end)
{
    return end->kinds >> FLIGHTREC_LINKED_SHIFT_ & 1 && !end->arg_count;
}

// For a record with a mark, before the thread's depth follows that. It deals with a span that nests
// and is in time. Otherwise it changes nothing and returns false, and the slow path takes over.
FREC_INLINE bool frec_time_span_quickly(const struct frec_thread *thread,
                                        const struct frec_recorder *recorder,
                                        const struct frec_site *site, const uint64_t *args,
                                        unsigned count, uint64_t order, uint64_t ticks)
{
    // With FREC_RECORDER_IS_INCIDENT, this is beyond the last rule.
    uint32_t rule =
        (FREC_LOAD(recorder->flags, RELAXED) & (FREC_RECORDER_RULE | FREC_RECORDER_IS_INCIDENT)) >>
        FREC_RECORDER_RULE_SHIFT;
    if (!rule || rule > FREC_MOST_RULES)
        return true;
    bool begins = site->mark == '>';
    uint32_t depth = thread->depth - !begins;
    if (FREC_UNLIKELY(depth >= FREC_TIMED_DEPTHS))
        return false;
    struct frec_begun *begun = &frec_span_times->nested[thread->index][depth];
    uint64_t open = FREC_LOAD(begun->order, RELAXED);
    if (begins) {
        if (FREC_UNLIKELY(open))
            return false;
        FREC_STORE(begun->ticks, ticks, RELAXED);
        FREC_STORE(begun->order, order, RELEASE); // pairs with take_begun
        return true;
    }
    bool is_its_end =
        FREC_LIKELY(count && (uintptr_t)open == args[0]) || !frec_names_beginning(site);
    if (FREC_UNLIKELY(!is_its_end || ticks - FREC_LOAD(begun->ticks, RELAXED) >=
                                         frec_span_times->surely_in_time[rule]))
        return false;
    FREC_STORE(begun->order, 0, RELAXED);
    return true;
}

// The same for any span, after the thread's depth has followed the mark. For an end, it returns the
// beginning, if that is known.
struct frec_begun frec_time_span(const struct frec_thread *thread, const struct frec_site *site,
                                 const uint64_t *args, struct frec_begun now);

#pragma GCC visibility pop

#endif
