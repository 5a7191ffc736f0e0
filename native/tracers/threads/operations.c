// Records an operation and keeps the calling thread's table in step, in every case.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/atomics.h"
#include "../../base/compiler.h"
#include "../../store/layout.h"
#include "../../store/threads.h"
#include "holds.h"

#include <pthread.h>
#include <sys/prctl.h>
#ifdef __GLIBC__
#include <execinfo.h>
#endif

const struct frec_scheduler *frec_scheduler;
bool frec_steered;

// ---------------------------------------------------------------- when and where

const struct frec_slot *frec_search_slot(const recorder_info *info, uintptr_t index,
                                         uintptr_t object)
{
    const struct frec_recorder *recorder = info->flightrec_entry;
    if (index == NOT_RECORDED || !recorder)
        return NULL;
    // These pair with the releases that publish a lane.
    const struct frec_lane *const lists[] = {FREC_LOAD(recorder->shared_lane, ACQUIRE),
                                             FREC_LOAD(recorder->lanes, ACQUIRE)};
    for (size_t list = 0; list < 2; list++)
        for (const struct frec_lane *lane = lists[list]; lane; lane = lane->next)
            if ((uintptr_t)FREC_LOAD(lane->head, RELAXED) - index - 1 < lane->capacity &&
                is_own_slot(&lane->slots[index % lane->capacity], object))
                return &lane->slots[index % lane->capacity];
    return NULL;
}

// std::thread::join is inside libstdc++, which has no frame pointers. Lock waits are never unwound:
// the unwinder may take a lock itself.
#ifdef __GLIBC__
static bool has_unwinder;
#endif

__attribute__((constructor(103))) static void find_unwinder(void)
{
#ifdef __GLIBC__
    void *first[1];
    int saved = errno;
    frec_tracer_enter();
    has_unwinder = dlsym(RTLD_DEFAULT, "_Unwind_Backtrace") && backtrace(first, 1) > 0;
    dlerror();
    frec_tracer_leave();
    errno = saved;
#endif
}

void frec_unwind_callers(struct frec_use *use, const void *caller)
{
#ifdef __GLIBC__
    enum { OURS_AT_MOST = 10 };
    void *frames[OURS_AT_MOST + FREC_USE_FRAMES];
    int count = has_unwinder ? backtrace(frames, OURS_AT_MOST + FREC_USE_FRAMES) : 0, next = 0;
    while (next < count && frames[next] != caller)
        next++;
    if (next == count)
        return;
    for (use->frame_count = 0; next < count && use->frame_count < FREC_USE_FRAMES; next++)
        use->frames[use->frame_count++] = (uintptr_t)frames[next];
    use->flags |= FREC_USE_UNWOUND;
#else
    (void)use, (void)caller;
#endif
}

// ---------------------------------------------------------------- operations that do not wait

void frec_report(const struct frec_operation *operation, enum frec_action action)
{
    // A signal handler that interrupts the tracer may post a semaphore; nothing goes deeper.
    if (frec_tracer.inside > (operation->kind == FREC_SEMAPHORE && !frec_tracer.forking))
        return;
    frec_before(operation, action);
    frec_tracer_enter();
    take_record(operation, action);
    frec_tracer_leave();
}

static enum frec_action failure_of(struct frec_operation *operation, int error)
{
    if (error == ETIMEDOUT)
        return FREC_TIMEOUT;
    operation->detail = (uintptr_t)error;
    return FREC_FAIL;
}

int frec_report_result(struct frec_operation *operation, enum frec_action action, int error)
{
    if (error)
        operation->detail = (uintptr_t)error;
    frec_report(operation, error ? FREC_FAIL : action);
    return error;
}

int frec_report_reset(struct frec_operation *operation, enum frec_action action, int error)
{
    if (!error && !frec_tracer.inside) {
        struct frec_lock_table *table = frec_tracer.table;
        const struct frec_use *hold = table ? own_hold(table, operation->object) : NULL;
        if (hold)
            drop_hold(table, hold);
        frec_void_orphans(operation->object);
    }
    return frec_report_result(operation, action, error);
}

