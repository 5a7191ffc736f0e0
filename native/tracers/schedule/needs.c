// Whether a wait is over. It is read from the C library's own objects, so that a release counts
// wherever it came from: a signal handler, another process, or the kernel when an owner dies.
// A try would tell too, but another thread's try might fail because of it.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/kernel_abi.h"
#include "engine.h"

static uint32_t word(uintptr_t address, size_t index)
{
    // Relaxed: the thread that goes on acquires the object itself.
    return FREC_LOAD(((const uint32_t *)address)[index], RELAXED);
}

#ifdef __GLIBC__

static bool mutex_is_free(uintptr_t address)
{
    enum { KIND_PROTECTED = 64, LOCK_BITS = 3 };
    const pthread_mutex_t *mutex = (const void *)address;
    uint32_t lock = word(address, 0);
    return mutex->__data.__kind & KIND_PROTECTED ? !(lock & LOCK_BITS)
                                                 : !lock || lock & FREC_FUTEX_OWNER_DIED;
}

static bool rwlock_is_free(uintptr_t address, bool to_write)
{
    enum { WRITE_LOCKED = 2, READER_SHIFT = 3 };
    uint32_t readers = word(address, 0);
    return !(readers & WRITE_LOCKED) && !(to_write && readers >> READER_SHIFT);
}

static bool prefers_writers(uintptr_t address)
{
    return ((const pthread_rwlock_t *)address)->__data.__flags ==
           PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}

bool frec_is_held_by(const struct frec_runner *runner, enum frec_object object, uintptr_t address)
{
    if (object == FREC_MUTEX)
        return ((const pthread_mutex_t *)address)->__data.__owner == (int)runner->id;
    return (object == FREC_READ_LOCK || object == FREC_WRITE_LOCK) &&
           ((const pthread_rwlock_t *)address)->__data.__cur_writer == (int)runner->id;
}

enum { CONDITION_SHARED = 1, CONDITION_MONOTONIC = 2 };

bool frec_is_between_processes(enum frec_object object, uintptr_t address)
{
    return object == FREC_CONDITION
               ? ((const pthread_cond_t *)address)->__data.__wrefs & CONDITION_SHARED
               : object == FREC_BARRIER && word(address, 3);
}

clockid_t frec_condition_clock(uintptr_t condition)
{
    return ((const pthread_cond_t *)condition)->__data.__wrefs & CONDITION_MONOTONIC
               ? CLOCK_MONOTONIC
               : CLOCK_REALTIME;
}

unsigned frec_barrier_count(uintptr_t barrier)
{
    return word(barrier, 2);
}

#else // musl

static bool mutex_is_free(uintptr_t address)
{
    uint32_t owner = word(address, 1) & FREC_FUTEX_TID_MASK;
    return !owner || owner == FREC_FUTEX_TID_MASK;
}

static bool rwlock_is_free(uintptr_t address, bool to_write)
{
    uint32_t readers = word(address, 0) & INT32_MAX;
    return to_write ? !readers : readers != INT32_MAX;
}

static bool prefers_writers(uintptr_t address)
{
    (void)address;
    return false;
}

bool frec_is_held_by(const struct frec_runner *runner, enum frec_object object, uintptr_t address)
{
    return object == FREC_MUTEX && (word(address, 1) & FREC_FUTEX_TID_MASK) == runner->id;
}

bool frec_is_between_processes(enum frec_object object, uintptr_t address)
{
    return object == FREC_CONDITION ? *(void *const *)address != NULL
                                    : object == FREC_BARRIER && word(address, 2) >> 31;
}

clockid_t frec_condition_clock(uintptr_t condition)
{
    return (clockid_t)word(condition, 4);
}

unsigned frec_barrier_count(uintptr_t barrier)
{
    return word(barrier, 2) + 1;
}

#endif

// In both libraries it is odd while its function runs.
enum { ONCE_RUNS = 1, ONCE_DONE = 2 };

bool frec_once_is_done(const pthread_once_t *once)
{
    return word((uintptr_t)once, 0) == ONCE_DONE;
}

bool frec_must_yield_to_writer(uintptr_t rwlock)
{
    if (!prefers_writers(rwlock))
        return false;
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->need.object == FREC_WRITE_LOCK && each->need.address == rwlock)
            return true;
    return false;
}

bool frec_is_free(enum frec_need_kind kind, enum frec_object object, uintptr_t address)
{
    if (kind == FREC_NEEDS_SPIN_LOCK) {
        pthread_spinlock_t free_lock;
        pthread_spin_init(&free_lock, PTHREAD_PROCESS_PRIVATE);
        return word(address, 0) == (uint32_t)free_lock;
    }
    int value = 0;
    switch (object) {
    case FREC_MUTEX:
        return mutex_is_free(address);
    case FREC_READ_LOCK:
    case FREC_WRITE_LOCK:
        return rwlock_is_free(address, object == FREC_WRITE_LOCK);
    case FREC_SEMAPHORE:
        return sem_getvalue((sem_t *)address, &value) != 0 || value > 0;
    case FREC_THREAD:
        return !frec_runner_of((pthread_t)address);
    default:
        return false;
    }
}

bool frec_need_is_met(const struct frec_runner *runner)
{
    const struct frec_need *need = &runner->need;
    if (runner->in_handler || need->released || need->woken_by || need->may_take_over ||
        need->interrupted || (need->cancellable && runner->cancel_asked))
        return true;
    switch (need->kind) {
    case FREC_NEEDS_NOTHING:
        return true;
    case FREC_NEEDS_ONCE:
        return !(word(need->address, 0) & ONCE_RUNS);
    case FREC_NEEDS_FUTEX: // the wake-up may be a system call that we do not see
        return word(need->address, 0) != need->value;
    case FREC_NEEDS_TIME:
        return false;
    default:
        return frec_is_free(need->kind, need->object, need->address) &&
               (need->object != FREC_READ_LOCK || frec_engine.follows_runs ||
                !frec_must_yield_to_writer(need->address));
    }
}
