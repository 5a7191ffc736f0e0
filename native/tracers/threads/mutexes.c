// Wrappers for mutexes and read-write locks. Each tries first, so that only a real wait shows as
// one.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/atomics.h"
#include "../../base/compiler.h"
#include "holds.h"

#include <pthread.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define ONLY_THREAD __libc_single_threaded
#else
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): a newer glibc has it
extern FREC_EXPORT __attribute__((weak)) char __libc_single_threaded;
#define ONLY_THREAD (&__libc_single_threaded && __libc_single_threaded)
#endif

// ---------------------------------------------------------------- mutexes

static int block_on_mutex(const struct frec_operation *operation, void *mutex,
                          const struct frec_deadline *deadline)
{
    (void)operation;
#if FREC_WRAPS_CLOCK_WAITS
    if (deadline->names_clock)
        return FREC_REAL(pthread_mutex_clocklock)(mutex, deadline->clock, deadline->time);
#endif
    if (deadline->time)
        return FREC_REAL(pthread_mutex_timedlock)(mutex, deadline->time);
    return FREC_REAL(pthread_mutex_lock)(mutex);
}

FREC_INLINE int take_mutex_if_free(pthread_mutex_t *mutex)
{
#ifdef __GLIBC__
    enum { KIND_ROBUST = 16, KIND_FIRST_SPECIAL = 4 };
    int kind = FREC_LOAD(mutex->__data.__kind, RELAXED);
    // While there is one thread, glibc's lock needs no atomic instruction, but its try has one.
    if (ONLY_THREAD && kind < KIND_FIRST_SPECIAL && !FREC_LOAD(mutex->__data.__lock, RELAXED))
        return FREC_REAL(pthread_mutex_lock)(mutex);
    // glibc's try leaves an unrecoverable mutex locked; a deadline in the past does not.
    if (FREC_UNLIKELY(kind & KIND_ROBUST)) {
        int error = FREC_REAL(pthread_mutex_timedlock)(mutex, &(struct timespec){0});
        return error == ETIMEDOUT ? EBUSY : error;
    }
#endif
    return FREC_REAL(pthread_mutex_trylock)(mutex);
}

static int lock_mutex_after_try(struct frec_operation *operation, pthread_mutex_t *mutex,
                                const struct frec_deadline *deadline, int error)
{
    if (error == EBUSY)
        return frec_wait(operation, block_on_mutex, mutex, deadline);
    if (error != 0 && error != EOWNERDEAD)
        error = block_on_mutex(operation, mutex, deadline);
    return frec_acquired(operation, error);
}

int frec_lock_mutex(struct frec_operation *operation, pthread_mutex_t *mutex,
                    const struct frec_deadline *deadline)
{
    int error = !frec_may_try(operation)           ? EBUSY
                : frec_deadline_is_sound(deadline) ? take_mutex_if_free(mutex)
                                                   : EINVAL;
    return lock_mutex_after_try(operation, mutex, deadline, error);
}

int frec_try_mutex(struct frec_operation *operation, pthread_mutex_t *mutex)
{
    return frec_acquired(operation,
                         frec_may_try(operation) ? FREC_REAL(pthread_mutex_trylock)(mutex) : EBUSY);
}

static int really_unlock_mutex(void *mutex)
{
    return FREC_REAL(pthread_mutex_unlock)(mutex);
}

int frec_unlock_mutex(struct frec_operation *operation, pthread_mutex_t *mutex)
{
    return frec_release(operation, really_unlock_mutex, mutex);
}

FREC_EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (FREC_UNLIKELY(frec_steered))
        return frec_lock_mutex(FREC_OPERATION(FREC_MUTEX, mutex), mutex, FREC_FOREVER);
    int error = take_mutex_if_free(mutex);
    if (FREC_LIKELY(!error && acquired_plainly(FREC_OPERATION(FREC_MUTEX, mutex))))
        return 0;
    return lock_mutex_after_try(FREC_OPERATION(FREC_MUTEX, mutex), mutex, FREC_FOREVER, error);
}

FREC_EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time)
{
    return frec_lock_mutex(FREC_OPERATION(FREC_MUTEX, mutex), mutex, FREC_UNTIL(time));
}

#if FREC_WRAPS_CLOCK_WAITS
FREC_EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                        const struct timespec *time)
{
    return frec_lock_mutex(FREC_OPERATION(FREC_MUTEX, mutex), mutex, FREC_UNTIL_ON(clock, time));
}
#endif

FREC_EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return frec_try_mutex(FREC_OPERATION(FREC_MUTEX, mutex), mutex);
}

FREC_EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (FREC_LIKELY(releases_plainly(FREC_OPERATION(FREC_MUTEX, mutex))))
        return FREC_REAL(pthread_mutex_unlock)(mutex);
    return frec_unlock_mutex(FREC_OPERATION(FREC_MUTEX, mutex), mutex);
}

FREC_EXPORT int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    int error = FREC_REAL(pthread_mutex_init)(mutex, attributes);
    return frec_report_reset(FREC_OPERATION(FREC_MUTEX, mutex), FREC_INIT, error);
}

