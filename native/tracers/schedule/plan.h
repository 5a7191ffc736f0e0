// The schedule that is being followed, as its file has it.
#ifndef FLIGHTREC_PLAN_H
#define FLIGHTREC_PLAN_H

#include "engine.h"

#pragma GCC visibility push(hidden)

// ---------------------------------------------------------------- plan.c

extern const struct frec_plan *frec_plan;
extern struct frec_plan_parts {
    const struct frec_turn *turns;
    const uint64_t *runs, *expected;
    const uint32_t *parents, *formats;
    const char *text;
    const struct frec_site **matched; // by format: the last site that had it
} frec_plan_parts;

// Null if that record is unknown. Orders must not fall from one call to the next.
const char *frec_expected_format(uint64_t order, uint32_t *index);

static inline uint64_t frec_run_order(uint64_t run)
{
    return run >> FREC_RUN_ORDER_SHIFT;
}

static inline uint64_t frec_run_end(uint64_t run)
{
    return frec_run_order(run) + (run & FREC_RUN_LONGEST);
}

static inline uint32_t frec_run_thread(uint64_t run)
{
    return (uint16_t)(run >> FREC_RUN_THREAD_SHIFT);
}

// ---------------------------------------------------------------- differences.c

// "...: expected THREAD to record FORMAT, but HAPPENED", and then `format` if there is one.
// Without an opening, it is the verdict. All three want the lock.
void frec_tell_difference(const char *opening, uint64_t order, uint32_t thread, unsigned outcome,
                          const char *happened, const char *format);
// Why that thread does not go on.
const char *frec_hindrance(uint32_t number);
void frec_tell_of_end(uint64_t order);

#pragma GCC visibility pop

#endif
