// What the thread tracer leaves alone, but a schedule cannot: spin locks.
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
