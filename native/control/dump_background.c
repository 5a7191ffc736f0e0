// The one thread that dumps again and again, when the program asks for it.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "dump_background.h"
#include "../base/atomics.h"
#include "../base/pattern.h"
#include "../base/waiting.h"
#include "../include/flightrec.h"
#include "../self_dump/dump.h"
#include "../slow_path/asides.h"
#include "../store/builtins.h"
#include "../store/common.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#ifndef RECORDER_STANDALONE
enum background_phase {
    BACKGROUND_IDLE,
    BACKGROUND_STARTING,
    BACKGROUND_ON,
    BACKGROUND_STOPPING,
    BACKGROUND_LEAVING, // stopped by one of its own hooks, so nobody joins it
};

// Whoever moves `phase` on from IDLE or ON owns the rest, until it releases `phase` again.
struct background_state {
    uint32_t phase; // enum background_phase; the thread sleeps on it
    pthread_t thread;
    void *(*code)(void *); // tells which instance runs it
    bool selects;
    struct frec_pattern pattern;
};

static struct background_state *background_started; // by this instance, at some time

static struct background_state *background_state(void)
{
    return frec_common(FREC_PART_DUMP, sizeof(struct background_state));
}

static void background_sleep(struct background_state *state)
{
    intptr_t milliseconds = FREC_TWEAK(recorder_dump_sleep);
    int64_t bounded = milliseconds < 1 ? 1 : milliseconds < INT32_MAX ? milliseconds : INT32_MAX;
    frec_sleep_on(&state->phase, BACKGROUND_ON, bounded * FREC_MILLISECOND);
}

static void *background_run(void *argument)
{
    struct background_state *state = argument;
    pthread_setname_np(pthread_self(), "recorder_dump");
    // Relaxed: it is only a request to end, and joining orders the rest.
    uint32_t phase;
    while ((phase = FREC_LOAD(state->phase, RELAXED)) < BACKGROUND_STOPPING)
        if (phase == BACKGROUND_STARTING) // a hook that stops it must find it started
            sched_yield();
        else if (!frec_dump_in_background(state->selects ? &state->pattern : NULL))
            background_sleep(state);
    if (phase == BACKGROUND_LEAVING)
        FREC_STORE(state->phase, BACKGROUND_IDLE, RELEASE); // pairs with the next start's swap
    return NULL;
}

// The thread takes none of the signals that are meant for the program, only its own faults.
static int background_create(struct background_state *state)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = pthread_create(&state->thread, NULL, background_run, state);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static bool background_start(struct background_state *state, const char *pattern)
{
    state->code = background_run;
    state->selects = pattern != NULL;
    if (state->selects &&
        !frec_pattern_compile_selection(&state->pattern, pattern, strlen(pattern))) {
        FREC_ASIDE(recorder_error, "No background dump: %s is not a regular expression", pattern);
        return false;
    }
    errno = background_create(state);
    if (!errno)
        return true;
    FREC_ASIDE(recorder_error, "No background dump: %m");
    return false;
}

void recorder_background_dump(const char *pattern)
{
    struct background_state *state = background_state();
    uint32_t idle = BACKGROUND_IDLE;
    if (!state || !FREC_SWAP_IF(state->phase, idle, BACKGROUND_STARTING))
        return;
    int saved_errno = errno;
    FREC_STORE(background_started, state, RELAXED);
    bool started = background_start(state, pattern);
    // Pairs with the swaps here and in background_stop.
    FREC_STORE(state->phase, started ? BACKGROUND_ON : BACKGROUND_IDLE, RELEASE);
    errno = saved_errno;
}

static void background_stop(struct background_state *state, const struct timespec *deadline)
{
    uint32_t on = BACKGROUND_ON;
    if (!FREC_SWAP_IF(state->phase, on, BACKGROUND_STOPPING))
        return;
    if (pthread_equal(state->thread, pthread_self())) {
        pthread_detach(state->thread);
        FREC_STORE(state->phase, BACKGROUND_LEAVING, RELAXED);
        return;
    }
    frec_wake_sleepers(&state->phase);
    if (deadline ? pthread_timedjoin_np(state->thread, NULL, deadline)
                 : pthread_join(state->thread, NULL))
        return;
    FREC_STORE(state->phase, BACKGROUND_IDLE, RELEASE); // pairs with the next start's swap
}

void recorder_background_dump_stop(void)
{
    struct background_state *state = background_state();
    if (state)
        background_stop(state, NULL);
}

// The thread must not outlive its code, when that is a plugin's; nor may it hold up an exit.
__attribute__((destructor)) static void background_unloading(void)
{
    struct background_state *state = FREC_LOAD(background_started, RELAXED);
    // Pairs with the release in recorder_background_dump.
    if (!state || FREC_LOAD(state->phase, ACQUIRE) != BACKGROUND_ON ||
        state->code != background_run)
        return;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    background_stop(state, &deadline);
}

// The parent's thread did not come along. The history already counts what is inherited as printed.
void frec_dump_forked(void)
{
    struct background_state *state = background_state();
    if (state)
        FREC_STORE(state->phase, BACKGROUND_IDLE, RELAXED);
}
#endif
