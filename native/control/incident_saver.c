// The thread looks for an incident fifty times a second. To wake it would take a system call in a
// record, and there is no hurry, as the history is frozen.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "incident_saver.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../base/own_threads.h"
#include "../base/text.h"
#include "../base/unwatched.h"
#include "../base/waiting.h"
#include "../include/flightrec.h"
#include "../self_dump/snapshot.h"
#include "../slow_path/incidents.h"
#include "../slow_path/modules.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/freeze.h"
#include "../store/image_file.h"
#include "../store/incident_rules.h"
#include "../store/layout.h"
#include "incident_files.h"
#include "last_thread.h"
#include "signals.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
enum {
    SAVER_SLEEP_NS = 20000000,
    SAVER_LOOKS_A_SECOND = 1000000000 / SAVER_SLEEP_NS,
    SAVER_PATIENCE = 10 * SAVER_LOOKS_A_SECOND,
    SAVER_LONGEST_REST = 64, // intervals
};

struct frec_saver *frec_saver;

// What only the thread knows.
struct saver_watch {
    unsigned looks_at_phase;
    unsigned rest; // in intervals
    uint64_t rest_began_ns, too_soon_before;
};

static void saver_raise_and_wake(uint32_t *word)
{
    FREC_ADD(*word, 1, SEQ_CST); // pairs with the load before a sleep on it
    frec_wake_sleepers(word);
}

// ---------------------------------------------------------------- what the user is told

static uint64_t incidents_not_saved(void)
{
    const struct frec_incidents *incidents = frec_store()->incidents;
    // Relaxed, like all uses of these counts: nothing is published through them.
    return FREC_LOAD(incidents->too_soon, RELAXED) + FREC_LOAD(incidents->no_room, RELAXED) +
           FREC_LOAD(incidents->failed, RELAXED);
}

// Each trouble is told once, until an incident has been saved again.
static void count_outcome(int error)
{
    struct frec_incidents *incidents = frec_store()->incidents;
    FREC_ADD(*(!error                  ? &incidents->saved
               : error == FREC_NO_ROOM ? &incidents->no_room
                                       : &incidents->failed),
             1, RELAXED);
    if (error > 0)
        FREC_STORE(incidents->error, (uint64_t)error, RELAXED);
    if (error && error != frec_saver->told_error)
        frec_complain("an incident was not saved in ", incidents->directory, ": ",
                      error == FREC_NO_ROOM
                          ? "it would pass FLIGHTREC_INCIDENTS_LIMIT; remove some, or raise that"
                          : frec_file_trouble(error),
                      NULL);
    frec_saver->told_error = error;
}

// A misspelt rule would otherwise save nothing, in silence.
static void tell_unmatched_rules(void)
{
    if (!FREC_IS_FIRST(frec_saver->told_unmatched))
        return;
    for (const struct frec_rule *rule = frec_rules->list;
         rule < frec_rules->list + frec_rules->count; rule++)
        if (rule->kind != FREC_RULE_LEVEL && !FREC_LOAD(rule->has_matched, RELAXED))
            frec_complain("'", rule->text,
                          "' in FLIGHTREC_SAVE_ON is no level, and names no recorder so far", NULL);
}

static void tell_skipped(void)
{
    uint64_t count = incidents_not_saved();
    if (FREC_SWAP(frec_saver->told_skipped, count, RELAXED) >= count)
        return;
    char digits[24];
    struct frec_text number = FREC_TEXT_IN(digits);
    frec_text_number(&number, count, 10, 1);
    frec_text_byte(&number, 0);
    frec_complain(digits, count == 1 ? " incident was" : " incidents were", " skipped in all",
                  NULL);
}

// ---------------------------------------------------------------- the thread

static void begin_rest(struct saver_watch *watch, int error)
{
    frec_thaw_history();
    count_outcome(error);
    frec_forget_preserved();
    watch->rest_began_ns = frec_monotonic_ns();
    FREC_STORE(frec_alarm->phase, FREC_INCIDENT_RESTING, SEQ_CST);
    saver_raise_and_wake(&frec_saver->finished);
}

static void save_and_rest(struct saver_watch *watch)
{
    uint64_t not_saved = incidents_not_saved();
    int error = frec_save_incident(&frec_alarm->raised.cause);
    if (!error)
        FREC_STORE(frec_saver->told_skipped, not_saved, RELAXED);
    watch->too_soon_before = FREC_LOAD(frec_store()->incidents->too_soon, RELAXED);
    begin_rest(watch, error);
}

