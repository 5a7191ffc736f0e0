// How every instance tells the scheduler of tracers/schedule/ about its records. The scheduler
// sets attention.scheduled, so that without it a record pays nothing.
#ifndef FLIGHTREC_SCHEDULING_H
#define FLIGHTREC_SCHEDULING_H

#include "../store/layout.h"

// The values of attention.scheduled.
enum frec_scheduling {
    FREC_UNSCHEDULED,
    FREC_ORDERS_LOGGED, // it only listens, so `log` is enough
    FREC_ORDERS_STEERED,
};

#define FREC_SCHEDULE_VARIABLE "FLIGHTREC_SCHEDULE"

// Common to instances of different releases. Neither asides nor a thread that holds a lane come
// here. All are async-signal-safe and keep errno.
struct frec_record_hooks {
    // A record is about to take an order number. This may wait for the thread's turn, and may come
    // twice for one record.
    void (*before)(const void *caller);
    // It has done so; or, with an order of 0, it has not.
    void (*after)(uint64_t order, const struct frec_site *site);
    // In place of both. Returns `index`, so that the call can be a jump.
    uintptr_t (*log)(uint64_t order, uintptr_t index);
};

#endif