FREC_EXPORT int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    int error = FREC_REAL(pthread_mutex_destroy)(mutex);
    return frec_report_reset(FREC_OPERATION(FREC_MUTEX, mutex), FREC_DESTROY, error);
}

FREC_EXPORT int pthread_mutex_consistent(pthread_mutex_t *mutex)
{
    int error = FREC_REAL(pthread_mutex_consistent)(mutex);
    return frec_report_result(FREC_OPERATION(FREC_MUTEX, mutex), FREC_REPAIR, error);
}

// ---------------------------------------------------------------- read-write locks

static int block_on_rwlock(const struct frec_operation *operation, void *lock,
                           const struct frec_deadline *deadline)
{
    bool writes = operation->kind == FREC_WRITE_LOCK;
#if FREC_WRAPS_CLOCK_WAITS
    if (deadline->names_clock)
        return (writes
                    ? FREC_REAL(pthread_rwlock_clockwrlock)
                    : FREC_REAL(pthread_rwlock_clockrdlock))(lock, deadline->clock, deadline->time);
#endif
    if (deadline->time)
        return (writes ? FREC_REAL(pthread_rwlock_timedwrlock)
                       : FREC_REAL(pthread_rwlock_timedrdlock))(lock, deadline->time);
    return (writes ? FREC_REAL(pthread_rwlock_wrlock) : FREC_REAL(pthread_rwlock_rdlock))(lock);
}

FREC_INLINE int take_rwlock_if_free(enum frec_object kind, pthread_rwlock_t *lock)
{
    return kind == FREC_WRITE_LOCK ? FREC_REAL(pthread_rwlock_trywrlock)(lock)
                                   : FREC_REAL(pthread_rwlock_tryrdlock)(lock);
}

FREC_INLINE int lock_rwlock(struct frec_operation *operation, pthread_rwlock_t *lock,
                            const struct frec_deadline *deadline)
{
    int error = !frec_may_try(operation)           ? EBUSY
                : frec_deadline_is_sound(deadline) ? take_rwlock_if_free(operation->kind, lock)
                                                   : EINVAL;
    if (FREC_LIKELY(!error && acquired_plainly(operation)))
        return 0;
    if (error != EBUSY)
        return frec_acquired(operation, error ? block_on_rwlock(operation, lock, deadline) : 0);
#ifdef __GLIBC__
    operation->detail = lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
#endif
    return frec_wait(operation, block_on_rwlock, lock, deadline);
}

static int try_rwlock(struct frec_operation *operation, pthread_rwlock_t *lock)
{
    return frec_acquired(
        operation, frec_may_try(operation) ? take_rwlock_if_free(operation->kind, lock) : EBUSY);
}

#define RWLOCK_WRAPPERS(kind, mode)                                                                \
    FREC_EXPORT int pthread_rwlock_##mode(pthread_rwlock_t *lock)                                  \
    {                                                                                              \
        return lock_rwlock(FREC_OPERATION(kind, lock), lock, FREC_FOREVER);                        \
    }                                                                                              \
    FREC_EXPORT int pthread_rwlock_timed##mode(pthread_rwlock_t *lock,                             \
                                               const struct timespec *time)                        \
    {                                                                                              \
        return lock_rwlock(FREC_OPERATION(kind, lock), lock, FREC_UNTIL(time));                    \
    }                                                                                              \
    FREC_EXPORT int pthread_rwlock_try##mode(pthread_rwlock_t *lock)                               \
    {                                                                                              \
        return try_rwlock(FREC_OPERATION(kind, lock), lock);                                       \
    }

RWLOCK_WRAPPERS(FREC_READ_LOCK, rdlock)
RWLOCK_WRAPPERS(FREC_WRITE_LOCK, wrlock)

#if FREC_WRAPS_CLOCK_WAITS
FREC_EXPORT int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
                                           const struct timespec *time)
{
    return lock_rwlock(FREC_OPERATION(FREC_READ_LOCK, lock), lock, FREC_UNTIL_ON(clock, time));
}

FREC_EXPORT int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
                                           const struct timespec *time)
{
    return lock_rwlock(FREC_OPERATION(FREC_WRITE_LOCK, lock), lock, FREC_UNTIL_ON(clock, time));
}
#endif

static int really_unlock_rwlock(void *lock)
{
    return FREC_REAL(pthread_rwlock_unlock)(lock);
}

FREC_EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    if (FREC_LIKELY(releases_plainly(FREC_OPERATION(FREC_WRITE_LOCK, lock))))
        return FREC_REAL(pthread_rwlock_unlock)(lock);
    return frec_release(FREC_OPERATION(FREC_WRITE_LOCK, lock), really_unlock_rwlock, lock);
}

FREC_EXPORT int pthread_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attributes)
{
    int error = FREC_REAL(pthread_rwlock_init)(lock, attributes);
    return frec_report_reset(FREC_OPERATION(FREC_WRITE_LOCK, lock), FREC_INIT, error);
}

FREC_EXPORT int pthread_rwlock_destroy(pthread_rwlock_t *lock)
{
    int error = FREC_REAL(pthread_rwlock_destroy)(lock);
    return frec_report_reset(FREC_OPERATION(FREC_WRITE_LOCK, lock), FREC_DESTROY, error);
}
