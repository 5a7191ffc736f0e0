// Which of the newer calls get a wrapper. One that the C library lacks gets none: a program that
// looks for it at run time would find ours, which has nothing to call.
//
// FREC_FOR_NEWER_GLIBC builds with an old glibc's headers for use with a newer one, as a wheel
// does.
#ifndef FLIGHTREC_LIBC_CALLS_H
#define FLIGHTREC_LIBC_CALLS_H

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

// The wrappers' names must mean the functions that they replace. Where time_t has been widened,
// the headers give those other names.
#if defined(__USE_TIME_BITS64) && defined(__TIMESIZE) && __TIMESIZE == 32
#error "build the thread tracer without _TIME_BITS=64"
#endif

#if defined(__GLIBC__) && defined(FREC_FOR_NEWER_GLIBC)
#define FREC_WRAPS_CLOCK_WAITS 1
#define FREC_WRAPS_CLOCK_JOIN 1
#pragma GCC visibility push(default)
int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockrdlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
int sem_clockwait(sem_t *, clockid_t, const struct timespec *);
int pthread_clockjoin_np(pthread_t, void **, clockid_t, const struct timespec *);
#pragma GCC visibility pop
#elif defined(__GLIBC__)
#define FREC_WRAPS_CLOCK_WAITS __GLIBC_PREREQ(2, 30)
#define FREC_WRAPS_CLOCK_JOIN __GLIBC_PREREQ(2, 31)
#else
#define FREC_WRAPS_CLOCK_WAITS 0
#define FREC_WRAPS_CLOCK_JOIN 0
#endif

#endif
