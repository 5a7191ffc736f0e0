// Three kinds of caller collect: the library's thread, regularly; a record that follows a pause, so
// that a debugger's core has all that led up to it; and whatever ends or saves the history.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "kernel_events.h"
#include "../base/memory.h"
#include "../base/unwatched.h"
#include "../base/waiting.h"
#include "../store/arena.h"
#include "../store/clock_window.h"
#include "../store/store_users.h"
#include "../store/threads.h"
#include "kernel_records.h"
#include "slow_path.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    BATCHES_IN_RECORD = 8,
    PAUSES_IN_WINDOW = 128, // so a pause is about 80 microseconds
    COLLECTOR_PATIENCE = 2000,
    COLLECTOR_IN_RECORD = 1 << 30,
};
#define NEARLY_LAST_SUBORDER (UINT32_MAX - (1U << 24))

// The narrowest of a few, since an interrupt or a cold cache may come between the two clocks.
static struct frec_clock_pair read_clock_pair(const struct frec_collection *collection)
{
    struct frec_clock_pair best = {0, 0};
    uint64_t before = frec_ticks_now(), narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t ns = frec_event_time(&collection->buffers), after = frec_ticks_now();
        if (after - before <= narrowest) {
            narrowest = after - before;
            best = (struct frec_clock_pair){before + narrowest / 2, ns};
        }
        before = after;
    }
    return best;
}

// Between two readings of both clocks, a straight line is good to some tens of nanoseconds.
static void time_events(struct frec_event *events, size_t count, struct frec_clock_pair earlier,
                        struct frec_clock_pair now)
{
    uint64_t rate = frec_ratio(now.ticks - earlier.ticks, now.ns - earlier.ns);
    for (size_t i = 0; i < count; i++) {
        uint64_t ns = events[i].ns;
        events[i].ticks = ns >= earlier.ns ? earlier.ticks + frec_scale(ns - earlier.ns, rate)
                                           : earlier.ticks - frec_scale(earlier.ns - ns, rate);
    }
}

static void keep_events(struct frec_collection *collection, size_t count,
                        struct frec_clock_pair now)
{
    time_events(collection->events, count, collection->earlier, now);
    frec_place_events(&collection->numbers, collection->events, count);
    frec_store_events(collection, collection->events, count);
}

static void publish_progress(struct frec_collection *collection, struct frec_clock_pair reached)
{
    struct frec_kernel_table *table = frec_store()->kernel;
    const struct frec_segment *hint = NULL;
    struct frec_time time = frec_time_of(reached.ticks, &hint);
    collection->earlier = reached;
    table->collected_wall_ns = time.wall_ns;
    table->collected_perf_ns = reached.ns;
    // A reader that looks at these two first then finds the events that they speak of.
    FREC_STORE(table->collected_ns, time.elapsed_ns, RELEASE);
    FREC_STORE(table->settled_order, collection->numbers.floor, RELEASE);
}

// A signal handler has jumped out of a record that had read some events and not yet stored them.
static void mend_collection(struct frec_collection *collection, struct frec_clock_pair now)
{
    struct frec_lane *lane = collection->recorder->lanes;
    lane->cursor = &lane->slots[lane->head % lane->capacity];
    collection->events[0] = (struct frec_event){
        .kind = FREC_EVENT_GAP, .values = {now.ns}, .ns = collection->earlier.ns};
    keep_events(collection, 1, now);
}

static void collect_batches(struct frec_collection *collection, size_t batches)
{
    // Hours of events without a record would use up the k of N.k.
    if (collection->numbers.suborder > NEARLY_LAST_SUBORDER &&
        collection->numbers.order == frec_next_order() - 1)
        FREC_ADD(frec_control()->next_order, 1, SEQ_CST);
    uint64_t newest = frec_next_order() - 1;
    struct frec_clock_pair now = read_clock_pair(collection);
    if (collection->is_under_way)
        mend_collection(collection, now);
    collection->is_under_way = true;
    FREC_COMPILER_FENCE();
    size_t count;
    do {
        count =
            frec_read_events(&collection->buffers, now.ns, collection->events, FREC_EVENT_BATCH);
        keep_events(collection, count, now);
    } while (count == FREC_EVENT_BATCH && --batches);
    if (count == FREC_EVENT_BATCH)
        now = (struct frec_clock_pair){collection->events[count - 1].ticks,
                                       collection->events[count - 1].ns};
    else if (newest > collection->numbers.floor)
        collection->numbers.floor = newest;
    publish_progress(collection, now);
    FREC_COMPILER_FENCE();
    collection->is_under_way = false;
}

// The caller has become the collector, and is that no more afterwards.
static void collect_and_leave(struct frec_collection *collection, size_t batches)
{
    frec_begin_unwatched(); // the sanitizer does not see how the collectors take turns
    if (FREC_LOAD(collection->is_on, RELAXED))
        collect_batches(collection, batches);
    frec_end_unwatched();
    // Pairs with the swap by which the next thread becomes the collector.
    FREC_STORE(collection->collector, 0, RELEASE);
}

static struct frec_collection *running_collection(void)
{
    const struct frec_store *store = frec_store();
    // These pair with the releases in frec_prepare_collection and start_watching.
    struct frec_collection *collection =
        store && FREC_LOAD(store->kernel, ACQUIRE) ? frec_kernel_part()->collection : NULL;
    return collection && FREC_LOAD(collection->is_on, ACQUIRE) ? collection : NULL;
}

bool frec_is_collecting(void)
{
    return running_collection() != NULL;
}

