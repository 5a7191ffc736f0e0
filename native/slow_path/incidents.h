// What a recording thread does about an incident: it freezes the history, and leaves the cause for
// the thread that saves. That takes no lock and no system call.
#ifndef FLIGHTREC_INCIDENTS_H
#define FLIGHTREC_INCIDENTS_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../store/layout.h"
#include "slow_path.h"

#pragma GCC visibility push(hidden)

// An incident goes through these in turn. One that comes in any but READY is skipped.
enum frec_incident_phase {
    FREC_INCIDENT_NO_SAVER,
    FREC_INCIDENT_READY,
    FREC_INCIDENT_RAISING,
    FREC_INCIDENT_RAISED,
    FREC_INCIDENT_SAVING,
    FREC_INCIDENT_RESTING,
};

struct frec_raised {
    struct frec_cause cause;
    // Where the record was written, if a rule chose it.
    const struct frec_thread *thread;
    const struct frec_recorder *recorder;
    uintptr_t slot;
};

// Common to all instances. Whoever swaps `phase` to RAISING or SAVING has `raised` to itself.
struct frec_alarm {
    uint32_t phase;
    struct frec_raised raised;
};

// Null unless incidents are saved.
extern struct frec_alarm *frec_alarm;

FREC_INLINE bool frec_is_under_rule(const struct frec_call *call)
{
    return FREC_UNLIKELY((call->site->flags & FREC_SITE_IS_INCIDENT) |
                         (FREC_LOAD(call->recorder->flags, RELAXED) & FREC_RECORDER_RULE));
}

// For a record that is under a rule, once it is stored.
void frec_apply_rules(const struct frec_call *call, const struct frec_thread *thread,
                      uintptr_t slot);

#pragma GCC visibility pop

#endif
