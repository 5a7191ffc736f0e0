// The table of threads that have recorded. The library hears of no thread's end: it asks the
// kernel when it wants an entry back, so nothing of ours runs at thread exit or after dlclose.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "slots.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NAMES_KEPT = 512, // ended threads keep their entries until the table is this long
    PROBES_PER_THREAD = 16,
    TABLE_LIMIT = FREC_MAX_THREADS - 1, // the last index stands for all unlisted threads
    FIRST_NAME_CHECK_TICKS = 1 << 14,
    RETRY_AFTER_RECORDS = 4096,
    PROCESSOR_WORDS = 1024 / (8 * sizeof(unsigned long)),
};

struct thread_table {
    uint32_t next_probe;
    unsigned long processors[PROCESSOR_WORDS];
    uint32_t ids[FREC_MAX_THREADS]; // of the entries, close together for searching
};

FREC_THREAD_LOCAL struct frec_thread *frec_current_thread;
static FREC_THREAD_LOCAL uint32_t records_until_retry;

static struct thread_table *thread_table(void)
{
    return frec_common(FREC_PART_THREADS, sizeof(struct thread_table));
}

uint32_t frec_thread_id(void)
{
    return frec_current_thread ? frec_current_thread->id : (uint32_t)syscall(SYS_gettid);
}

bool frec_thread_id_has_ended(uint32_t id)
{
    int error = errno;
    bool ended = syscall(SYS_tgkill, frec_store()->pid, id, 0) != 0 && errno == ESRCH;
    errno = error;
    return ended;
}

bool frec_thread_has_ended(const struct frec_thread *thread)
{
    return frec_thread_id_has_ended(FREC_LOAD(thread->id, RELAXED));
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

static struct frec_thread *ended_entry(struct frec_store *store, struct thread_table *table)
{
    uint32_t count = FREC_LOAD(store->thread_count, ACQUIRE);
    for (int probe = 0; count >= NAMES_KEPT && probe < PROBES_PER_THREAD; probe++) {
        uint32_t index = FREC_ADD(table->next_probe, 1, RELAXED) % count;
        uint32_t id = FREC_LOAD(table->ids[index], ACQUIRE);
        if (id && frec_thread_id_has_ended(id) && FREC_SWAP_IF(table->ids[index], id, 0))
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
    for (size_t i = 0; i < FREC_LANE_CACHE; i++)
        thread->cache[i].lane = NULL;
    thread->clock_span = thread->clock_window = 0;
    thread->depth = thread->shown_depth = thread->visits = thread->has_signal_stack = 0;
    thread->patience = thread->on_slow_path = 0;
    thread->name[0] = 0;
    thread->control = control;
    thread->orders_by_clock = control->store->flags & FREC_ORDER_FROM_CLOCK;
    thread->order_origin = frec_start_ticks();
    thread->identity = (uintptr_t)pthread_self();
    thread->tag = id;
    FREC_STORE(thread->id, id, RELAXED);
    FREC_STORE(thread->writing, NULL, RELEASE);
}

static struct frec_thread *list_thread(struct frec_control *control, struct thread_table *table)
{
    uint32_t id = (uint32_t)syscall(SYS_gettid);
    struct frec_thread *thread = entry_with_id(control->store, table, id);
    // Another copy of the library may have listed this thread; or an ended one had its id.
    if (thread && control->store->copy_count > 1 && thread->identity == (uintptr_t)pthread_self())
        return thread;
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
    return thread;
}

struct frec_thread *frec_this_thread(void)
{
    static FREC_THREAD_LOCAL bool listing;
    if (frec_current_thread)
        return frec_current_thread;
    if (records_until_retry) {
        records_until_retry--;
        return NULL;
    }
    struct frec_control *control = frec_control();
    if (listing || !control || !frec_enter_store())
        return NULL;
    int error = errno;
    listing = true;
    FREC_COMPILER_FENCE();
    struct thread_table *table = thread_table();
    if (table && !frec_current_thread)
        frec_current_thread = list_thread(control, table);
    FREC_COMPILER_FENCE();
    listing = false;
    frec_leave_store();
    records_until_retry = frec_current_thread ? 0 : RETRY_AFTER_RECORDS;
    errno = error;
    return frec_current_thread;
}

// Threads are often named soon after they start, so the first visits come soon after each other.
uint64_t frec_thread_ticks(struct frec_thread *thread)
{
    uint64_t counter = thread->clock_span ? frec_fast_counter() : frec_read_counter();
    if (counter - thread->clock_base < thread->clock_window)
        return counter + thread->clock_bias;

    char name[FREC_THREAD_NAME] = "";
    if (prctl(PR_GET_NAME, name) == 0)
        for (size_t i = 0; i < sizeof name; i++)
            FREC_STORE(thread->name[i], name[i], RELAXED);
    frec_signals_visit_thread(thread);

    struct frec_clock_window window = frec_clock_window();
    uint64_t soon = (uint64_t)FIRST_NAME_CHECK_TICKS << thread->visits;
    thread->visits += window.span && thread->visits < 24;
    thread->clock_span = thread->clock_window = 0;
    FREC_COMPILER_FENCE();
    thread->clock_base = window.counter;
    thread->clock_bias = window.bias;
    FREC_COMPILER_FENCE();
    thread->clock_window = window.span < soon ? window.span : soon;
    if (!(thread->control->store->flags & FREC_COUNTER_IS_CLOCK))
        thread->clock_span = thread->clock_window;
    return window.counter + window.bias;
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
    table->ids[thread->index] = thread->id = store->pid;
    frec_set_depth(thread, thread->depth);
}

void frec_threads_forked(bool had_file)
{
    struct frec_store *store = frec_store();
    struct thread_table *table = thread_table();
    for (uint32_t i = 0; table && i < store->thread_count; i++) {
        if (had_file && !table->ids[i]) // the parent listed it after the fork
            store->threads[i].thread = NULL;
        struct frec_thread *thread = store->threads[i].thread;
        if (!thread || (thread == frec_current_thread && !had_file))
            continue;
        thread->writing = NULL;
        thread->on_slow_path = 0;
        if (had_file) {
            memset(thread->cache, 0, sizeof thread->cache);
            thread->clock_span = thread->clock_window = 0;
            thread->locks = frec_arena_holds(thread->locks) ? thread->locks : NULL;
        }
    }
    if (table && frec_current_thread)
        renumber_thread(store, table, frec_current_thread, !had_file);
}
