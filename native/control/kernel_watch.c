// Switches the kernel's events on, in this process and its children, and runs their collector.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "kernel_watch.h"
#include "../base/amounts.h"
#include "../base/manners.h"
#include "../base/own_threads.h"
#include "../base/unwatched.h"
#include "../base/waiting.h"
#include "../slow_path/kernel_threads.h"
#include "../slow_path/modules.h"
#include "../store/ring_file.h"
#include "../store/store_users.h"
#include "../store/threads.h"
#include "last_thread.h"
#include "signals.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
enum {
    LONGEST_COLLECTOR_SLEEP_MS = 10,
    EVENT_BYTES = 48, // in the kernel's buffer, at most
    SLOTS_TOUCHED_AHEAD = 4096,

};

static struct frec_watch own_watch;
static bool follows_forks;

void frec_set_watch_phase(struct frec_watch *watch, enum frec_watch_phase phase)
{
    // Pairs with the acquires of those who sleep on it.
    FREC_STORE(watch->phase, phase, RELEASE);
    frec_wake_sleepers(&watch->phase);
}

static void await_opening(struct frec_watch *watch)
{
    while (FREC_LOAD(watch->phase, ACQUIRE) == FREC_WATCH_OPENING)
        frec_sleep_on(&watch->phase, FREC_WATCH_OPENING, 0);
}

// ---------------------------------------------------------------- the collector

// A record that collects would otherwise take these page faults, and blame its thread for them.
static uint64_t touch_slots_ahead(const struct frec_lane *lane, uint64_t touched, uint64_t end)
{
    enum { SLOTS_IN_PAGE = 4096 / sizeof(struct frec_slot) };
    uint64_t head = FREC_LOAD(lane->head, RELAXED);
    if (!frec_enter_store())
        return touched;
    for (touched = touched > head ? touched : head;
         touched < end && touched < head + SLOTS_TOUCHED_AHEAD; touched += SLOTS_IN_PAGE) {
        uint32_t zero = 0; // as it is in every slot of an owned lane
        FREC_SWAP_IF(lane->slots[touched % lane->capacity].claim, zero, 0);
    }
    frec_leave_store();
    return touched;
}

