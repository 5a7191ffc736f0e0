// The k of an aside's number N.k.
#ifndef FLIGHTREC_SUBORDERS_H
#define FLIGHTREC_SUBORDERS_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

// Takes the next k after the newest record, and gives that record's order number.
uint32_t frec_next_suborder(uint64_t *order);
// Takes the next k after an earlier record; 0 if asides have been numbered after a later one since.
uint32_t frec_suborder_after(uint64_t order);

#pragma GCC visibility pop

#endif
