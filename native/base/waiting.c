#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "waiting.h"

#include "kernel_abi.h"
#include "manners.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void frec_sleep(int64_t ns)
{
    int error = errno, cancel_state = frec_hold_cancellation();
    nanosleep(&(struct timespec){(time_t)(ns / FREC_SECOND), (long)(ns % FREC_SECOND)}, NULL);
    frec_allow_cancellation(cancel_state);
    errno = error;
}

void frec_give_way(unsigned attempt)
{
    enum { YIELDS = 16 };
    if (attempt < YIELDS)
        sched_yield();
    else
        frec_sleep(50 * FREC_MICROSECOND);
}

void frec_sleep_on(uint32_t *word, uint32_t value, int64_t ns)
{
    // Not a struct timespec, which is wider than the kernel's where time_t has been widened.
    const long limit[] = {(long)(ns / FREC_SECOND), (long)(ns % FREC_SECOND)};
    int error = errno;
    syscall(SYS_futex, word, FREC_FUTEX_WAIT, value, ns ? limit : NULL, NULL, 0);
    errno = error;
}

void frec_wake_sleepers(uint32_t *word)
{
    int error = errno;
    syscall(SYS_futex, word, FREC_FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
    errno = error;
}
