// The table of threads that have recorded. The library hears of no thread's end: it asks the
// kernel when it wants an entry back, so nothing of ours runs at thread exit or after dlclose.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "threads.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "arena.h"
#include "clock.h"
#include "common.h"
#include "layout.h"
#include "open_record.h"
#include "prepare.h"
#include "slots.h"
#include "store_users.h"
#include "thread_place.h"
#include "thread_state.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NAMES_KEPT = 512, // ended threads keep their entries until the table is this long
    PROBES_PER_THREAD = 16,
    TABLE_LIMIT = FREC_MAX_THREADS - 1, // the last index stands for all unlisted threads
    PROBES_FOR_LANES = 64,
    RETRY_AFTER_RECORDS = 4096,
    SEARCHES_WHILE_ENDING = 256,
    PROCESSOR_WORDS = 1024 / (8 * sizeof(unsigned long)),
};

struct thread_table {
    uint32_t next_probe;
    unsigned long processors[PROCESSOR_WORDS];
    uint32_t ids[FREC_MAX_THREADS]; // of the entries, close together for searching
};

// While the table is full. Relaxed: it only spaces the attempts.
static int32_t records_until_retry;

static struct thread_table *thread_table(void)
{
    return frec_common(FREC_PART_THREADS, sizeof(struct thread_table));
}

// The kernel's name for a thread's clock is made of its id, and libc knows it without asking.
uint32_t frec_thread_id(void)
{
    clockid_t clock;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(uint32_t)clock >> 3
                                                              : (uint32_t)syscall(SYS_gettid);
}

static bool thread_id_has_ended(uint32_t id)
{
    int error = errno;
    bool ended = syscall(SYS_tgkill, frec_store()->pid, id, 0) != 0 && errno == ESRCH;
    errno = error;
    return ended;
}

bool frec_thread_has_ended(const struct frec_thread *thread)
{
    return thread_id_has_ended(FREC_LOAD(thread->id, RELAXED));
}

unsigned frec_processor_count(void)
{
    const struct thread_table *table = thread_table();
    unsigned count = 0;
    for (size_t i = 0; i < PROCESSOR_WORDS; i++)
        count += (unsigned)__builtin_popcountl(FREC_LOAD(table->processors[i], RELAXED));
    return count;
}

static void add_processors(struct thread_table *table)
{
    unsigned long allowed[PROCESSOR_WORDS] = {0};
    syscall(SYS_sched_getaffinity, 0, sizeof allowed, allowed);
    for (size_t i = 0; i < PROCESSOR_WORDS; i++)
        if (allowed[i])
            __atomic_fetch_or(&table->processors[i], allowed[i], __ATOMIC_RELAXED);
}

static struct frec_thread *entry_with_id(struct frec_store *store, const struct thread_table *table,
                                         uint32_t id)
{
    // Pairs with the release of `ids` in list_thread.
    for (uint32_t i = FREC_LOAD(store->thread_count, ACQUIRE); i--;)
        if (FREC_LOAD(table->ids[i], ACQUIRE) == id)
            return store->threads[i].thread;
    return NULL;
}

// Visits each entry once in `count` turns, in strides, so that a long row of live threads does not
// hide the ended ones.
static uint32_t entry_at_turn(uint32_t turn, uint32_t count)
{
    return (uint32_t)(turn * UINT64_C(2654435761) % count); // a prime
}

static struct frec_thread *ended_entry(struct frec_store *store, struct thread_table *table)
{
    uint32_t count = FREC_LOAD(store->thread_count, ACQUIRE);
    for (int probe = 0; count >= NAMES_KEPT && probe < PROBES_PER_THREAD; probe++) {
        uint32_t index = entry_at_turn(FREC_ADD(table->next_probe, 1, RELAXED), count);
        uint32_t id = FREC_LOAD(table->ids[index], ACQUIRE);
        if (id && thread_id_has_ended(id) && FREC_SWAP_IF(table->ids[index], id, 0))
            return store->threads[index].thread;
    }
    return NULL;
}