// While a storm lasts, each rest is twice the last, so that it does not use up all the room.
static void end_rest_if_due(struct saver_watch *watch)
{
    if ((frec_monotonic_ns() - watch->rest_began_ns) / watch->rest < frec_saver->interval_ns)
        return;
    if (FREC_LOAD(frec_store()->incidents->too_soon, RELAXED) == watch->too_soon_before)
        watch->rest = 1;
    else if (watch->rest < SAVER_LONGEST_REST)
        watch->rest *= 2;
    // Pairs with the swap in raise_incident.
    FREC_STORE(frec_alarm->phase, FREC_INCIDENT_READY, SEQ_CST);
}

static void saver_look(struct saver_watch *watch, bool hurries)
{
    uint32_t phase = FREC_LOAD(frec_alarm->phase, SEQ_CST);
    bool is_raised = phase == FREC_INCIDENT_RAISING || phase == FREC_INCIDENT_RAISED;
    watch->looks_at_phase = is_raised ? watch->looks_at_phase + 1 : 0;
    // The first look leaves a moment for the span around a slow one to end.
    if (phase == FREC_INCIDENT_RAISED && (hurries || watch->looks_at_phase > 1)) {
        if (FREC_SWAP_IF(frec_alarm->phase, phase, FREC_INCIDENT_SAVING))
            save_and_rest(watch);
    } else if (watch->looks_at_phase > SAVER_PATIENCE) { // a signal handler has jumped out of it
        if (FREC_SWAP_IF(frec_alarm->phase, phase, FREC_INCIDENT_SAVING))
            begin_rest(watch, EINTR);
    } else if (phase == FREC_INCIDENT_RESTING) {
        end_rest_if_due(watch);
    }
}

// A program whose main thread has called pthread_exit ends with its last thread, which must not be
// this one. Opening a file to find that out would disturb a program that counts on its descriptors.
static bool saver_is_last_thread(void)
{
    enum { LINKS_WITH_TWO_THREADS = 4 }; // an ended main thread is still listed
    struct stat64 threads;
    char program;
    if (stat64("/proc/self/task", &threads) != 0) // as in a chroot: better too soon than never
        return frec_main_thread_has_left();
    return threads.st_nlink == LINKS_WITH_TWO_THREADS &&
           readlink("/proc/self/exe", &program, 1) < 0 && errno == ENOENT &&
           readlink("/proc/thread-self/exe", &program, 1) > 0;
}

static bool saver_retires(struct saver_watch *watch)
{
    saver_look(watch, true);
    uint32_t phase = FREC_LOAD(frec_alarm->phase, SEQ_CST);
    return (phase == FREC_INCIDENT_READY || phase == FREC_INCIDENT_RESTING) &&
           FREC_SWAP_IF(frec_alarm->phase, phase, FREC_INCIDENT_NO_SAVER);
}

static void *saver_run(void *shared)
{
    struct frec_saver *saver = shared;
    struct saver_watch watch = {.rest = 1};
    prctl(PR_SET_NAME, "flightrec-save");
    // Then its waking takes the processor from nobody, and it inherits no real-time priority.
    // A filter may kill for asking, as systemd's usual SystemCallFilter=~@resources does.
    if (prctl(PR_GET_SECCOMP) <= 0)
        syscall(SYS_sched_setscheduler, 0, SCHED_BATCH, &(struct sched_param){0});
    FREC_STORE(saver->thread_id, (uint32_t)syscall(SYS_gettid), SEQ_CST);
    for (unsigned looks = 1;; looks++) {
        uint32_t calls = FREC_LOAD(saver->calls, SEQ_CST);
        bool is_second = looks % SAVER_LOOKS_A_SECOND == 0;
        if (is_second)
            tell_unmatched_rules();
        bool must_stop = FREC_LOAD(saver->must_stop, SEQ_CST);
        if ((must_stop || (is_second && saver_is_last_thread())) && saver_retires(&watch)) {
            if (!must_stop)
                frec_end_as_program_would();
            return NULL;
        }
        saver_look(&watch, FREC_LOAD(saver->waiters, SEQ_CST));
        frec_sleep_on(&saver->calls, calls, SAVER_SLEEP_NS);
    }
}

// ---------------------------------------------------------------- starting and stopping