static bool await_turn_to_collect(struct frec_collection *collection)
{
    uint32_t own = frec_thread_id();
    for (unsigned attempt = 0; attempt < COLLECTOR_PATIENCE; attempt++) {
        uint32_t other = 0;
        if (FREC_SWAP_IF(collection->collector, other, own))
            return true;
        if ((other & ~(uint32_t)COLLECTOR_IN_RECORD) == own) // a signal has interrupted it
            return false;
        frec_sleep_on(&collection->collector, other, 50 * FREC_MICROSECOND); // nobody wakes it
    }
    return false;
}

void frec_collect_kernel_events(void)
{
    struct frec_collection *collection = running_collection();
    if (!collection || !frec_enter_store())
        return;
    if (await_turn_to_collect(collection))
        collect_and_leave(collection, SIZE_MAX);
    frec_leave_store();
}

// With a short window, the thread's first record after any pause comes here again.
void frec_collect_in_record(struct frec_thread *thread, bool is_urgent)
{
    struct frec_collection *collection = running_collection();
    FREC_STORE(thread->collects, collection != NULL, RELAXED);
    if (!collection)
        return;
    const struct frec_clock_state *clock = frec_clock_way.state;
    uint64_t pause = FREC_LOAD(clock->span, RELAXED) / PAUSES_IN_WINDOW;
    if (thread->clock_span > pause)
        thread->clock_span = thread->clock_window = pause;
    // Relaxed: these only space the attempts.
    uint64_t began = frec_read_counter() + FREC_LOAD(clock->bias, RELAXED);
    if ((!is_urgent && began < FREC_LOAD(collection->due_ticks, RELAXED)) ||
        frec_is_single_stepped(clock))
        return;
    // If this thread is the collector already, that was in a record which will not go on.
    uint32_t own = thread->id | COLLECTOR_IN_RECORD, other = 0;
    if (!FREC_SWAP_IF(collection->collector, other, own) && other != own)
        return;
    collect_and_leave(collection, BATCHES_IN_RECORD);
    // Where there are many lanes or processors, most of the time still goes to the program.
    uint64_t ended = frec_read_counter() + FREC_LOAD(clock->bias, RELAXED);
    uint64_t rest = pause + 16 * (ended - began < pause ? ended - began : pause);
    FREC_STORE(collection->due_ticks, ended + rest, RELAXED);
}

static struct frec_collection *map_collection(void)
{
    struct frec_collection *collection = frec_map(sizeof *collection);
    if (!collection) {
        errno = ENOMEM;
    } else if (madvise(collection, sizeof *collection, FREC_WIPE_ON_FORK) != 0) {
        munmap(collection, sizeof *collection);
        errno = ENOSYS;
        return NULL;
    }
    return collection;
}

struct frec_collection *frec_prepare_collection(void)
{
    struct frec_store *store = frec_store();
    struct frec_kernel_part *part = frec_kernel_part();
    if (!part->collection && !(part->collection = map_collection()))
        return NULL;
    struct frec_collection *collection = part->collection;
    if (collection->recorder)
        memset(&collection->is_under_way, 0,
               sizeof *collection - offsetof(struct frec_collection, is_under_way));
    struct frec_kernel_table *table = store->kernel ? store->kernel : frec_allocate(sizeof *table);
    if (!table || !frec_prepare_kernel_records(collection)) {
        errno = ENOMEM;
        return NULL;
    }
    for (size_t i = 0; store->kernel && i < FREC_KERNEL_THREADS; i++)
        if (table->threads[i].id) // a parent's thread keeps its name, for the parent's events
            table->threads[i].state = FREC_RUN_ENDED;
    frec_fault_in(table, sizeof *table); // now, and not in the middle of a record
    frec_fault_in(collection, offsetof(struct frec_collection, buffers.each[64]));
    table->is_on = table->unwatched = table->buffer_count = 0;
    table->buffers = collection->buffers.mappings;
    // Pairs with the acquires of those who collect.
    FREC_STORE(store->kernel, table, RELEASE);
    return collection;
}

void frec_begin_collection(struct frec_collection *collection)
{
    struct frec_store *store = frec_store();
    struct frec_kernel_table *table = store->kernel;
    collection->numbers.floor = frec_next_order() - 1;
    publish_progress(collection, read_clock_pair(collection));
    collection->gap_end_ns = collection->earlier.ns;
    table->began_ns = table->unbroken_ns = table->collected_ns;
    for (size_t i = 0; i < FREC_KERNEL_THREADS; i++)
        if (table->threads[i].since_ns == INT64_MAX)
            table->threads[i].since_ns = table->began_ns;
    table->buffer_count = collection->buffers.count;
    table->buffer_size = collection->buffers.page_size + collection->buffers.ring_size;
    table->is_on = true;
    frec_store_watching(collection, true, collection->earlier.ticks);
    for (uint32_t i = 0; i < FREC_LOAD(store->thread_count, ACQUIRE); i++) {
        struct frec_thread *thread = FREC_LOAD(store->threads[i].thread, ACQUIRE);
        if (thread) // relaxed: until the thread sees it, others collect its events
            FREC_STORE(thread->collects, true, RELAXED);
    }
}

bool frec_end_collection(struct frec_collection *collection)
{
    bool has_turn = await_turn_to_collect(collection);
    // Relaxed: whoever collects looks at it again once it has the turn.
    FREC_STORE(collection->is_on, false, RELAXED);
    frec_store()->kernel->is_on = false;
    if (has_turn) {
        collect_batches(collection, SIZE_MAX);
        frec_store_watching(collection, false, collection->earlier.ticks);
        FREC_STORE(collection->collector, 0, RELEASE);
    }
    return has_turn;
}