static bool is_all_that_is_left(const struct frec_watch *watch)
{
    const struct frec_store *store = frec_store();
    const struct frec_kernel_thread *main_thread = frec_find_watched(store->kernel, store->pid);
    if (!frec_main_thread_has_left() && main_thread && main_thread->state != FREC_RUN_ENDED)
        return false;
    // The directory has a link for each thread, the main one still among them, and two more.
    nlink_t ours = 1 + watch->keeper_count + (store->incidents != NULL);
    struct stat64 tasks;
    return stat64("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= ours + 3;
}

// It sleeps on a futex and does not poll the buffers: a sandbox that the program sets up later
// holds for this thread too.
// True if it ends because the program has no thread left.
static bool collect_regularly(struct frec_watch *watch)
{
    const struct frec_lane *lane = watch->collection->recorder->lanes;
    uint64_t head = FREC_LOAD(lane->head, RELAXED), lap_end = head + lane->capacity, touched = 0;
    long sleep_ms = LONGEST_COLLECTOR_SLEEP_MS;
    do {
        touched = touch_slots_ahead(lane, touched, lap_end);
        frec_sleep_on(&watch->phase, FREC_WATCH_ON, sleep_ms * FREC_MILLISECOND);
        frec_make_due_ring_file(); // a child that has lasted this long is not just going to exec
        frec_collect_kernel_events();
        uint64_t before = head;
        head = FREC_LOAD(lane->head, RELAXED);
        if ((head - before) * EVENT_BYTES > watch->collection->buffers.ring_size / 4)
            sleep_ms = sleep_ms / 4 + 1;
        else if (sleep_ms < LONGEST_COLLECTOR_SLEEP_MS)
            sleep_ms++;
        if (FREC_LOAD(watch->phase, ACQUIRE) != FREC_WATCH_ON)
            return false;
    } while (!is_all_that_is_left(watch));
    return true;
}

static void *run_collector(void *argument)
{
    struct frec_watch *watch = argument;
    struct frec_collection *collection = watch->collection;
    frec_begin_unwatched();
    watch->collector = frec_thread_id();
    prctl(PR_SET_NAME, "flightrec-kern");
    int error = frec_start_own_thread(frec_keep_descriptors, watch);
    if (error) {
        watch->refusal = (struct frec_refusal){FREC_STEP_THREAD, error};
        frec_set_watch_phase(watch, FREC_WATCH_ON);
    }
    await_opening(watch);
    bool is_last = false;
    if (collection->buffers.count) {
        is_last = collect_regularly(watch);
        frec_await_store();
        if (frec_end_collection(collection))
            frec_unmap_buffers(&collection->buffers);
        frec_leave_store();
    }
    // A keeper must not be the last thread either: exit would find none of the program's files.
    frec_set_watch_phase(watch, FREC_WATCH_LEAVING);
    for (uint32_t i = 0; i < watch->keeper_count; i++)
        frec_await_thread_end(watch->keepers[i]);
    if (is_last)
        frec_end_as_program_would();
    frec_end_unwatched();
    return NULL;
}

// ---------------------------------------------------------------- switching on

// The collector and the keepers start before any event is opened, so none is watched itself.
static struct frec_refusal open_watch(struct frec_watch *watch)
{
    // Relaxed: a filter for another thread's sake may always come a moment later.
    watch->is_filtered =
        FREC_LOAD(frec_kernel_part()->expects_filter, RELAXED) || frec_has_system_call_filter();
    int error = watch->is_filtered ? frec_try_filter() : 0;
    if (error)
        return (struct frec_refusal){FREC_STEP_SANDBOX, error};
    if (!(watch->collection = frec_prepare_collection()))
        return (struct frec_refusal){FREC_STEP_MEMORY, errno};
    watch->phase = FREC_WATCH_OPENING;
    if ((error = frec_start_own_thread(run_collector, watch))) {
        watch->phase = FREC_WATCH_OFF;
        return (struct frec_refusal){FREC_STEP_THREAD, error};
    }
    await_opening(watch);
    return watch->refusal;
}

// Ends this instance's threads. False if it had none.
static bool stop_watching(void)
{
    // Pairs with frec_set_watch_phase. Only one caller gets to wait for the threads.
    uint32_t on = FREC_WATCH_ON;
    if (!FREC_SWAP_IF(own_watch.phase, on, FREC_WATCH_LEAVING))
        return false;
    frec_set_watch_phase(&own_watch, FREC_WATCH_LEAVING);
    frec_await_thread_end(own_watch.collector);
    return true;
}

static int start_watching(bool is_alone)
{
    struct frec_watch *watch = &own_watch;
    *watch = (struct frec_watch){.starter = frec_thread_id(), .is_alone = is_alone};
    frec_await_store();
    struct frec_refusal refusal = open_watch(watch);
    bool is_on = watch->collection && watch->collection->buffers.count;
    if (is_on) {
        frec_store()->kernel->keeper = watch->keepers[0];
        frec_kernel_part()->stop_watching = stop_watching;
        frec_begin_collection(watch->collection);
        // Pairs with the acquire in running_collection.
        FREC_STORE(watch->collection->is_on, true, RELEASE);
    }
    frec_leave_store();
    watch->refusal = refusal;
    if (refusal.error && !frec_kernel_part()->was_refused)
        frec_tell_refusal(watch, is_on ? frec_store()->kernel->unwatched : 0);
    frec_kernel_part()->was_refused |= refusal.error != 0;
    if (!is_on) {
        frec_await_thread_end(watch->collector);
        watch->phase = FREC_WATCH_OFF;
        return refusal.error;
    }
    frec_follow_main_thread();
    frec_collect_at_crashes();
    frec_collect_kernel_events(); // the first time takes page faults
    return 0;
}

static void watch_child(void)
{
    if (own_watch.phase != FREC_WATCH_ON)
        return;
    int error = errno, cancel_state = frec_hold_cancellation();
    own_watch.phase = FREC_WATCH_OFF;
    frec_store()->kernel->is_on = false;
    frec_unlock(&frec_kernel_part()->lock);
    if (!AnnotateIgnoreWritesBegin) // ThreadSanitizer ends a child that starts a thread
        start_watching(true);
    frec_allow_cancellation(cancel_state);
    errno = error;
}

int flightrec_record_kernel_events(void)
{
    struct frec_kernel_part *part = frec_kernel_part();
    if (!part)
        return ENOMEM;
    int saved = errno, cancel_state = frec_hold_cancellation();
    frec_lock(&part->lock);
    frec_begin_unwatched();
    bool is_on = frec_is_collecting();
    int error = is_on ? 0 : start_watching(false);
    // Only now: starting a thread has had the allocator set up its own handlers, which must be
    // first.
    if (!is_on && !error && !follows_forks)
        follows_forks = pthread_atfork(NULL, NULL, watch_child) == 0;
    frec_end_unwatched();
    frec_unlock(&part->lock);
    frec_allow_cancellation(cancel_state);
    errno = saved;
    return error;
}

void frec_watch_if_asked(void)
{
    bool is_wanted = false;
    frec_switch_from_environment("FLIGHTREC_KERNEL", &is_wanted);
    if (is_wanted && !frec_kernel_part()->was_refused)
        flightrec_record_kernel_events();
}

// ---------------------------------------------------------------- the end

static bool may_be_unloaded(void)
{
    // NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
    extern __attribute__((weak)) ElfW(Dyn) _DYNAMIC[];
    if (frec_is_in_program(&own_watch))
        return false;
    for (const ElfW(Dyn) *entry = _DYNAMIC; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE)
            return false;
    return true;
}

// The threads must not outlive their code, when that is a plugin's.
__attribute__((destructor(102))) static void finish_watching(void)
{
    if (FREC_LOAD(own_watch.phase, ACQUIRE) == FREC_WATCH_OFF)
        return;
    int error = errno;
    if (frec_is_collecting())
        frec_make_due_ring_file();
    frec_collect_kernel_events();
    if (may_be_unloaded()) {
        frec_stop_collecting_at_crashes();
        frec_stop_following_main_thread();
        stop_watching();
    }
    errno = error;
}
#endif
