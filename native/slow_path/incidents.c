#include "incidents.h"
#include "../base/atomics.h"
#include "../include/flightrec.h"
#include "../store/builtins.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/freeze.h"
#include "../store/incident_rules.h"
#include "../store/layout.h"
#include "slow_path.h"
#include "span_times.h"

struct frec_alarm *frec_alarm;

// A slow query makes its request slow too, and that is one incident, best seen with both ends in
// it. But the history is not moved on so far that it would lose much of what led to the first.
static bool is_part_of(const struct frec_raised *first, const struct frec_raised *later)
{
    uint64_t near = later->recorder ? later->recorder->size / 2 : 0;
    bool is_near = later->cause.order - first->cause.order <= near ||
                   (later->recorder == first->recorder && later->slot - first->slot <= near);
    return first->thread == later->thread && later->cause.began < first->cause.began && is_near;
}

static void raise_incident(const struct frec_raised *incident)
{
    struct frec_alarm *alarm = frec_alarm;
    uint32_t phase = FREC_LOAD(alarm->phase, RELAXED);
    bool may_raise =
        phase == FREC_INCIDENT_READY || (phase == FREC_INCIDENT_RAISED && incident->cause.began);
    // The swaps of `phase` pair with each other, here and in incident_saver.c.
    bool holds = may_raise && FREC_SWAP_IF(alarm->phase, phase, FREC_INCIDENT_RAISING);
    if (holds && (phase == FREC_INCIDENT_READY || is_part_of(&alarm->raised, incident))) {
        frec_freeze_history();
        alarm->raised = *incident;
    } else {
        struct frec_incidents *counts = frec_store()->incidents;
        FREC_ADD(*(phase == FREC_INCIDENT_NO_SAVER ? &counts->failed : &counts->too_soon), 1,
                 RELAXED);
    }
    phase = FREC_INCIDENT_RAISING;
    if (holds && !FREC_SWAP_IF(alarm->phase, phase, FREC_INCIDENT_RAISED))
        frec_thaw_history(); // the saver has given up on this thread
}

static uint64_t nanoseconds_between(uint64_t ticks, uint64_t later_ticks)
{
    const struct frec_segment *hint = NULL;
    int64_t began_ns = frec_time_of(ticks, &hint).elapsed_ns;
    int64_t ended_ns = frec_time_of(later_ticks, &hint).elapsed_ns;
    return ended_ns > began_ns ? (uint64_t)(ended_ns - began_ns) : 0;
}

void frec_apply_rules(const struct frec_call *call, const struct frec_thread *thread,
                      uintptr_t slot)
{
    uint32_t flags = FREC_LOAD(call->recorder->flags, RELAXED);
    if (flags & FREC_RECORDER_BUILTIN || call->suborder || !frec_alarm)
        return;
    struct frec_cause cause = {.order = call->order};
    struct frec_begun begun = {0, 0};
    if (frec_times_spans(flags) && call->site->mark)
        begun = frec_time_span(thread, call->site, call->args,
                               (struct frec_begun){call->order, call->ticks});
    bool may_be_late = begun.order && call->ticks - begun.ticks >=
                                          frec_rule_in(flags)->limit / FREC_LONGEST_TICK_NS;
    uint64_t ns = may_be_late ? nanoseconds_between(begun.ticks, call->ticks) : 0;
    if (ns && ns > frec_rule_in(flags)->limit) {
        cause.rule = frec_rule_in(flags)->text;
        cause.began = begun.order;
        cause.duration_ns = ns;
    } else if (flags & FREC_RECORDER_IS_INCIDENT) {
        cause.rule = frec_rule_in(flags)->text;
    } else if (call->site->flags & FREC_SITE_IS_INCIDENT) {
        cause.rule = frec_rules->lowest_level->text;
    }
    if (cause.rule)
        raise_incident(&(struct frec_raised){cause, thread, call->recorder, slot});
}

// Debuggers and call stacks take the first frame outside this section for the statement's.
#define INCIDENT_FUNCTION __attribute__((section("flightrec_text"), noinline))

// The record is taken whether or not anything is saved, so order numbers do not depend on that.
INCIDENT_FUNCTION void flightrec_incident_at_(struct flightrec_site *site, const char *why)
{
    const uint64_t word = (uintptr_t)why;
    uint64_t order = flightrec_record_numbered(&recorder_info_for_recorder_marks, site, &word);
    if (frec_control() && frec_alarm)
        raise_incident(&(struct frec_raised){.cause.order = order ? order : frec_next_order() - 1});
}

INCIDENT_FUNCTION void(flightrec_incident)(const char *why)
{
    flightrec_incident(why);
}
