// Makes a forked child a process of its own, with the history so far as its past.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "forks.h"
#include "../base/atomics.h"
#include "../channels/export.h"
#include "../include/flightrec.h"
#include "../slow_path/asides.h"
#include "../slow_path/slow_path.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/fork_guard.h"
#include "../store/identity.h"
#include "../store/instances.h"
#include "../store/lanes.h"
#include "../store/layout.h"
#include "../store/ring_file.h"
#include "../store/store_users.h"
#include "../store/thread_place.h"
#include "../store/threads.h"
#include "dump_background.h"
#include "incident_saver.h"
#include "mailbox.h"

#include <errno.h>
#include <pthread.h>

struct fork_state {
    // The history's identity when the last fork began. A pid cannot tell a child from its parent:
    // in a new pid namespace it may have the same.
    _Alignas(8) uint64_t identity;
};

static struct fork_state *fork_state(void)
{
    static struct fork_state without_memory;
    struct fork_state *state = frec_common(FREC_PART_FORKS, sizeof *state);
    return state ? state : &without_memory;
}

static void before_fork(void)
{
    // Relaxed: only this thread's child reads it, and all threads write the same.
    FREC_STORE(fork_state()->identity, frec_control()->identity, RELAXED);
    frec_guard_fork();
}

static void become_child(struct frec_control *control)
{
    struct frec_store *store = control->store;
    bool had_file = frec_ring_file_detach();
    frec_release_parent();
    uint32_t parent = store->pid;
    frec_store_users_forked();
    frec_break_locks();
    if (control->attention.breaks && control->break_rules)
        control->break_rules->rule_count = control->break_rules->arriving = 0;
    control->attention.paused = control->attention.breaks = 0;
    control->stop = (struct frec_stop){.from = UINT64_MAX, .hook = control->stop.hook};
    frec_clock_forked();
    uint64_t fork_order = frec_next_order();
    frec_become_child(store, fork_order);
    control->identity = store->identity;
    for (struct frec_recorder *recorder = store->recorders; recorder; recorder = recorder->next) {
        frec_lanes_forked(recorder);
        if (recorder->stop_here)
            recorder->stop_here = 0;
    }
    frec_threads_forked(had_file);
    frec_ring_file_forked(frec_has_no_old_instance(store));
    frec_dump_forked();
    frec_mailbox_forked();
    frec_channels_forked();
    FREC_ASIDE(recorder_process, "Process %u forked from %u, before record %llu", store->pid,
               parent, (unsigned long long)fork_order);
}

// Each instance hears of the fork; the first to do so acts for all.
static void after_fork_in_child(void)
{
    int error = errno;
    if (frec_control()->identity == fork_state()->identity)
        become_child(frec_control());
    else if (frec_placed_thread() && frec_placed_thread()->id != frec_store()->pid)
        frec_place_thread(NULL);
    frec_end_fork_in_child();
    frec_saver_forked();
    errno = error;
}

void frec_follow_forks(void)
{
    pthread_atfork(before_fork, frec_end_fork_in_parent, after_fork_in_child);
}