static void saver_launch(void)
{
    frec_saver->identity = frec_control()->identity;
    FREC_STORE(frec_saver->thread_id, 0, SEQ_CST);
    FREC_STORE(frec_saver->must_stop, false, SEQ_CST);
    FREC_STORE(frec_alarm->phase, FREC_INCIDENT_READY, SEQ_CST);
    int error = frec_start_own_thread(saver_run, frec_saver);
    frec_saver->runner = error ? NULL : saver_launch;
    if (!error) {
        frec_follow_main_thread();
        frec_collect_at_crashes();
        return;
    }
    FREC_STORE(frec_alarm->phase, FREC_INCIDENT_NO_SAVER, SEQ_CST);
    frec_thaw_history();
    FREC_STORE(frec_store()->incidents->error, (uint64_t)error, RELAXED);
    frec_complain("no incident will be saved, as no thread can be started: raise `ulimit -u`",
                  NULL);
}

static void saver_replace_heir(void (*from)(void), void (*to)(void))
{
    for (size_t i = 0; i < FREC_SAVER_HEIRS; i++)
        if (frec_saver->heirs[i] == from) {
            frec_saver->heirs[i] = to;
            return;
        }
}

void frec_start_saver(void)
{
    if (!frec_saver)
        return;
    saver_replace_heir(NULL, saver_launch);
    if (!frec_saver->runner)
        saver_launch();
}

// The parent's incident, if one is under way, stays the parent's.
void frec_saver_forked(void)
{
    if (!frec_saver || frec_saver->identity == frec_control()->identity)
        return;
    frec_saver->identity = frec_control()->identity;
    frec_thaw_history();
    frec_freeze->preservers = frec_saver->waiters = 0;
    if (frec_alarm->phase > FREC_INCIDENT_READY)
        frec_forget_preserved();
    struct frec_incidents *incidents = frec_store()->incidents;
    incidents->saved = incidents->too_soon = incidents->no_room = incidents->failed = 0;
    incidents->error = frec_saver->told_skipped = 0;
    frec_saver->told_unmatched = true;
    frec_saver->runner = NULL;
    frec_alarm->phase = FREC_INCIDENT_NO_SAVER;
    if (AnnotateIgnoreWritesBegin) // ThreadSanitizer ends a child that starts a thread
        incidents->error = ENOTSUP;
    else
        saver_launch();
}

static bool incident_is_under_way(void)
{
    uint32_t phase = FREC_LOAD(frec_alarm->phase, SEQ_CST);
    return phase > FREC_INCIDENT_READY && phase < FREC_INCIDENT_RESTING;
}

void flightrec_await_incident(void)
{
    if (!frec_control() || !frec_saver || (uint32_t)getpid() != frec_store()->pid)
        return;
    int error = errno;
    uint32_t finished = FREC_LOAD(frec_saver->finished, SEQ_CST);
    FREC_ADD(frec_saver->waiters, 1, SEQ_CST);
    for (unsigned looks = 0; looks < SAVER_PATIENCE && incident_is_under_way() &&
                             FREC_LOAD(frec_saver->finished, SEQ_CST) == finished;
         looks++) {
        saver_raise_and_wake(&frec_saver->calls);
        frec_sleep_on(&frec_saver->finished, finished, SAVER_SLEEP_NS);
    }
    FREC_ADD(frec_saver->waiters, -1, SEQ_CST);
    errno = error;
}

// The thread must not outlive its code. It is not joined, which a tracer would record.
static void saver_stop(void)
{
    FREC_STORE(frec_saver->must_stop, true, SEQ_CST);
    saver_raise_and_wake(&frec_saver->calls);
    for (unsigned attempt = 0;; attempt++) {
        uint32_t id = FREC_LOAD(frec_saver->thread_id, SEQ_CST);
        if (id &&
            (id == (uint32_t)syscall(SYS_gettid) || syscall(SYS_tgkill, getpid(), id, 0) != 0))
            break;
        frec_give_way(attempt);
    }
    frec_saver->runner = NULL;
}

__attribute__((destructor(102))) static void saver_unloading(void)
{
    // A child that was made without fork's handlers has no such thread.
    if (!frec_saver || (uint32_t)getpid() != frec_store()->pid)
        return;
    int error = errno;
    flightrec_await_incident();
    saver_replace_heir(saver_launch, NULL);
    bool is_exit = frec_is_in_program(&frec_saver);
    if (!is_exit) {
        frec_stop_collecting_at_crashes();
        frec_stop_following_main_thread();
    }
    if (!is_exit && frec_saver->runner == saver_launch) {
        saver_stop();
        for (size_t i = 0; i < FREC_SAVER_HEIRS && !frec_saver->runner; i++)
            if (frec_saver->heirs[i])
                frec_saver->heirs[i]();
    }
    if (is_exit || !frec_saver->runner) {
        tell_unmatched_rules();
        tell_skipped();
    }
    errno = error;
}
#endif
