// Wrappers for what has waiters but no owner: condition variables, barriers and semaphores.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "operations.h"
#include "scheduler.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>

// ---------------------------------------------------------------- condition variables

struct condition_and_mutex {
    pthread_cond_t *condition;
    pthread_mutex_t *mutex;
};

static int block_on_condition(const struct frec_operation *operation, void *object,
                              const struct frec_deadline *deadline)
{
    (void)operation;
    const struct condition_and_mutex *pair = object;
#if FREC_WRAPS_CLOCK_WAITS
    if (deadline->names_clock)
        return FREC_REAL(pthread_cond_clockwait)(pair->condition, pair->mutex, deadline->clock,
                                                 deadline->time);
#endif
    if (deadline->time)
        return FREC_REAL(pthread_cond_timedwait)(pair->condition, pair->mutex, deadline->time);
    return FREC_REAL(pthread_cond_wait)(pair->condition, pair->mutex);
}

int frec_wait_for_condition(struct frec_operation *operation, pthread_cond_t *condition,
                            pthread_mutex_t *mutex, const struct frec_deadline *deadline)
{
    operation->detail = (uintptr_t)mutex;
    return frec_wait(operation, block_on_condition, &(struct condition_and_mutex){condition, mutex},
                     deadline);
}

FREC_EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return frec_wait_for_condition(FREC_OPERATION(FREC_CONDITION, condition), condition, mutex,
                                   FREC_FOREVER);
}

FREC_EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                       const struct timespec *time)
{
    return frec_wait_for_condition(FREC_OPERATION(FREC_CONDITION, condition), condition, mutex,
                                   FREC_UNTIL(time));
}

#if FREC_WRAPS_CLOCK_WAITS
FREC_EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                       clockid_t clock, const struct timespec *time)
{
    return frec_wait_for_condition(FREC_OPERATION(FREC_CONDITION, condition), condition, mutex,
                                   FREC_UNTIL_ON(clock, time));
}
#endif

// A wake-up is recorded before it is sent, so that it precedes the record of the thread it wakes.
int frec_wake_condition(const struct frec_operation *operation, pthread_cond_t *condition,
                        enum frec_action action)
{
    frec_report(operation, action);
    int error = action == FREC_BROADCAST ? FREC_REAL(pthread_cond_broadcast)(condition)
                                         : FREC_REAL(pthread_cond_signal)(condition);
    frec_after(operation, action);
    return error;
}

FREC_EXPORT int pthread_cond_signal(pthread_cond_t *condition)
{
    return frec_wake_condition(FREC_OPERATION(FREC_CONDITION, condition), condition, FREC_RELEASE);
}

FREC_EXPORT int pthread_cond_broadcast(pthread_cond_t *condition)
{
    return frec_wake_condition(FREC_OPERATION(FREC_CONDITION, condition), condition,
                               FREC_BROADCAST);
}

FREC_EXPORT int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes)
{
    int error = FREC_REAL(pthread_cond_init)(condition, attributes);
    return frec_report_result(FREC_OPERATION(FREC_CONDITION, condition), FREC_INIT, error);
}

FREC_EXPORT int pthread_cond_destroy(pthread_cond_t *condition)
{
    int error = FREC_REAL(pthread_cond_destroy)(condition);
    return frec_report_result(FREC_OPERATION(FREC_CONDITION, condition), FREC_DESTROY, error);
}

// ---------------------------------------------------------------- barriers

static int block_on_barrier(const struct frec_operation *operation, void *barrier,
                            const struct frec_deadline *deadline)
{
    (void)operation, (void)deadline;
    return FREC_REAL(pthread_barrier_wait)(barrier);
}

FREC_EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    return frec_wait(FREC_OPERATION(FREC_BARRIER, barrier), block_on_barrier, barrier,
                     FREC_FOREVER);
}

FREC_EXPORT int pthread_barrier_init(pthread_barrier_t *barrier,
                                     const pthread_barrierattr_t *attributes, unsigned count)
{
    struct frec_operation *operation = FREC_OPERATION(FREC_BARRIER, barrier);
    operation->detail = count;
    int error = FREC_REAL(pthread_barrier_init)(barrier, attributes, count);
    return frec_report_result(operation, FREC_INIT, error);
}

FREC_EXPORT int pthread_barrier_destroy(pthread_barrier_t *barrier)
{
    int error = FREC_REAL(pthread_barrier_destroy)(barrier);
    return frec_report_result(FREC_OPERATION(FREC_BARRIER, barrier), FREC_DESTROY, error);
}

// ---------------------------------------------------------------- semaphores

