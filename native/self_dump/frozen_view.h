// A lane as it was when the history was frozen.
#ifndef FLIGHTREC_FROZEN_VIEW_H
#define FLIGHTREC_FROZEN_VIEW_H

#include "../base/compiler.h"
#include "../store/layout.h"
#include "lane_view.h"

#pragma GCC visibility push(hidden)

// Like frec_view_still, but without the records after `last_order`, and with zeros in the slots
// outside the view. It needs twice as much memory, zeroed. `counts` gets `head` and `spent`.
struct frec_lane_view frec_view_frozen(const struct frec_lane *lane, void *memory,
                                       uint64_t last_order, struct frec_lane *counts);

#pragma GCC visibility pop

#endif
