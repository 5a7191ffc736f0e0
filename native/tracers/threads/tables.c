// The life of the lock tables: a thread's first use, its end, other threads' holds, and fork.
// Only its own thread writes to a table, except for a hold's `voided`.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/atomics.h"
#include "../../base/memory.h"
#include "../../store/arena.h"
#include "../../store/common.h"
#include "../../store/layout.h"
#include "../../store/ring_file.h"
#include "../../store/store_users.h"
#include "../../store/threads.h"
#include "operations.h"

#include <pthread.h>
#include <sys/mman.h>

enum { MAIN_STACK_FOLLOWED = 4 << 20 };

FREC_THREAD_LOCAL struct frec_tracer_thread frec_tracer;
// Some thread has ended, or been left behind by a fork, with a lock held.
static bool has_orphans;

bool frec_next_traced_thread(unsigned *index, struct frec_thread **thread)
{
    const struct frec_store *store = frec_store();
    // These acquires pair with the releases in the core's new_entry, and in frec_adopt_table.
    while (store && *index < FREC_LOAD(store->thread_count, ACQUIRE)) {
        *thread = FREC_LOAD(store->threads[(*index)++].thread, ACQUIRE);
        if (*thread && FREC_LOAD((*thread)->locks, ACQUIRE))
            return true;
    }
    return false;
}

// ---------------------------------------------------------------- holds

static bool is_voided(const struct frec_use *hold)
{
    return FREC_LOAD(hold->voided, RELAXED) == FREC_LOAD(hold->serial, RELAXED);
}

void frec_drop_voided_holds(struct frec_lock_table *table)
{
    for (uint32_t rest = table->held; rest; rest &= rest - 1)
        if (is_voided(&table->holds[__builtin_ctz(rest)]))
            FREC_STORE(table->held, table->held & ~(rest & -rest), RELAXED);
}

static struct frec_use *hold_in(struct frec_lock_table *table, uintptr_t lock)
{
    // Pairs with the release of `held` in add_hold.
    for (uint32_t rest = FREC_LOAD(table->held, ACQUIRE); rest; rest &= rest - 1) {
        struct frec_use *hold = &table->holds[__builtin_ctz(rest)];
        if (FREC_LOAD(hold->object, RELAXED) == lock && !is_voided(hold))
            return hold;
    }
    return NULL;
}

struct frec_use *frec_find_any_hold(uintptr_t lock, uint32_t *serial)
{
    struct frec_thread *thread = NULL;
    for (unsigned index = 0; frec_next_traced_thread(&index, &thread);) {
        struct frec_use *hold = hold_in(thread->locks, lock);
        if (hold) {
            *serial = FREC_LOAD(hold->serial, RELAXED);
            return hold;
        }
    }
    return NULL;
}

void frec_void_orphans(uintptr_t lock)
{
    struct frec_use *hold = NULL;
    uint32_t serial = 0;
    while (FREC_LOAD(has_orphans, RELAXED) && (hold = frec_find_any_hold(lock, &serial)))
        FREC_STORE(hold->voided, serial, RELAXED);
}

// The lock with the least waiting gives way.
void frec_count_contention(struct frec_lock_table *table, const struct frec_use *wait,
                           uint64_t waited_ns)
{
    struct frec_contention *entry = table->contended;
    for (size_t index = 0; index < FREC_CONTENDED && entry->object != wait->object; index++) {
        struct frec_contention *other = &table->contended[index];
        if (other->object == wait->object || other->total_ns < entry->total_ns)
            entry = other;
    }
    if (entry->object != wait->object) {
        table->evicted_contention += entry->waits;
        *entry = (struct frec_contention){.object = wait->object, .kind = wait->kind};
    }
    entry->waits++;
    entry->total_ns += waited_ns;
    if (waited_ns >= entry->longest_ns) {
        entry->longest_ns = waited_ns;
        entry->longest_order = wait->order;
    }
}

// ---------------------------------------------------------------- beginning and end

static void find_main_stack(void)
{
#ifdef __GLIBC__
    // NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    extern FREC_EXPORT void *__libc_stack_end;
    if (!frec_tracer.stack_high) { // on any other stack, nothing is followed
        frec_tracer.stack_high = (uintptr_t)__libc_stack_end;
        frec_tracer.stack_low = frec_tracer.stack_high - MAIN_STACK_FOLLOWED;
    }
#endif
}

