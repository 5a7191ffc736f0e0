// Stopping at a record for a debugger.
#ifndef FLIGHTREC_STOP_H
#define FLIGHTREC_STOP_H

#include "slow_path.h"

#pragma GCC visibility push(hidden)

// stop.c: `order` has reached stop.from. False drops the record, to keep the history still.
bool frec_stop_admits(uint64_t order);
// attention.breaks is set, and the record is about to be stored. Sets its `outlook`.
void frec_stop_before(struct frec_call *call);
// The end of a record whose outlook was FREC_MAY_BREAK.
void frec_stop_leave(void);
// A record is finished, and its order has reached stop.from or attention.breaks is set.
void frec_stop_after(const struct frec_call *call);

#pragma GCC visibility pop

#endif