static struct frec_thread *new_entry(struct frec_store *store)
{
    if (FREC_LOAD(store->thread_count, RELAXED) >= TABLE_LIMIT)
        return NULL;
    struct frec_thread *thread = frec_allocate_aligned(sizeof *thread, 128);
    uint32_t count = FREC_LOAD(store->thread_count, RELAXED);
    do
        if (!thread || count >= TABLE_LIMIT)
            return NULL;
    while (!FREC_SWAP_IF(store->thread_count, count, count + 1));
    thread->index = count;
    // Pairs with the acquire of those who walk the table; an entry is null until here.
    FREC_STORE(store->threads[count].thread, thread, RELEASE);
    return thread;
}

// An entry's last user has ended, which no sanitizer can know.
__attribute__((no_sanitize("thread"))) static void
begin_entry(struct frec_thread *thread, struct frec_control *control, uint32_t id)
{
    frec_abandon_records(thread);
    thread->open = (struct frec_open_record){.frame = 0};
    thread->preparation = FREC_UNPREPARED;
    for (size_t i = 0; i < FREC_LANE_CACHE; i++)
        thread->cache[i].lane = NULL;
    thread->clock_span = thread->clock_window = 0;
    thread->depth = thread->shown_depth = thread->visits = thread->has_signal_stack = 0;
    thread->patience = thread->on_slow_path = 0;
    thread->searches_left = 0;
    thread->name[0] = 0;
    thread->control = control;
    thread->orders_by_clock = control->store->flags & FREC_ORDER_FROM_CLOCK;
    thread->order_origin = frec_start_ticks();
    thread->identity = (uintptr_t)pthread_self();
    thread->tag = id;
    // Pairs with frec_notice_ended_threads.
    FREC_STORE(thread->id, id, SEQ_CST);
    FREC_STORE(thread->has_ended, 0, SEQ_CST);
    FREC_STORE(thread->writing, NULL, RELEASE);
}

static struct frec_thread *list_thread(struct frec_control *control, struct thread_table *table)
{
    uint32_t id = frec_thread_id();
    struct frec_thread *thread = entry_with_id(control->store, table, id); // an ended thread's
    uint32_t listed = id;
    if (thread && !FREC_SWAP_IF(table->ids[thread->index], listed, 0))
        thread = NULL;
    thread = thread ? thread : ended_entry(control->store, table);
    thread = thread ? thread : new_entry(control->store);
    if (!thread)
        return NULL;
    begin_entry(thread, control, id);
    FREC_STORE(table->ids[thread->index], id, RELEASE);
    add_processors(table);
    frec_read_own_name(thread);
    return thread;
}

// A key's word that is set after libc has emptied it for the last time would pass to the next
// thread on that stack. So a thread that finds it emptied is taken to be ending, for a while.
static void place_thread(struct frec_thread *thread)
{
    if (!frec_thread_place_lasts()) {
        if (thread->searches_left-- > 0)
            return;
        thread->searches_left = SEARCHES_WHILE_ENDING;
    }
    frec_place_thread(thread);
}

// Another instance may have listed this thread, or this instance may have no place for it.
struct frec_thread *frec_search_threads(void)
{
    struct frec_store *store = frec_store();
    if (!store || (frec_thread_place_lasts() && FREC_LOAD(store->instance_count, RELAXED) == 1))
        return NULL;
    const struct thread_table *table = thread_table();
    struct frec_thread *thread = table ? entry_with_id(store, table, frec_thread_id()) : NULL;
    if (!thread || thread->identity != (uintptr_t)pthread_self())
        return NULL;
    place_thread(thread);
    return thread;
}