static bool has_owner(enum frec_object kind)
{
    return kind <= FREC_WRITE_LOCK;
}

static bool may_be_held_twice(const struct frec_operation *operation)
{
#ifdef __GLIBC__
    if (operation->kind == FREC_MUTEX) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return (((pthread_mutex_t *)operation->object)->__data.__kind & 3) ==
               PTHREAD_MUTEX_RECURSIVE;
#endif
    return operation->kind != FREC_WRITE_LOCK;
}

static void record_acquisition(const struct frec_operation *operation, enum frec_action action)
{
    struct frec_lock_table *table = frec_own_table();
    uintptr_t index = take_record(operation, action);
    if (!table || !has_owner(operation->kind))
        return;
    struct frec_use *hold = own_hold(table, operation->object);
    if (hold && may_be_held_twice(operation)) {
        hold->count++;
        return;
    }
    if (hold) // released where we could not see it, as by another process
        drop_hold(table, hold);
    if (table->held == UINT32_MAX)
        frec_drop_voided_holds(table);
    if (table->held == UINT32_MAX)
        table->untracked++;
    else
        add_hold(table, operation, index);
}

static void record_failure(struct frec_operation *operation, int error)
{
    if (error == EOWNERDEAD) {
        frec_void_orphans(operation->object);
        record_acquisition(operation, FREC_INHERIT);
    } else {
        take_record(operation, error == EBUSY ? FREC_BUSY : failure_of(operation, error));
    }
}

int frec_acquired(struct frec_operation *operation, int error)
{
    if (FREC_UNLIKELY(frec_tracer.inside))
        return error;
    frec_tracer_enter();
    if (FREC_LIKELY(!error))
        record_acquisition(operation, FREC_ACQUIRE);
    else
        record_failure(operation, error);
    frec_tracer_leave();
    frec_after(operation, FREC_ACQUIRE);
    return error;
}

// A lock that is not in the thread's table: another thread's, or one that found no room.
static int release_unlisted(struct frec_operation *operation, int (*unlock)(void *), void *lock)
{
    struct frec_lock_table *table = frec_tracer.table;
    bool is_untracked = table && table->untracked;
    uint32_t serial = 0;
    // Looked for first: afterwards, a hold may be the next owner's.
    struct frec_use *hold = is_untracked ? NULL : frec_find_any_hold(operation->object, &serial);
    int error = unlock(lock);
    if (error) {
        operation->detail = (uintptr_t)error;
        frec_report(operation, FREC_REFUSE);
    } else if (is_untracked) {
        table->untracked--;
    } else if (hold) {
        FREC_STORE(hold->voided, serial, RELAXED);
    }
    return error;
}

int frec_release(struct frec_operation *operation, int (*unlock)(void *), void *lock)
{
    if (FREC_UNLIKELY(frec_tracer.inside))
        return unlock(lock);
    frec_before(operation, FREC_RELEASE);
    frec_tracer_enter();
    struct frec_lock_table *table = frec_tracer.table;
    take_record(operation, FREC_RELEASE);
    struct frec_use *hold = FREC_LIKELY(table) ? own_hold(table, operation->object) : NULL;
    if (FREC_LIKELY(hold) && --hold->count == 0)
        drop_hold(table, hold);
    frec_tracer_leave();
    int error = FREC_LIKELY(hold) ? unlock(lock) : release_unlisted(operation, unlock, lock);
    frec_after(operation, FREC_RELEASE);
    return error;
}

// ---------------------------------------------------------------- waits

struct wait {
    struct frec_operation *operation;
    struct frec_lock_table *table;
    struct frec_use outer; // the wait that a signal handler has interrupted, if this is the handler
};

