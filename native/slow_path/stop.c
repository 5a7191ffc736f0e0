// Stopping at a record for a debugger, which writes stop.from or a recorder's stop_here and puts a
// breakpoint on the hook. py/flightrec/control/execution/control.py is the other side.
//
// One record at or past stop.from is chosen to reach the hook. Until the process has stopped, later
// records are dropped, so that the history stays as it was. That hold is limited in time, and a
// request is withdrawn when its debugger has gone, so that neither can outlive the debugger.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../base/atomics.h"
#include "../base/proc_files.h"
#include "../store/anchor.h"
#include "../store/common.h"
#include "../store/lanes.h"
#include "../store/layout.h"
#include "../store/levels.h"
#include "../store/sites.h"
#include "slow_path.h"
#include "stop.h"

// The words of stop.state. A debugger zeroes the first two with each request. A thread that it
// stopped in here may still write them for the request before, so both show which they belong to.
enum {
    STOP_CHOSEN, // the order of the record that goes to the hook; stale if below stop.from
    STOP_HOLD,   // when the hold ends, in milliseconds, above the low bits of stop.from
    STOP_TRACER, // the task that traces us for the debugger; 0 if unknown, as under an emulator
};

// A recorder's stop_here while attention.breaks is set. The debugger knows the patterns, and cannot
// have seen a recorder that appeared after it last ran: that one's first record asks it.
enum { STOP_UNDECIDED, STOP_YES, STOP_NO, STOP_ASKED_BY_THREAD = 1 << 30 };

enum {
    STOP_HOLD_MS = 2000,
    STOP_TAG_BITS = 20,
    STOP_TICKS_PER_CHECK = 1 << 22, // some milliseconds
};

// ---------------------------------------------------------------- is the debugger still there?

static void stop_withdraw_requests(struct frec_control *control)
{
    FREC_STORE(control->stop.from, UINT64_MAX, RELAXED);
    FREC_STORE(control->attention.breaks, 0, RELAXED);
    if (control->break_rules)
        FREC_STORE(control->break_rules->rule_count, 0, RELAXED);
    FREC_FOR_EACH_RECORDER (recorder, control->store)
        FREC_STORE(recorder->stop_here, STOP_UNDECIDED, RELAXED);
}

// A debugger that was killed leaves its breakpoint in the hook, where it would end the program.
static bool stop_debugger_remains(struct frec_control *control)
{
    uint64_t expected = FREC_LOAD(control->stop.state[STOP_TRACER], RELAXED);
    int64_t tracer = frec_thread_status("TracerPid:");
    if (!expected && tracer > 0)
        FREC_STORE(control->stop.state[STOP_TRACER], (uint64_t)tracer, RELAXED);
    if (!expected || tracer < 0 || (uint64_t)tracer == expected)
        return true;
    stop_withdraw_requests(control);
    return false;
}

// ---------------------------------------------------------------- holding the history still

static bool stop_choose(struct frec_stop *stop, uint64_t from, uint64_t order)
{
    uint64_t chosen = FREC_LOAD(stop->state[STOP_CHOSEN], RELAXED);
    while (chosen < from)
        if (FREC_SWAP_IF(stop->state[STOP_CHOSEN], chosen, order))
            return true;
    return false;
}

// The first record to be dropped starts the hold.
static bool stop_hold_lasts(struct frec_stop *stop, uint64_t from)
{
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now))
        return false;
    const uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    const uint64_t tag_mask = (UINT64_C(1) << STOP_TAG_BITS) - 1;
    uint64_t hold = FREC_LOAD(stop->state[STOP_HOLD], RELAXED);
    if (hold && (hold & tag_mask) == (from & tag_mask))
        return now_ms < hold >> STOP_TAG_BITS;
    const uint64_t started = (now_ms + STOP_HOLD_MS) << STOP_TAG_BITS | (from & tag_mask);
    (void)FREC_SWAP_IF(stop->state[STOP_HOLD], hold, started);
    return true;
}

bool frec_stop_admits(uint64_t order)
{
    struct frec_control *control = frec_control();
    struct frec_stop *stop = &control->stop;
    const uint64_t from = FREC_LOAD(stop->from, RELAXED);
    if (order < from)
        return true;
    const bool any_will_do = control->store->flags & FREC_ORDER_FROM_CLOCK;
    if ((order == from || any_will_do) && stop_choose(stop, from, order))
        return true;
    if (stop_hold_lasts(stop, from))
        return false;
    // The record asked for never came, as after a longjmp out of a signal handler: stop at this.
    (void)stop_choose(stop, from, order);
    return true;
}

// ---------------------------------------------------------------- the stop

static void stop_publish(struct frec_stop *stop, const struct frec_call *call)
{
    // Relaxed: the debugger reads these when the thread has stopped.
    FREC_STORE(stop->order, call->order, RELAXED);
    FREC_STORE(stop->caller, (uintptr_t)call->caller, RELAXED);
    FREC_STORE(stop->thread, call->thread_id, RELAXED);
}

static void stop_call_hook(const struct frec_stop *stop)
{
    void (*hook)(void) = FREC_LOAD(stop->hook, RELAXED);
    (hook ? hook : frec_stop_hook)();
}

// Not frec_sleep, which a replay would take for a step of the program's.
static void stop_sleep_a_millisecond(void)
{
    const long millisecond[2] = {0, 1000000};
    syscall(SYS_nanosleep, millisecond, NULL);
}

