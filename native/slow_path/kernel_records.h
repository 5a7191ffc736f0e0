// What each of the kernel's events leaves in the store. One writer at a time.
#ifndef FLIGHTREC_KERNEL_RECORDS_H
#define FLIGHTREC_KERNEL_RECORDS_H

#include "kernel_events.h"

#pragma GCC visibility push(hidden)

// Makes the recorder, its lane and its sites. False if there is no memory.
bool frec_prepare_kernel_records(struct frec_collection *collection);
// The events have their ticks and orders.
void frec_store_events(struct frec_collection *collection, const struct frec_event *events,
                       size_t count);
void frec_store_watching(struct frec_collection *collection, bool begins, uint64_t ticks);

#pragma GCC visibility pop

#endif
