// Makes a thread's system calls ahead of time, so that its records need none.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "prepare.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../include/flightrec.h"
#include "arena.h"
#include "builtins.h"
#include "clock.h"
#include "common.h"
#include "events.h"
#include "lanes.h"
#include "layout.h"
#include "open_record.h"
#include "ring_file.h"
#include "store_users.h"
#include "thread_state.h"
#include "threads.h"

#include <errno.h>

enum {
    KB = 1024,
    // Room for the statements that have not run yet, at about 250 bytes each. It is only addresses.
    TABLES_AHEAD = 128 * KB,
    TABLES_AHEAD_BY_CALL = 4096 * KB,
    TABLES_FAULTED_IN = 16 * KB,
    LEAST_SPARE_RING = 64 * KB,
    MOST_SPARE_RING = 4096 * KB,
};

struct readiness {
    uint32_t preparation;  // the most that any thread has asked for
    uint32_t complete_for; // what all recorders have been given
    size_t largest_ring;
    bool has_thread_lanes;
};

static struct readiness *readiness(void)
{
    return frec_common(FREC_PART_READINESS, sizeof(struct readiness));
}

static void raise_to(uint32_t *level, uint32_t least)
{
    uint32_t seen = FREC_LOAD(*level, SEQ_CST);
    while (seen < least && !FREC_SWAP_IF(*level, seen, least)) {
    }
}

#define FOR_EACH_LOADED_RECORDER(recorder)                                                         \
    for (struct frec_recorder *recorder = FREC_LOAD(frec_store()->recorders, SEQ_CST); recorder;   \
         recorder = recorder->next)                                                                \
        if (FREC_LOAD(recorder->value, RELAXED))

// The stores are relaxed: a lost one costs a later thread some room or some reuse, no more.
static void ready_recorder(struct readiness *state, struct frec_recorder *recorder,
                           uint32_t preparation)
{
    frec_prepare_lane(recorder);
    if (preparation == FREC_PREPARED_BY_CALL) {
        frec_shared_lane(recorder);
        frec_fault_in_lane(recorder);
    }
    size_t size = frec_ring_size(recorder, true);
    if (!(recorder->flags & FREC_RECORDER_BUILTIN) && size <= MOST_SPARE_RING &&
        size > FREC_LOAD(state->largest_ring, RELAXED))
        FREC_STORE(state->largest_ring, size, RELAXED);
    if (recorder->scheme == FLIGHTREC_PER_THREAD)
        FREC_STORE(state->has_thread_lanes, true, RELAXED);
}

// The spare ring is for threads that meet in a recorder. Where it would take memory or disk, and
// not only addresses, it is large only for those who have asked.
static void keep_room(const struct readiness *state, bool by_call)
{
    bool is_free = !frec_has_ring_file() && !FREC_TWEAK(recorder_lock_memory);
    size_t spare = by_call || is_free ? FREC_LOAD(state->largest_ring, RELAXED) : 0;
    frec_keep_room(spare > LEAST_SPARE_RING ? spare : LEAST_SPARE_RING,
                   by_call ? TABLES_AHEAD_BY_CALL : TABLES_AHEAD);
}

void frec_prepare_recorder(struct frec_recorder *recorder)
{
    struct readiness *state = readiness();
    // Pairs with raise_to in ready_all_recorders: it sees this recorder, or we see its wish.
    uint32_t preparation = state ? FREC_LOAD(state->preparation, SEQ_CST) : FREC_UNPREPARED;
    if (preparation != FREC_UNPREPARED)
        ready_recorder(state, recorder, preparation);
    // Locking takes page faults, which a real-time program wants before its first record.
    if (state && (preparation != FREC_UNPREPARED || FREC_TWEAK(recorder_lock_memory)))
        keep_room(state, preparation == FREC_PREPARED_BY_CALL);
}

static void ready_all_recorders(struct readiness *state, uint32_t preparation)
{
    if (FREC_LOAD(state->complete_for, SEQ_CST) >= preparation)
        return;
    raise_to(&state->preparation, preparation);
    size_t rings = 0;
    FOR_EACH_LOADED_RECORDER (recorder) {
        bool wants_shared =
            preparation == FREC_PREPARED_BY_CALL || recorder->scheme == FLIGHTREC_SHARED;
        if (recorder->scheme != FLIGHTREC_SHARED && !FREC_LOAD(recorder->lanes, RELAXED))
            rings += frec_ring_size(recorder, false);
        if (wants_shared && !FREC_LOAD(recorder->shared_lane, RELAXED))
            rings += frec_ring_size(recorder, true);
    }
    frec_reserve_rings(rings); // one mapping for all of them
    FOR_EACH_LOADED_RECORDER (recorder)
        ready_recorder(state, recorder, preparation);
    raise_to(&state->complete_for, preparation);
}

static void ready_memory(struct frec_thread *thread, uint32_t preparation)
{
    struct readiness *state = readiness();
    if (!state)
        return;
    bool by_call = preparation == FREC_PREPARED_BY_CALL;
    struct frec_thread_state *own = frec_state_of(thread);
    if (own)
        own->stack = frec_own_stack(thread->id == frec_store()->pid);
    ready_all_recorders(state, preparation);
    if (FREC_LOAD(state->has_thread_lanes, RELAXED)) {
        frec_notice_ended_threads();
        if (by_call)
            FOR_EACH_LOADED_RECORDER (recorder)
                frec_take_thread_lane(thread, recorder);
    }
    keep_room(state, by_call);
    if (by_call)
        frec_fault_in_tables(TABLES_FAULTED_IN);
}

static bool prepare(struct frec_thread *thread, uint32_t preparation)
{
    sigset_t mask;
    frec_hold_signals(&mask);
    bool entered = frec_enter_store();
    if (entered) {
        // First, since a sandbox's handler for SIGSYS may record.
        thread->preparation = FREC_PREPARED_BY_RECORD;
        frec_read_own_name(thread);
        frec_check_counter_access();
        frec_events.prepare_thread(thread);
        ready_memory(thread, preparation);
        thread->clock_span = thread->clock_window = 0;
        thread->preparation = (uint8_t)preparation;
        frec_leave_store();
    }
    frec_allow_signals(&mask);
    return entered;
}

void frec_prepare_by_record(struct frec_thread *thread)
{
    prepare(thread, FREC_PREPARED_BY_RECORD);
}

int flightrec_prepare_thread(void)
{
    int saved = errno;
    if (frec_control()) {
        frec_abandon_own_records();
        frec_make_due_ring_file();
    }
    struct frec_thread *thread = frec_await_store() ? frec_this_thread() : NULL;
    bool prepared = thread && prepare(thread, FREC_PREPARED_BY_CALL);
    if (prepared)
        frec_thread_ticks(thread);
    if (frec_control())
        frec_leave_store();
    errno = saved;
    return prepared ? 0 : EAGAIN;
}

void frec_forget_preparation(struct frec_thread *own)
{
    *readiness() = (struct readiness){.preparation = FREC_UNPREPARED};
    if (own)
        own->preparation = FREC_UNPREPARED;
}

uint32_t frec_preparation_in_record(void)
{
    const struct frec_thread *thread = frec_listed_thread();
    return thread && thread->on_slow_path ? thread->preparation : FREC_UNPREPARED;
}
