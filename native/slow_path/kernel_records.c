// A switch says how long the state before it lasted, so it needs no earlier event to be understood.
// py/flightrec/history/kernel_events.py knows these records by their formats.
#include "kernel_records.h"
#include "../store/clock.h"
#include "../store/lanes.h"
#include "../store/sites.h"
#include "../store/slots.h"
#include "../store/threads.h"
#include "kernel_threads.h"
#include "registry.h"

#include <string.h>

enum {
    KERNEL_SLOTS = 65536,
    THREAD_ALONE = FLIGHTREC_KIND_UINT32,
    THREAD_AND_TIME = THREAD_ALONE | FLIGHTREC_KIND_UINT64 << 4,
    THREAD_AND_ADDRESSES = THREAD_ALONE | FLIGHTREC_KIND_POINTER << 4 | FLIGHTREC_KIND_POINTER << 8,
};

enum kernel_site {
    SITE_BLOCKS,
    SITE_IS_PREEMPTED,
    SITE_ENDS,
    SITE_WAS_BLOCKED,
    SITE_WAS_PREEMPTED,
    SITE_RUNS,
    SITE_STARTS,
    SITE_FAULTS,
    SITE_GAP,
    SITE_WATCHING_BEGINS,
    SITE_WATCHING_ENDS,
};

static const struct {
    const char *format;
    unsigned arg_count, kinds;
} kernel_sites[FREC_KERNEL_SITES] = {
    [SITE_BLOCKS] = {"Thread %u blocks after running for %llu ns", 2, THREAD_AND_TIME},
    [SITE_IS_PREEMPTED] = {"Thread %u is preempted after running for %llu ns", 2, THREAD_AND_TIME},
    [SITE_ENDS] = {"Thread %u ends after running for %llu ns", 2, THREAD_AND_TIME},
    [SITE_WAS_BLOCKED] = {"Thread %u runs after being blocked for %llu ns", 2, THREAD_AND_TIME},
    [SITE_WAS_PREEMPTED] = {"Thread %u runs after being preempted for %llu ns", 2, THREAD_AND_TIME},
    [SITE_RUNS] = {"Thread %u runs", 1, THREAD_ALONE},
    [SITE_STARTS] = {"Thread %u starts", 1, THREAD_ALONE},
    [SITE_FAULTS] = {"Thread %u faults at %p in %p", 3, THREAD_AND_ADDRESSES},
    [SITE_GAP] = {"Events are lost for the next %llu ns", 1, FLIGHTREC_KIND_UINT64},
    [SITE_WATCHING_BEGINS] = {"Watching begins", 0, 0},
    [SITE_WATCHING_ENDS] = {"Watching ends", 0, 0},
};

static struct frec_recorder *kernel_recorder(void)
{
    recorder_info *info = &frec_kernel_part()->info;
    if (info->flightrec_entry)
        return info->flightrec_entry;

    *info = (recorder_info){.name = "kernel",
                            .description = "Context switches and page faults",
                            .ring = {.size = frec_tracer_size(KERNEL_SLOTS)},
                            .flightrec_scheme = FLIGHTREC_ADAPTIVE,
                            .flightrec_flags = FREC_RECORDER_BUILTIN};
    return frec_entry_of(info);
}

bool frec_prepare_kernel_records(struct frec_collection *collection)
{
    for (size_t i = 0; i < FREC_KERNEL_SITES; i++) {
        struct flightrec_site statement = {.arg_count = (uint16_t)kernel_sites[i].arg_count,
                                           .kinds = kernel_sites[i].kinds,
                                           .format = kernel_sites[i].format};
        const struct frec_site *site = frec_register_site(&statement, NULL);
        if (!site)
            return false;
        collection->sites[i] = site->number | FREC_SLOT_ASIDE;
    }
    collection->recorder = kernel_recorder();
    if (collection->recorder)
        frec_prepare_lane(collection->recorder);
    return collection->recorder && collection->recorder->lanes;
}

static void put_event(struct frec_collection *collection, const struct frec_event *event,
                      enum kernel_site site, uint64_t first, uint64_t second, uint64_t third)
{
    struct frec_lane *lane = collection->recorder->lanes;
    *lane->cursor =
        (struct frec_slot){.order = event->order,
                           .ticks = event->ticks,
                           .site = collection->sites[site],
                           .thread = event->thread,
                           .args = {first, second, third},
                           .extra = frec_number_event(&collection->numbers, event->order)};
    lane->cursor = frec_slot_after(lane, lane->cursor);
    // (D) Pairs with a reader's acquire of `head`: slots below it are whole.
    FREC_STORE(lane->head, lane->head + 1, RELEASE);
}

static void enter_state(struct frec_kernel_thread *thread, enum frec_run_state state, int64_t now)
{
    thread->since_ns = now;
    thread->state = state;
}

static uint64_t time_in_state(const struct frec_kernel_thread *thread, int64_t now)
{
    return now > thread->since_ns ? (uint64_t)(now - thread->since_ns) : 0;
}

// A thread whose state was unknown, and that shows up without a switch to it, has been running.
static bool has_been_running(const struct frec_kernel_thread *thread)
{
    return thread->state == FREC_RUN_RUNNING || thread->state == FREC_RUN_UNKNOWN ||
           thread->state == FREC_RUN_WAS_BLOCKED;
}

