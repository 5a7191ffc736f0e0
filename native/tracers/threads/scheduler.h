// Where the wrappers call the scheduler. tracers/schedule/ is built from these files and its own;
// in the thread tracer alone there is no scheduler.
#ifndef FLIGHTREC_SCHEDULER_H
#define FLIGHTREC_SCHEDULER_H

#include "operations.h"

#pragma GCC visibility push(hidden)

struct frec_runner;

// A thread's creation counts as its FREC_INIT, and its end as its FREC_DESTROY. All keep errno.
struct frec_scheduler {
    // In the creator, before and after the C library's call. The first returns the thread's number,
    // and the second follows if that gave a runner. `handle` is null if the call failed.
    unsigned (*conceive)(struct frec_runner **runner);
    void (*created)(struct frec_runner *runner, const pthread_t *handle);
    // In the new thread, before its first record.
    void (*begin)(unsigned number, struct frec_runner *runner, uintptr_t function);
    // Stands in for `block`.
    int (*wait)(const struct frec_operation *operation, frec_blocker *block, void *object,
                const struct frec_deadline *deadline);

    // The others are called only while it steers. These two may let other threads run first; after
    // an attempt's, the object counts as busy if the result is false.
    bool (*before)(const struct frec_operation *operation, enum frec_action action);
    void (*after)(const struct frec_operation *operation, enum frec_action action);
    int (*try_join)(pthread_t thread, void **result);
};

// They change only while the process has one thread, as far as the wrappers know.
extern const struct frec_scheduler *frec_scheduler;
extern bool frec_steered;
__attribute__((weak)) void frec_start_scheduler(void);

FREC_INLINE void frec_before(const struct frec_operation *operation, enum frec_action action)
{
    if (FREC_UNLIKELY(frec_steered))
        frec_scheduler->before(operation, action);
}

FREC_INLINE bool frec_may_try(const struct frec_operation *operation)
{
    return FREC_LIKELY(!frec_steered) || frec_scheduler->before(operation, FREC_ACQUIRE);
}

FREC_INLINE void frec_after(const struct frec_operation *operation, enum frec_action action)
{
    if (FREC_UNLIKELY(frec_steered))
        frec_scheduler->after(operation, action);
}

// What the order of the records does not settle, and so a schedule has to say.
FREC_INLINE bool frec_is_outcome(enum frec_action action)
{
    return action == FREC_WAIT || (action >= FREC_BUSY && action <= FREC_FAIL);
}

#pragma GCC visibility pop

#endif
