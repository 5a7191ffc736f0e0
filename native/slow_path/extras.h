// Call stacks and counters beside a record.
#ifndef FLIGHTREC_EXTRAS_H
#define FLIGHTREC_EXTRAS_H

#include "../store/layout.h"
#include "slow_path.h"

#pragma GCC visibility push(hidden)

// Fills `block` for a recorder whose `extras` is not 0. Returns the bytes used, or 0.
enum { FREC_EXTRAS_SIZE = 512 };
size_t frec_collect_extras(const struct frec_call *call, struct frec_extras *block);

#pragma GCC visibility pop

#endif
