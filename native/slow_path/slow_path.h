// The way of a record that needs more than a slot in its thread's own lane.
#ifndef FLIGHTREC_SLOW_PATH_H
#define FLIGHTREC_SLOW_PATH_H

#include "../include/flightrec.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// A record while its statement is still running: pointers among the arguments are the caller's.
struct frec_call {
    recorder_info *info;
    struct frec_recorder *recorder;
    const struct frec_site *site;
    const uint64_t *args; // site->arg_count of them
    const void *caller;
    uint64_t order;
    uint64_t ticks;
    uint32_t suborder;
    uint32_t thread_id;
    int error;                                                           // errno at the statement
    enum { FREC_NOT_JUDGED, FREC_FITS_NO_RULE, FREC_MAY_BREAK } outlook; // under a debugger's break
};

// Later records get at least this number.
uint64_t frec_next_order(void);
// Both return the first slot's index, and leave the order number in the call.
uintptr_t frec_record_slowly(struct frec_call *call, struct flightrec_site *site);
// The fast path has taken call->order and call->ticks, and then met a stop or lost its lane.
uintptr_t frec_record_late(struct frec_call *call, struct frec_thread *thread);

#pragma GCC visibility pop

#endif
