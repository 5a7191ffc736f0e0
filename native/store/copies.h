// The other copies of the library in this process.
#ifndef FLIGHTREC_COPIES_H
#define FLIGHTREC_COPIES_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

// The control block of a copy of this format version that has started already, or null.
struct frec_control *frec_find_other_copy(void);

// A copy of the first release takes a lane over at once, and makes a child's ring file at the fork.
FREC_INLINE bool frec_has_no_old_copy(const struct frec_store *store)
{
    // Relaxed: a copy is counted long before it records.
    return FREC_LOAD(store->copy_count, RELAXED) == FREC_LOAD(store->newer_copies, RELAXED);
}

#pragma GCC visibility pop

#endif
