// Moves the kernel's events into the recorder `kernel`, since its own buffers are in no core.
// ../control/kernel_watch.c switches that on. Async-signal-safe, and errno is kept.
#ifndef FLIGHTREC_KERNEL_EVENTS_H
#define FLIGHTREC_KERNEL_EVENTS_H

#include "../base/atomics.h"
#include "../include/flightrec.h"
#include "../store/common.h"
#include "kernel_numbers.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

enum { FREC_KERNEL_SITES = 11 };

struct frec_clock_pair {
    uint64_t ticks, ns;
};

// A child of any kind of fork finds this zeroed, as it has none of the kernel's buffers.
struct frec_collection {
    uint32_t is_on;
    uint32_t collector;             // the thread that is at it, and has the rest to itself
    _Alignas(8) uint64_t due_ticks; // until then, records leave the events where they are
    bool is_under_way;
    int64_t unlisted_ns;            // when a thread last found no room in the table
    uint64_t gap_end_ns;            // events before this are not kept
    struct frec_clock_pair earlier; // before the events that are still to come
    struct frec_recorder *recorder;
    uint32_t sites[FREC_KERNEL_SITES];
    struct frec_event_numbers numbers;
    struct frec_event events[FREC_EVENT_BATCH];
    struct frec_kernel_buffers buffers;
};

struct frec_kernel_part {
    uint32_t lock;       // for switching on and off
    bool was_refused;    // and has said so
    bool expects_filter; // the program has prepared one, which may kill it for even asking
    struct frec_collection *collection;
    _Alignas(8) uint64_t last_wide_aside;
    void (*crash_handler)(int, siginfo_t *, void *);
    bool (*stop_watching)(void); // of the instance whose threads collect
    recorder_info info;
};

static inline struct frec_kernel_part *frec_kernel_part(void)
{
    return frec_common(FREC_PART_KERNEL, sizeof(struct frec_kernel_part));
}

// These three are for whoever switches it on and off, and has entered the store.
// A collection that is off and has no buffers; or null, and errno says why.
struct frec_collection *frec_prepare_collection(void);
// Events count from now on. They are collected once the caller has released `is_on`.
void frec_begin_collection(struct frec_collection *collection);
// False if some thread may still be reading the buffers.
bool frec_end_collection(struct frec_collection *collection);

bool frec_is_collecting(void);

// Brings in all events so far, and waits a moment if another thread is doing that.
void frec_collect_kernel_events(void);

void frec_collect_in_record(struct frec_thread *thread, bool is_urgent);
// For a thread's outermost record, while that is open. It takes a few events, and never waits.
FREC_INLINE void frec_help_collecting(struct frec_thread *thread, bool is_urgent)
{
    // Pairs with the release in frec_prepare_collection.
    if (FREC_UNLIKELY(FREC_LOAD(thread->control->store->kernel, ACQUIRE)))
        frec_collect_in_record(thread, is_urgent);
}

#pragma GCC visibility pop

#endif
