// What the thread tracer leaves alone, but a schedule cannot: spin locks and pthread_once.
// A spin lock is recorded as a mutex, with a detail of 1.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "engine.h"

static struct frec_operation *marked(struct frec_operation *operation)
{
    operation->detail = 1;
    return operation;
}

#define SPIN_OPERATION(lock) marked(FREC_OPERATION(FREC_MUTEX, lock))

int frec_block_on_spin_lock(const struct frec_operation *operation, void *lock,
                            const struct frec_deadline *deadline)
{
    (void)operation;
    if (!deadline->time)
        return FREC_REAL(pthread_spin_lock)(lock);
    return FREC_REAL(pthread_spin_trylock)(lock) ? ETIMEDOUT : 0;
}

static int try_spin_lock(const struct frec_operation *operation, pthread_spinlock_t *lock)
{
    return frec_may_try(operation) ? FREC_REAL(pthread_spin_trylock)(lock) : EBUSY;
}

FREC_EXPORT int pthread_spin_lock(pthread_spinlock_t *lock)
{
    struct frec_operation *operation = SPIN_OPERATION(lock);
    if (!try_spin_lock(operation, lock))
        return frec_acquired(operation, 0);
    return frec_wait(operation, frec_block_on_spin_lock, (void *)lock, FREC_FOREVER);
}

FREC_EXPORT int pthread_spin_trylock(pthread_spinlock_t *lock)
{
    struct frec_operation *operation = SPIN_OPERATION(lock);
    return frec_acquired(operation, try_spin_lock(operation, lock));
}

static int really_unlock(void *lock)
{
    return FREC_REAL(pthread_spin_unlock)(lock);
}

FREC_EXPORT int pthread_spin_unlock(pthread_spinlock_t *lock)
{
    return frec_release(SPIN_OPERATION(lock), really_unlock, (void *)lock);
}

static void before_once(const struct frec_point *point)
{
    const pthread_once_t *once = (const void *)point->operation->object;
    struct frec_runner *self = frec_once_is_done(once) ? NULL : frec_steerable();
    if (!self || frec_engine.live < 2)
        return;
    // Runs do not say who came first. If that matters, the function records, in that thread's turn.
    if (frec_engine.follows_runs) {
        frec_await(self, FREC_FOR_TURN);
        return;
    }
    frec_set_need(self, &(struct frec_need){.kind = FREC_NEEDS_ONCE, .address = (uintptr_t)once});
    frec_wait_for_need(self, point);
}

FREC_EXPORT int pthread_once(pthread_once_t *once, void (*function)(void))
{
    before_once(FREC_POINT(FREC_AT_ONCE, once));
    return FREC_REAL(pthread_once)(once, function);
}

#if defined(__GLIBC__) && __has_include(<threads.h>)
#include <threads.h>

FREC_EXPORT void call_once(once_flag *once, void (*function)(void))
{
    before_once(FREC_POINT(FREC_AT_ONCE, once));
    FREC_REAL(call_once)(once, function);
}
#endif
