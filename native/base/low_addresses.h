// Pages that come early in a core. The kernel writes a core by rising address and stops at a limit,
// so what lies where mmap would put it, above the heap, is the first to be lost.
#ifndef FLIGHTREC_LOW_ADDRESSES_H
#define FLIGHTREC_LOW_ADDRESSES_H

#include "compiler.h"

#pragma GCC visibility push(hidden)

struct frec_address_range {
    uintptr_t next, end;
};

enum { FREC_BEFORE_HEAP, FREC_BENEATH_PROGRAM, FREC_LOW_RANGES };

// Ranges that are used in turn, each upwards. All zeros is a supply that has run out.
struct frec_low_addresses {
    struct frec_address_range ranges[FREC_LOW_RANGES];
};

// Asks the loader, so it is for the library's start.
struct frec_low_addresses frec_find_low_addresses(void);
// Like frec_map, which it becomes when the supply is null or has no room.
void *frec_map_low(struct frec_low_addresses *supply, size_t size);

#pragma GCC visibility pop

#endif