struct frec_lock_table *frec_adopt_table(void)
{
    struct frec_thread *thread = frec_this_thread();
    if (!thread || !frec_enter_store())
        return NULL;
    struct frec_lock_table *table = thread->locks ? thread->locks : frec_allocate(sizeof *table);
    if (table) {
        frec_drop_voided_holds(table);
        while (__builtin_popcount(table->held) > FREC_HOLDS / 2) // the new thread needs room too
            table->held &= table->held - 1;
        table->serial |= 1; // odd, so never equal to a `voided` that is still 0
        table->size = sizeof *table;
        table->version = FREC_LOCK_TABLE_VERSION;
        table->life = FREC_RUNNING;
        table->thread = thread->id;
        table->handle = (uintptr_t)pthread_self();
        table->start = table->untracked = table->wait.kind = 0;
        FREC_STORE(thread->locks, table, RELEASE);
        find_main_stack();
    }
    frec_leave_store();
    return frec_tracer.table = table;
}

void frec_thread_ends(enum frec_life life)
{
    struct frec_lock_table *table = frec_tracer.table;
    if (!table)
        return;
    FREC_STORE(table->life, life, RELAXED);
    if (table->held)
        FREC_STORE(has_orphans, true, RELAXED);
}

// ---------------------------------------------------------------- fork

// A ring file is shared with the parent until the child has copied it, and the parent goes on
// unlocking meanwhile. So the holds are set aside beforehand, in private memory.
struct holds_at_fork {
    struct frec_lock_table *table;
    struct frec_lock_table copy;
};
static FREC_THREAD_LOCAL struct holds_at_fork *set_aside;
#define SET_ASIDE_SIZE (FREC_MAX_THREADS * sizeof *set_aside)

// Handlers that were registered earlier run between these. They are not traced: in the child, they
// would write to the parent's file.
static void before_fork(void)
{
    frec_tracer_enter();
    frec_tracer.forking = true;
    set_aside = frec_has_ring_file() ? frec_map(SET_ASIDE_SIZE) : NULL;
    struct holds_at_fork *next = set_aside;
    struct frec_thread *thread = NULL;
    for (unsigned index = 0; next && frec_next_traced_thread(&index, &thread);) {
        struct frec_lock_table *table = thread->locks;
        if (FREC_LOAD(table->held, ACQUIRE)) {
            next->table = table;
            next++->copy = *table;
        }
    }
}

static void after_fork(void)
{
    int saved = errno;
    if (set_aside)
        munmap(set_aside, SET_ASIDE_SIZE);
    errno = saved;
    frec_tracer.forking = false;
    frec_tracer_leave();
}

static void restore_holds(struct frec_lock_table *table)
{
    table->held = 0;
    for (const struct holds_at_fork *each = set_aside; each->table; each++)
        if (each->table == table)
            *table = each->copy;
}

static void keep_in_child(struct frec_lock_table *table, uint32_t new_id)
{
    for (size_t index = 0; index < FREC_HOLDS; index++)
        if (table->holds[index].thread == table->thread)
            table->holds[index].thread = new_id;
    table->thread = new_id;
    table->life = FREC_RUNNING;
}

static void after_fork_in_child(void)
{
    const struct frec_thread *own = frec_this_thread();
    struct frec_thread *thread = NULL;
    for (unsigned index = 0; frec_next_traced_thread(&index, &thread);) {
        struct frec_lock_table *table = thread->locks;
        if (set_aside)
            restore_holds(table);
        if (table->wait.kind == FREC_CONDITION && thread != own) { // it had released its mutex
            struct frec_use *hold = hold_in(table, (uintptr_t)table->wait.partner);
            if (hold)
                hold->voided = hold->serial;
        }
        table->wait.kind = FREC_NOTHING;
        if (thread == own)
            keep_in_child(table, own->id);
        else if (table->life == FREC_RUNNING)
            table->life = FREC_LEFT_IN_PARENT;
        has_orphans |= thread != own && table->held;
    }
    after_fork();
}

// After the core's constructor, so that its handler has made the store the child's before ours
// runs.
__attribute__((constructor(103))) static void follow_forks(void)
{
    if (frec_control())
        pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
