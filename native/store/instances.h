// The other instances in this process.
#ifndef FLIGHTREC_INSTANCES_H
#define FLIGHTREC_INSTANCES_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

// The control block of an instance that has started already, or null.
struct frec_control *frec_find_other_instance(void);

// One of the first release takes a lane over at once, and makes a child's ring file at the fork.
FREC_INLINE bool frec_has_no_old_instance(const struct frec_store *store)
{
    // Relaxed: an instance is counted long before it records.
    return FREC_LOAD(store->instance_count, RELAXED) == FREC_LOAD(store->newer_instances, RELAXED);
}

#pragma GCC visibility pop

#endif
