// Wrappers for <threads.h>. glibc builds it on POSIX threads, by calls that no wrapper sees.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "operations.h"

#include <pthread.h>

#if defined(__GLIBC__) && __has_include(<threads.h>)
#include <threads.h>

static int c11_status(int error)
{
    switch (error) {
    case 0:
        return thrd_success;
    case ENOMEM:
        return thrd_nomem;
    case ETIMEDOUT:
        return thrd_timedout;
    case EBUSY:
        return thrd_busy;
    default:
        return thrd_error;
    }
}

FREC_EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    return c11_status(
        frec_create_thread(FREC_OPERATION(FREC_THREAD, 0), thread, NULL, NULL, function, argument));
}

FREC_EXPORT int thrd_join(thrd_t thread, int *result)
{
    void *value = NULL;
    int error = frec_join_thread(FREC_OPERATION(FREC_THREAD, thread), &value, FREC_FOREVER);
    if (result && !error)
        *result = (int)(intptr_t)value;
    return c11_status(error);
}

FREC_EXPORT int thrd_detach(thrd_t thread)
{
    return c11_status(frec_tell_thread(FREC_OPERATION(FREC_THREAD, thread), FREC_DETACH));
}

FREC_EXPORT void thrd_exit(int result)
{
    frec_exit_thread(FREC_OPERATION(FREC_THREAD, pthread_self()));
    FREC_REAL(thrd_exit)(result);
    __builtin_unreachable();
}

FREC_EXPORT int mtx_init(mtx_t *mutex, int type)
{
    int status = FREC_REAL(mtx_init)(mutex, type);
    frec_report_reset(FREC_OPERATION(FREC_MUTEX, mutex), FREC_INIT, status ? EINVAL : 0);
    return status;
}

FREC_EXPORT void mtx_destroy(mtx_t *mutex)
{
    FREC_REAL(mtx_destroy)(mutex);
    frec_report_reset(FREC_OPERATION(FREC_MUTEX, mutex), FREC_DESTROY, 0);
}

FREC_EXPORT int mtx_lock(mtx_t *mutex)
{
    return c11_status(
        frec_lock_mutex(FREC_OPERATION(FREC_MUTEX, mutex), (void *)mutex, FREC_FOREVER));
}

FREC_EXPORT int mtx_timedlock(mtx_t *mutex, const struct timespec *time)
{
    return c11_status(
        frec_lock_mutex(FREC_OPERATION(FREC_MUTEX, mutex), (void *)mutex, FREC_UNTIL(time)));
}

FREC_EXPORT int mtx_trylock(mtx_t *mutex)
{
    return c11_status(frec_try_mutex(FREC_OPERATION(FREC_MUTEX, mutex), (void *)mutex));
}

FREC_EXPORT int mtx_unlock(mtx_t *mutex)
{
    return c11_status(frec_unlock_mutex(FREC_OPERATION(FREC_MUTEX, mutex), (void *)mutex));
}

FREC_EXPORT int cnd_init(cnd_t *condition)
{
    int status = FREC_REAL(cnd_init)(condition);
    frec_report_result(FREC_OPERATION(FREC_CONDITION, condition), FREC_INIT, status ? EINVAL : 0);
    return status;
}

FREC_EXPORT void cnd_destroy(cnd_t *condition)
{
    FREC_REAL(cnd_destroy)(condition);
    frec_report(FREC_OPERATION(FREC_CONDITION, condition), FREC_DESTROY);
}

FREC_EXPORT int cnd_signal(cnd_t *condition)
{
    return c11_status(frec_wake_condition(FREC_OPERATION(FREC_CONDITION, condition),
                                          (void *)condition, FREC_RELEASE));
}

FREC_EXPORT int cnd_broadcast(cnd_t *condition)
{
    return c11_status(frec_wake_condition(FREC_OPERATION(FREC_CONDITION, condition),
                                          (void *)condition, FREC_BROADCAST));
}

FREC_EXPORT int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return c11_status(frec_wait_for_condition(FREC_OPERATION(FREC_CONDITION, condition),
                                              (void *)condition, (void *)mutex, FREC_FOREVER));
}

FREC_EXPORT int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *time)
{
    return c11_status(frec_wait_for_condition(FREC_OPERATION(FREC_CONDITION, condition),
                                              (void *)condition, (void *)mutex, FREC_UNTIL(time)));
}
#endif