// Until a recorder is decided, the debugger may not have listed it.
static uint64_t stop_rules_of(const struct frec_break_rules *table,
                              const struct frec_recorder *recorder)
{
    if (FREC_LOAD(recorder->stop_here, RELAXED) != STOP_YES)
        return UINT64_MAX;
    for (unsigned i = 0; i < table->recorder_count && i < FREC_BREAK_RECORDERS; i++)
        if (table->recorders[i].recorder == recorder)
            return table->recorders[i].rules;
    return table->usual_rules;
}

// The thread's name is asked for each time, as another thread may have changed it.
static bool stop_fits_a_rule(const struct frec_break_rules *table, const struct frec_call *call)
{
    // Relaxed: a debugger zeroes it while it rewrites the rules, and has the last word anyway.
    const unsigned count = table ? FREC_LOAD(table->rule_count, RELAXED) : 0;
    if (!count)
        return true;
    const uint64_t rules = stop_rules_of(table, call->recorder);
    const unsigned level = frec_counted_level(call->site);
    char name[FREC_THREAD_NAME] = "";
    for (unsigned i = 0; i < count && i < FREC_BREAK_RULES; i++) {
        const struct frec_break_rule *rule = &table->rules[i];
        if (!(rules >> i & 1) || level < rule->level ||
            (rule->thread && rule->thread != call->thread_id))
            continue;
        if (!*rule->name || (!*name && prctl(PR_GET_NAME, name) != 0) ||
            strncmp(name, rule->name, sizeof name) == 0)
            return true;
    }
    return false;
}

static bool stop_recorder_is_wanted(struct frec_control *control, const struct frec_call *call)
{
    uint32_t *verdict = &call->recorder->stop_here;
    uint32_t undecided = STOP_UNDECIDED;
    uint32_t question = STOP_ASKED_BY_THREAD | call->thread_id;
    if (FREC_LOAD(*verdict, RELAXED) == undecided && FREC_SWAP_IF(*verdict, undecided, question)) {
        if (stop_debugger_remains(control))
            stop_call_hook(&control->stop);
        (void)FREC_SWAP_IF(*verdict, question, STOP_NO); // if nobody answered
    }
    // Another thread's question is answered in a moment; our own means that we interrupted it.
    for (int waited_ms = 0; waited_ms < STOP_HOLD_MS; waited_ms++) {
        const uint32_t seen = FREC_LOAD(*verdict, RELAXED);
        if (!(seen & STOP_ASKED_BY_THREAD) || seen == (STOP_ASKED_BY_THREAD | call->thread_id))
            return seen == STOP_YES;
        stop_sleep_a_millisecond();
    }
    FREC_STORE(*verdict, STOP_UNDECIDED, RELAXED);
    return false;
}

// Records that pass would lap the ring while the debugger is still stopping for one that does not.
// Relaxed: both words only make threads wait.
static void stop_wait_for_others(struct frec_break_rules *table)
{
    for (int waited_ms = 0; waited_ms < STOP_HOLD_MS; waited_ms++) {
        if (!FREC_LOAD(table->arriving, RELAXED) && !FREC_LOAD(table->stopping, RELAXED))
            return;
        stop_sleep_a_millisecond();
    }
    FREC_STORE(table->arriving, 0, RELAXED);
    FREC_STORE(table->stopping, 0, RELAXED);
}

void frec_stop_before(struct frec_call *call)
{
    struct frec_break_rules *table = frec_control()->break_rules;
    if (!table || FREC_LOAD(call->recorder->stop_here, RELAXED) == STOP_NO)
        return;
    call->outlook = stop_fits_a_rule(table, call) ? FREC_MAY_BREAK : FREC_FITS_NO_RULE;
    if (call->outlook == FREC_MAY_BREAK)
        FREC_ADD(table->arriving, 1, RELAXED);
}

void frec_stop_leave(void)
{
    struct frec_break_rules *table = frec_control()->break_rules;
    uint32_t count = FREC_LOAD(table->arriving, RELAXED); // 0 if the others' patience ran out
    while (count && !FREC_SWAP_IF(table->arriving, count, count - 1))
        ;
}

static bool stop_is_break(struct frec_control *control, const struct frec_call *call)
{
    const uint32_t verdict = FREC_LOAD(call->recorder->stop_here, RELAXED);
    if (!FREC_LOAD(control->attention.breaks, RELAXED) || verdict == STOP_NO)
        return false;
    if (call->outlook == FREC_FITS_NO_RULE) {
        stop_wait_for_others(control->break_rules);
        return false;
    }
    // The debugger's answer to a question comes with the recorder's own rules.
    return (verdict == STOP_YES || stop_recorder_is_wanted(control, call)) &&
           stop_fits_a_rule(control->break_rules, call);
}

void frec_stop_after(const struct frec_call *call)
{
    static _Alignas(8) uint64_t checked_at; // relaxed: it only spaces the checks
    struct frec_control *control = frec_control();
    struct frec_stop *stop = &control->stop;
    const bool is_break = stop_is_break(control, call);
    uint64_t from = FREC_LOAD(stop->from, RELAXED);
    const uint64_t chosen = FREC_LOAD(stop->state[STOP_CHOSEN], RELAXED);
    const bool is_chosen = chosen >= from && call->order == chosen && !call->suborder;

    if (!is_chosen && !is_break) {
        if ((int64_t)(call->ticks - FREC_LOAD(checked_at, RELAXED)) > STOP_TICKS_PER_CHECK) {
            FREC_STORE(checked_at, call->ticks, RELAXED);
            (void)stop_debugger_remains(control);
        }
        return;
    }
    if (!stop_debugger_remains(control))
        return;
    if (is_chosen || chosen < from)
        stop_publish(stop, call);
    stop_call_hook(stop);
    // The debugger may have made its next request meanwhile.
    if (is_chosen)
        (void)FREC_SWAP_IF(stop->from, from, UINT64_MAX);
}