static void begin_wait(struct wait *wait, bool timed)
{
    const struct frec_operation *operation = wait->operation;
    struct frec_lock_table *table = wait->table = frec_own_table();
    uintptr_t index = take_record(operation, FREC_WAIT);
    if (!table)
        return;
    prctl(PR_GET_NAME,
          frec_listed_thread()->name); // if this wait is its last, it never looks again
    struct frec_use *use = &table->wait;
    wait->outer = *use;
    FREC_STORE(use->kind, FREC_NOTHING, RELAXED);
    use->object = operation->object;
    use->partner = operation->detail;
    use->thread = table->thread;
    use->flags = timed ? FREC_USE_TIMED : 0;
    set_use_time(use, slot_at(index, operation));
    set_use_callers(use, operation);
    if (operation->kind == FREC_THREAD)
        frec_unwind_callers(use, operation->caller);
    // Pairs with readers: a wait that has a kind is whole.
    FREC_STORE(use->kind, (uint16_t)operation->kind, RELEASE);
}

// The mutex stayed in the table during the wait, and readers took it for released.
static void regain_mutex(const struct wait *wait, uintptr_t mutex, enum frec_action action,
                         int error)
{
    const struct frec_operation *operation = wait->operation;
    struct frec_lock_table *table = wait->table;
    uintptr_t index = take_record(operation, action);
    struct frec_use *hold = table ? own_hold(table, mutex) : NULL;
    if (!hold || hold->count > 1)
        return;
    if (error == ENOTRECOVERABLE) {
        drop_hold(table, hold);
    } else if (action != FREC_FAIL) {
        set_use_time(hold, slot_at(index, operation));
        set_use_callers(hold, operation);
    }
}

static void end_wait(struct wait *wait, int error, bool abandoned)
{
    struct frec_operation *operation = wait->operation;
    struct frec_lock_table *table = wait->table;
    frec_tracer_enter();
    if (table && has_owner(operation->kind) && (!error || error == ETIMEDOUT) && !abandoned) {
        struct frec_use now;
        set_use_time(&now, NULL);
        int64_t waited_ns = now.elapsed_ns - table->wait.elapsed_ns;
        frec_count_contention(table, &table->wait, waited_ns > 0 ? (uint64_t)waited_ns : 0);
    }
    if (table)
        FREC_STORE(table->wait.kind, FREC_NOTHING, RELAXED);

    if (operation->kind == FREC_CONDITION) {
        uintptr_t mutex = operation->detail;
        regain_mutex(wait, mutex,
                     abandoned             ? FREC_ABANDON
                     : !error              ? FREC_ACQUIRE
                     : error == EOWNERDEAD ? FREC_INHERIT
                                           : failure_of(operation, error),
                     error);
    } else if (abandoned) {
        take_record(operation, FREC_ABANDON);
    } else if (error) {
        record_failure(operation, error);
    } else {
        record_acquisition(operation, FREC_ACQUIRE);
    }
    if (table && wait->outer.kind)
        table->wait = wait->outer;
    frec_tracer_leave();
}

static void abandon_wait(void *wait)
{
    end_wait(wait, 0, true);
}

int frec_wait(struct frec_operation *operation, frec_blocker *block, void *object,
              const struct frec_deadline *deadline)
{
    if (frec_tracer.inside)
        return block(operation, object, deadline);
    if (!has_owner(operation->kind) && operation->kind != FREC_SEMAPHORE) // those were tried first
        frec_before(operation, FREC_WAIT);
    struct wait wait = {.operation = operation};
    int saved = errno;
    frec_tracer_enter();
    begin_wait(&wait, deadline->time != NULL);
    frec_tracer_leave();
    errno = saved;

    frec_cleanup cleanup;
    _pthread_cleanup_push(&cleanup, abandon_wait, &wait);
    int error = frec_scheduler ? frec_scheduler->wait(operation, block, object, deadline)
                               : block(operation, object, deadline);
    _pthread_cleanup_pop(&cleanup, 0);
    end_wait(&wait, error == PTHREAD_BARRIER_SERIAL_THREAD ? 0 : error, false);
    frec_after(operation, FREC_ACQUIRE);
    return error;
}