struct frec_thread *frec_this_thread(void)
{
    struct frec_thread *thread = frec_listed_thread();
    if (thread || (FREC_LOAD(records_until_retry, RELAXED) > 0 &&
                   FREC_ADD(records_until_retry, -1, RELAXED) > 0))
        return thread;
    struct frec_control *control = frec_control();
    int error = errno;
    sigset_t mask;
    frec_hold_signals(&mask);
    if (control && !(thread = frec_listed_thread()) && frec_enter_store()) {
        struct thread_table *table = thread_table();
        thread = table ? list_thread(control, table) : NULL;
        if (thread)
            place_thread(thread);
        else
            FREC_STORE(records_until_retry, RETRY_AFTER_RECORDS, RELAXED);
        frec_leave_store();
    }
    frec_allow_signals(&mask);
    errno = error;
    return thread;
}

// Asking about every thread would make each new one slow, so each call goes on where the last
// ended.
void frec_notice_ended_threads(void)
{
    static uint32_t next_turn; // relaxed: any value is only a place to start
    struct frec_store *store = frec_store();
    uint32_t count = FREC_LOAD(store->thread_count, ACQUIRE), turn = FREC_LOAD(next_turn, RELAXED);
    for (uint32_t seen = 0, probes = 0; seen < count && probes < PROBES_FOR_LANES; seen++) {
        struct frec_thread *thread =
            FREC_LOAD(store->threads[entry_at_turn(turn++, count)].thread, ACQUIRE);
        uint32_t id = thread ? FREC_LOAD(thread->id, RELAXED) : 0;
        if (!id || FREC_LOAD(thread->has_ended, RELAXED))
            continue;
        probes++;
        if (!thread_id_has_ended(id))
            continue;
        // Pairs with begin_entry: if the entry has a new thread by now, one of us clears this.
        FREC_STORE(thread->has_ended, 1, SEQ_CST);
        if (FREC_LOAD(thread->id, SEQ_CST) != id)
            FREC_STORE(thread->has_ended, 0, RELAXED);
    }
    FREC_STORE(next_turn, turn, RELAXED);
}

bool frec_thread_is_known_gone(uint32_t id, const struct frec_thread *likely)
{
    const struct frec_thread *thread =
        likely ? likely : entry_with_id(frec_store(), thread_table(), id);
    return !thread || FREC_LOAD(thread->id, RELAXED) != id || FREC_LOAD(thread->has_ended, RELAXED);
}

// The forking thread keeps its entry under a new id; its old id keeps its name.
static void renumber_thread(struct frec_store *store, struct thread_table *table,
                            struct frec_thread *thread, bool keep_name)
{
    struct frec_thread *former = keep_name ? new_entry(store) : NULL;
    if (former) {
        memcpy(former->name, thread->name, sizeof former->name);
        table->ids[former->index] = former->id = thread->id;
    }
    struct frec_thread_state *state = frec_state_of(thread);
    if (state)
        state->id = store->pid;
    table->ids[thread->index] = thread->id = store->pid;
    frec_set_depth(thread, thread->depth);
}

void frec_threads_forked(bool had_file)
{
    struct frec_store *store = frec_store();
    struct thread_table *table = thread_table();
    struct frec_thread *own = frec_placed_thread();
    for (uint32_t i = 0; table && i < store->thread_count; i++) {
        if (had_file && !table->ids[i]) // the parent listed it after the fork
            store->threads[i].thread = NULL;
        struct frec_thread *thread = store->threads[i].thread;
        if (!thread || (thread == own && !had_file))
            continue;
        thread->writing = NULL;
        if (!had_file)
            frec_abandon_records(thread);
        thread->open = (struct frec_open_record){.frame = 0};
        thread->on_slow_path = 0;
        if (had_file) {
            memset(thread->cache, 0, sizeof thread->cache);
            thread->clock_span = thread->clock_window = 0;
            thread->locks = frec_arena_holds(thread->locks) ? thread->locks : NULL;
        }
    }
    if (had_file)
        frec_forget_preparation(own);
    if (table && own)
        renumber_thread(store, table, own, !had_file);
}