// These functions return -1 and leave the error in errno, which the tracer keeps.
static int error_of(int result)
{
    return result == 0 ? 0 : errno;
}

static int result_of(int error)
{
    if (error)
        errno = error; // the scheduler may have stood in for the C library
    return error == 0 ? 0 : -1;
}

static int block_on_semaphore(const struct frec_operation *operation, void *semaphore,
                              const struct frec_deadline *deadline)
{
    (void)operation;
#if FREC_WRAPS_CLOCK_WAITS
    if (deadline->names_clock)
        return error_of(FREC_REAL(sem_clockwait)(semaphore, deadline->clock, deadline->time));
#endif
    if (deadline->time)
        return error_of(FREC_REAL(sem_timedwait)(semaphore, deadline->time));
    return error_of(FREC_REAL(sem_wait)(semaphore));
}

static int take_semaphore(struct frec_operation *operation, sem_t *semaphore,
                          const struct frec_deadline *deadline)
{
    bool may_try = frec_may_try(operation);
    if (!frec_deadline_is_sound(deadline))
        return result_of(
            frec_acquired(operation, block_on_semaphore(operation, semaphore, deadline)));
    if (may_try && !deadline->names_clock) // as glibc has it, even when the semaphore is free
        pthread_testcancel();
    int saved = errno;
    if (may_try && FREC_REAL(sem_trywait)(semaphore) == 0)
        return frec_acquired(operation, 0);
    errno = saved;
    return result_of(frec_wait(operation, block_on_semaphore, semaphore, deadline));
}

FREC_EXPORT int sem_wait(sem_t *semaphore)
{
    return take_semaphore(FREC_OPERATION(FREC_SEMAPHORE, semaphore), semaphore, FREC_FOREVER);
}

FREC_EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *time)
{
    return take_semaphore(FREC_OPERATION(FREC_SEMAPHORE, semaphore), semaphore, FREC_UNTIL(time));
}

#if FREC_WRAPS_CLOCK_WAITS
FREC_EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *time)
{
    return take_semaphore(FREC_OPERATION(FREC_SEMAPHORE, semaphore), semaphore,
                          FREC_UNTIL_ON(clock, time));
}
#endif

FREC_EXPORT int sem_trywait(sem_t *semaphore)
{
    struct frec_operation *operation = FREC_OPERATION(FREC_SEMAPHORE, semaphore);
    int error = frec_may_try(operation) ? error_of(FREC_REAL(sem_trywait)(semaphore)) : EAGAIN;
    frec_acquired(operation, error == EAGAIN ? EBUSY : error);
    return result_of(error);
}

FREC_EXPORT int sem_post(sem_t *semaphore)
{
    struct frec_operation *operation = FREC_OPERATION(FREC_SEMAPHORE, semaphore);
    frec_report(operation, FREC_RELEASE);
    int error = error_of(FREC_REAL(sem_post)(semaphore));
    if (error) {
        operation->detail = (uintptr_t)error;
        frec_report(operation, FREC_REFUSE);
    }
    frec_after(operation, FREC_RELEASE);
    return result_of(error);
}

FREC_EXPORT int sem_init(sem_t *semaphore, int shared, unsigned value)
{
    struct frec_operation *operation = FREC_OPERATION(FREC_SEMAPHORE, semaphore);
    operation->detail = value;
    int error = error_of(FREC_REAL(sem_init)(semaphore, shared, value));
    return result_of(frec_report_result(operation, FREC_INIT, error));
}

FREC_EXPORT int sem_destroy(sem_t *semaphore)
{
    int error = error_of(FREC_REAL(sem_destroy)(semaphore));
    return result_of(
        frec_report_result(FREC_OPERATION(FREC_SEMAPHORE, semaphore), FREC_DESTROY, error));
}

FREC_EXPORT sem_t *sem_open(const char *name, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    unsigned initial = flags & O_CREAT ? va_arg(arguments, unsigned) : 0;
    va_end(arguments);

    sem_t *semaphore = FREC_REAL(sem_open)(name, flags, mode, initial);
    struct frec_operation *operation = FREC_OPERATION(FREC_SEMAPHORE, semaphore);
    int value = 0;
    if (semaphore != SEM_FAILED)
        sem_getvalue(semaphore, &value);
    operation->detail = (uintptr_t)value;
    frec_report_result(operation, FREC_OPEN, semaphore == SEM_FAILED ? errno : 0);
    return semaphore;
}

FREC_EXPORT int sem_close(sem_t *semaphore)
{
    int error = error_of(FREC_REAL(sem_close)(semaphore));
    return result_of(
        frec_report_result(FREC_OPERATION(FREC_SEMAPHORE, semaphore), FREC_CLOSE, error));
}