static void store_switch(struct frec_collection *collection, const struct frec_event *event,
                         struct frec_kernel_thread *thread, int64_t now)
{
    uint64_t lasted = time_in_state(thread, now);
    if (event->kind != FREC_EVENT_RUNS) {
        bool blocks = event->kind == FREC_EVENT_BLOCKS, ends = event->kind == FREC_EVENT_ENDS;
        put_event(collection, event,
                  ends     ? SITE_ENDS
                  : blocks ? SITE_BLOCKS
                           : SITE_IS_PREEMPTED,
                  event->thread, has_been_running(thread) ? lasted : 0, 0);
        enter_state(thread,
                    ends     ? FREC_RUN_ENDED
                    : blocks ? FREC_RUN_BLOCKED
                             : FREC_RUN_PREEMPTED,
                    now);
        return;
    }
    enum kernel_site site = thread->state == FREC_RUN_BLOCKED     ? SITE_WAS_BLOCKED
                            : thread->state == FREC_RUN_PREEMPTED ? SITE_WAS_PREEMPTED
                                                                  : SITE_RUNS;
    put_event(collection, event, site, event->thread, lasted, 0);
    if (thread->state == FREC_RUN_BLOCKED || thread->state == FREC_RUN_WAS_BLOCKED) {
        thread->wait_began_ns = thread->since_ns;
        thread->wait_ended_ns = now;
    }
    enter_state(thread, FREC_RUN_RUNNING, now);
}

static void store_gap(struct frec_collection *collection, const struct frec_event *event,
                      int64_t now)
{
    uint64_t end_ns = event->values[0];
    if (end_ns <= collection->gap_end_ns || end_ns < event->ns)
        return;
    collection->gap_end_ns = end_ns;
    frec_store()->kernel->unbroken_ns = now + (int64_t)(end_ns - event->ns);
    struct frec_event gap = *event;
    gap.thread = frec_store()->pid;
    put_event(collection, &gap, SITE_GAP, end_ns - event->ns, 0, 0);
}

static void name_thread(struct frec_kernel_table *table, const struct frec_event *event,
                        struct frec_kernel_thread *thread)
{
    if (event->kind == FREC_EVENT_IS_NAMED) {
        memcpy(thread->name, event->values, sizeof thread->name);
    } else if (event->kind == FREC_EVENT_STARTS) {
        const struct frec_kernel_thread *creator =
            frec_find_watched(table, (uint32_t)event->values[0]);
        *thread = (struct frec_kernel_thread){.id = event->thread};
        if (creator)
            memmove(thread->name, creator->name, sizeof thread->name);
    }
}

// For an event from the moments before watching began.
static enum frec_run_state first_state_after(const struct frec_event *event)
{
    if (event->kind == FREC_EVENT_RUNS || event->kind == FREC_EVENT_FAULTS)
        return FREC_RUN_RUNNING;
    return event->kind == FREC_EVENT_BLOCKS ? FREC_RUN_WAS_BLOCKED : FREC_RUN_PREEMPTED;
}

static void store_event(struct frec_collection *collection, const struct frec_event *event,
                        int64_t now)
{
    struct frec_kernel_table *table = frec_store()->kernel;
    struct frec_kernel_thread unlisted = {.since_ns = now};
    struct frec_kernel_thread *thread =
        frec_list_watched(table, event->thread, collection->unlisted_ns);
    if (!thread) {
        thread = &unlisted;
        collection->unlisted_ns = now;
    }
    name_thread(table, event, thread);
    if (event->kind == FREC_EVENT_IS_NAMED)
        return;
    // What other processors have kept from the time of a loss would tell of states that never were.
    if (event->ns < collection->gap_end_ns) {
        collection->buffers.lost += now >= table->began_ns;
        if (event->kind == FREC_EVENT_ENDS)
            enter_state(thread, FREC_RUN_ENDED, now);
        else if (now < table->began_ns)
            enter_state(thread, first_state_after(event), table->began_ns);
        return;
    }
    if (thread->since_ns < table->unbroken_ns) {
        thread->wait_began_ns = thread->wait_ended_ns = 0;
        enter_state(thread, FREC_RUN_UNKNOWN, table->unbroken_ns);
    }
    if (event->kind == FREC_EVENT_STARTS) {
        put_event(collection, event, SITE_STARTS, event->thread, 0, 0);
        enter_state(thread, FREC_RUN_PREEMPTED, now);
    } else if (event->kind == FREC_EVENT_FAULTS) {
        put_event(collection, event, SITE_FAULTS, event->thread, event->values[0],
                  event->values[1]);
        enter_state(thread, FREC_RUN_RUNNING, has_been_running(thread) ? thread->since_ns : now);
    } else {
        store_switch(collection, event, thread, now);
    }
}

void frec_store_events(struct frec_collection *collection, const struct frec_event *events,
                       size_t count)
{
    const struct frec_segment *hint = NULL;
    for (size_t i = 0; i < count; i++) {
        int64_t now = frec_time_of(events[i].ticks, &hint).elapsed_ns;
        if (events[i].kind == FREC_EVENT_GAP)
            store_gap(collection, &events[i], now);
        else
            store_event(collection, &events[i], now);
    }
    if (collection->buffers.lost)
        FREC_ADD(collection->recorder->dropped, collection->buffers.lost, RELAXED);
    collection->buffers.lost = 0;
}

void frec_store_watching(struct frec_collection *collection, bool begins, uint64_t ticks)
{
    struct frec_event event = {.thread = frec_thread_id(), .ticks = ticks};
    frec_place_events(&collection->numbers, &event, 1);
    put_event(collection, &event, begins ? SITE_WATCHING_BEGINS : SITE_WATCHING_ENDS, 0, 0, 0);
}
