// Gives the kernel's events their numbers N.k, though they reach the store after later records.
#ifndef FLIGHTREC_KERNEL_NUMBERS_H
#define FLIGHTREC_KERNEL_NUMBERS_H

#include "kernel_buffers.h"

#pragma GCC visibility push(hidden)

enum { FREC_EVENT_BATCH = 256 };

struct frec_event_numbers {
    uint64_t floor; // the records up to this one came before every event that is still to come
    uint64_t order; // of the last event,
    uint32_t suborder;
    bool knows_asides; // and whether no other aside after that record has a higher k
    uint64_t ceilings[FREC_EVENT_BATCH]; // the first record that came after each event
};

// Fills in each event's `order`: that of the record before it. Their `ticks` must rise.
void frec_place_events(struct frec_event_numbers *numbers, struct frec_event *events, size_t count);
// The k for the next event, whose order must be no lower than the last one's.
uint32_t frec_number_event(struct frec_event_numbers *numbers, uint64_t order);

#pragma GCC visibility pop

#endif
