// Prints the records of a traced recorder as they are taken.
#ifndef FLIGHTREC_TRACE_H
#define FLIGHTREC_TRACE_H

#include "../slow_path/slow_path.h"
#include "../store/clock.h"

#pragma GCC visibility push(hidden)

// Prints a finished record whose recorder is traced.
void frec_print_trace(const struct frec_call *call);
// Likewise, for a call whose time does not come from its ticks. errno may change.
void frec_print_trace_at(const struct frec_call *call, struct frec_time time);

#pragma GCC visibility pop

#endif
