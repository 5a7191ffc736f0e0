// System calls in which a thread waits for another. Any that blocks loses the baton to the watcher;
// after these the thread also waits to get it back, and a futex does not reach the kernel at all.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/kernel_abi.h"
#include "engine.h"

#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

static void come_back(struct frec_runner *self)
{
    static const struct frec_operation nowhere;
    self->in_call = false;
    if (!frec_engine.follows_runs && FREC_LOAD(frec_engine.holder, RELAXED) != self)
        frec_step(self, &(struct frec_point){FREC_AT_RETURN, FREC_INIT, &nowhere});
}

// That is quicker than waiting for the watcher.
static void leave_to_block(struct frec_runner *self)
{
    struct frec_visit visit = frec_visit_engine();
    if (frec_engine.holder == self && !frec_plan_keeps_holder()) {
        frec_take_baton_away(FREC_LEFT);
        frec_dispatch();
    }
    frec_end_visit(visit);
}

static bool input_would_block(int descriptor)
{
    struct pollfd wanted = {descriptor, POLLIN, 0};
    const long at_once[2] = {0, 0};
    int saved = errno;
    bool blocks = frec_system_call(SYS_ppoll, (long)&wanted, 1, (long)at_once, 0) == 0 &&
                  !(fcntl(descriptor, F_GETFL) & O_NONBLOCK);
    errno = saved;
    return blocks;
}

// All have at most six arguments of a word each, and so one shape serves.
typedef long any_call(long, long, long, long, long, long);

static long call_outside(struct frec_real *real, bool takes_input, long a, long b, long c, long d,
                         long e, long f)
{
    void *function = FREC_LOAD(real->function, RELAXED);
    any_call *call = (any_call *)(function ? function : frec_need_real(real));
    struct frec_runner *self = frec_steerable();
    if (!self)
        return call(a, b, c, d, e, f);
    self->in_call = true;
    if (takes_input && frec_engine.live > 1 && input_would_block((int)a))
        leave_to_block(self);
    long result = call(a, b, c, d, e, f);
    come_back(self);
    return result;
}

#define BLOCKING(name, takes_input)                                                                \
    FREC_EXPORT any_call frec_blocking_##name __asm__(#name);                                      \
    long frec_blocking_##name(long a, long b, long c, long d, long e, long f)                      \
    {                                                                                              \
        __attribute__((section("flightrec_real"))) static struct frec_real real = {#name, NULL};   \
        return call_outside(&real, takes_input, a, b, c, d, e, f);                                 \
    }

BLOCKING(read, true)
BLOCKING(readv, true)
BLOCKING(recv, false)
BLOCKING(recvfrom, false)
BLOCKING(recvmsg, false)
BLOCKING(eventfd_read, true)
BLOCKING(accept, true)
BLOCKING(accept4, true)
BLOCKING(poll, false)
BLOCKING(ppoll, false)
BLOCKING(select, false)
BLOCKING(pselect, false)
BLOCKING(epoll_wait, false)
BLOCKING(epoll_pwait, false)
BLOCKING(waitpid, false)
BLOCKING(sigwait, false)
BLOCKING(sigwaitinfo, false)
BLOCKING(sigtimedwait, false)
#ifdef __GLIBC__
BLOCKING(__read_chk, true)
BLOCKING(__recv_chk, false)
BLOCKING(__poll_chk, false)
#endif

// ---------------------------------------------------------------- futexes

// They are below std::future, std::atomic::wait, std::latch and a function's static objects.

static long failure(int error)
{
    errno = error;
    return -1;
}

static long wait_on_futex(struct frec_runner *self, const struct frec_point *point, int operation,
                          uint32_t value, const struct timespec *time)
{
    struct frec_need need = {.kind = FREC_NEEDS_FUTEX,
                             .address = point->operation->object,
                             .value = value,
                             .interruptible = true};
    clockid_t clock = operation & FREC_FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    bool is_absolute = (operation & FREC_FUTEX_CMD_MASK) == FREC_FUTEX_WAIT_BITSET;
    if (time && is_absolute)
        frec_limit_until(&need, clock, time);
    else if (time)
        frec_limit_for(&need, time);
    // Relaxed: the caller looks again.
    bool differs = FREC_LOAD(*(const uint32_t *)need.address, RELAXED) != value;
    need.released = differs;
    frec_set_need(self, &need);
    enum frec_wait_end end = frec_wait_for_need(self, point);
    if (end == FREC_WAIT_TIMED_OUT && is_absolute)
        frec_let_time_pass(clock, time);
    return differs                        ? failure(EAGAIN)
           : end == FREC_WAIT_TIMED_OUT   ? failure(ETIMEDOUT)
           : end == FREC_WAIT_INTERRUPTED ? failure(EINTR)
                                          : 0;
}

static long wake_waiters(uintptr_t address, int most)
{
    if (frec_has_engine_lock)
        return 0;
    struct frec_visit visit = frec_visit_engine();
    long woken = 0;
    for (struct frec_runner *each = frec_engine.runners; each && woken < most; each = each->next)
        if (each->need.kind == FREC_NEEDS_FUTEX && each->need.address == address &&
            !each->need.released) {
            each->need.released = true;
            woken++;
        }
    frec_end_visit(visit);
    return woken;
}

static bool is_plain(const long *words, int command, int with_bits)
{
    int given = (int)words[1] & FREC_FUTEX_CMD_MASK;
    return words[0] && words[0] % 4 == 0 &&
           (given == command || (given == with_bits && (uint32_t)words[5] == UINT32_MAX));
}

FREC_EXPORT long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);

    bool is_futex = number == SYS_futex && frec_steered;
    struct frec_runner *self = is_futex && !frec_engine.follows_runs ? frec_able_to_wait() : NULL;
    const struct frec_point *point = FREC_POINT(FREC_AT_FUTEX, words[0]);
    const struct timespec *time = (const struct timespec *)words[3];
    if (self && is_plain(words, FREC_FUTEX_SHARED_WAIT, FREC_FUTEX_WAIT_BITSET) &&
        (!time || (time->tv_sec >= 0 && (unsigned long)time->tv_nsec < FREC_SECOND)))
        return wait_on_futex(self, point, (int)words[1], (uint32_t)words[2], time);

    struct frec_runner *waiter =
        is_futex && is_plain(words, FREC_FUTEX_SHARED_WAIT, FREC_FUTEX_WAIT_BITSET)
            ? frec_steerable()
            : NULL;
    if (waiter)
        waiter->in_futex = waiter->in_call = true;
    if (waiter && frec_engine.follows_runs)
        leave_to_block(waiter);
    long result =
        FREC_REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (waiter)
        waiter->in_futex = waiter->in_call = false;
    if (is_futex && result >= 0 &&
        is_plain(words, FREC_FUTEX_SHARED_WAKE, FREC_FUTEX_WAKE_BITSET)) {
        result += wake_waiters((uintptr_t)words[0], (int)words[2] - (int)result);
        if (self)
            frec_pass(self, point);
    } else if (self) {
        come_back(self);
    }
    return result;
}
