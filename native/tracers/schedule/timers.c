// Sleeps and deadlines. They take their real time, so the program's clocks stay true; but the
// scheduler orders them by a logical clock, so that a seed makes the same choices on a busy
// machine.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "engine.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

// Deadlines further off than this never come.
static const int64_t FAR = INT64_MAX / 4;

static FREC_THREAD_LOCAL struct {
    // A deadline is nearly always the last reading plus a constant.
    struct reading {
        int64_t real, logical;
    } readings[2], last_deadline;
    int64_t woke_before; // or 0
    clockid_t woke_by;
} own;

static int64_t nanoseconds(const struct timespec *time)
{
    return time->tv_sec < 0                    ? 0
           : time->tv_sec >= FAR / FREC_SECOND ? FAR
                                               : time->tv_sec * FREC_SECOND + time->tv_nsec;
}

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){(time_t)(ns / FREC_SECOND), (long)(ns % FREC_SECOND)};
}

int64_t frec_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    FREC_REAL(clock_gettime)(clock, &now);
    return nanoseconds(&now);
}

static void set_limit(struct frec_need *need, int64_t due, int64_t left)
{
    need->timed = left < FAR / 2;
    need->due = due;
    need->deadline = frec_clock_ns(CLOCK_MONOTONIC) + left;
    need->eager = frec_wants_eager_timer(due - frec_engine.clock, need->kind == FREC_NEEDS_TIME);
}

void frec_limit_until(struct frec_need *need, clockid_t clock, const struct timespec *time)
{
    int64_t deadline = nanoseconds(time), now = frec_clock_ns(clock);
    struct reading base = own.readings[clock == CLOCK_MONOTONIC];
    if (deadline == own.last_deadline.real)
        base = own.last_deadline;
    else if (!base.real || now - base.real > FREC_SECOND)
        base = (struct reading){now, frec_engine.clock};
    own.last_deadline = (struct reading){deadline, base.logical + (deadline - base.real)};
    set_limit(need, own.last_deadline.logical, deadline - now);
}

void frec_limit_for(struct frec_need *need, const struct timespec *duration)
{
    set_limit(need, frec_engine.clock + nanoseconds(duration), nanoseconds(duration));
}

void frec_let_time_pass(clockid_t clock, const struct timespec *time)
{
    int saved = errno;
    while (time && frec_clock_ns(clock) < nanoseconds(time)) {
        const long until[2] = {(long)time->tv_sec, time->tv_nsec};
        frec_system_call(SYS_clock_nanosleep, clock, TIMER_ABSTIME, (long)until, 0);
    }
    errno = saved;
}

// ---------------------------------------------------------------- the program's clocks

void frec_woke_in_time(clockid_t clock, const struct timespec *time)
{
    own.woke_before = nanoseconds(time);
    own.woke_by = clock;
}

static bool is_in_cxx_library(const void *address)
{
    Dl_info found;
    return dladdr(address, &found) && found.dli_fname &&
           (strstr(found.dli_fname, "libstdc++") || strstr(found.dli_fname, "libc++"));
}

FREC_EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = FREC_REAL(clock_gettime)(clock, time);
    if (result || (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) || !frec_steerable())
        return result;
    struct reading *last = &own.readings[clock == CLOCK_MONOTONIC];
    int64_t deadline = own.woke_by == clock ? own.woke_before : 0;
    own.woke_before = 0;
    // wait_until looks at the clock at once, only to compare, and then forgets what it saw.
    if (deadline > last->real && nanoseconds(time) >= deadline &&
        is_in_cxx_library(__builtin_return_address(0)))
        *time = timespec_of(deadline - 1);
    *last = (struct reading){nanoseconds(time), frec_engine.clock};
    return 0;
}

// The headers differ on the second parameter.
FREC_EXPORT int frec_gettimeofday(struct timeval *time, void *zone) __asm__("gettimeofday");
int frec_gettimeofday(struct timeval *time, void *zone)
{
    int result = FREC_REAL(gettimeofday)(time, zone);
    if (!result && time && frec_steerable())
        own.readings[0] = (struct reading){
            time->tv_sec * FREC_SECOND + time->tv_usec * FREC_MICROSECOND, frec_engine.clock};
    return result;
}

// ---------------------------------------------------------------- sleeping and yielding

// Null if the thread is to sleep by itself. Runs do not say when a sleep ended.
static struct frec_runner *sleeper(clockid_t clock, const struct timespec *time)
{
    bool is_sound = time && time->tv_sec >= 0 && (unsigned long)time->tv_nsec < FREC_SECOND &&
                    (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC);
    return is_sound && !frec_engine.follows_runs ? frec_able_to_wait() : NULL;
}

// Returns 0 or EINTR.
static int sleep_at(struct frec_runner *self, const struct frec_point *point, clockid_t clock,
                    bool is_absolute, const struct timespec *time, struct timespec *left)
{
    struct frec_need need = {
        .kind = FREC_NEEDS_TIME, .cancellable = frec_can_be_cancelled(true), .interruptible = true};
    if (is_absolute)
        frec_limit_until(&need, clock, time);
    else
        frec_limit_for(&need, time);
    for (enum frec_wait_end end = FREC_WAIT_MET; end != FREC_WAIT_TIMED_OUT;) {
        frec_set_need(self, &need);
        end = frec_wait_for_need(self, point);
        if (end == FREC_WAIT_CANCELLED)
            frec_act_on_cancellation(self);
        if (end == FREC_WAIT_INTERRUPTED) {
            int64_t rest = need.deadline - frec_clock_ns(CLOCK_MONOTONIC);
            if (left && !is_absolute)
                *left = timespec_of(rest > 0 ? rest : 0);
            return EINTR;
        }
    }
    if (is_absolute)
        frec_let_time_pass(clock, time);
    return 0;
}

static int sleep_for(struct frec_runner *self, const struct frec_point *point,
                     const struct timespec *time, struct timespec *left)
{
    if (!sleep_at(self, point, CLOCK_MONOTONIC, false, time, left))
        return 0;
    errno = EINTR;
    return -1;
}

FREC_EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                                struct timespec *left)
{
    struct frec_runner *self = sleeper(clock, time);
    return self ? sleep_at(self, FREC_POINT(FREC_AT_SLEEP, 0), clock, flags & TIMER_ABSTIME, time,
                           left)
                : FREC_REAL(clock_nanosleep)(clock, flags, time, left);
}

FREC_EXPORT int nanosleep(const struct timespec *time, struct timespec *left)
{
    struct frec_runner *self = sleeper(CLOCK_MONOTONIC, time);
    return self ? sleep_for(self, FREC_POINT(FREC_AT_SLEEP, 0), time, left)
                : FREC_REAL(nanosleep)(time, left);
}

FREC_EXPORT int usleep(useconds_t microseconds)
{
    struct timespec time = timespec_of(microseconds * FREC_MICROSECOND);
    struct frec_runner *self = sleeper(CLOCK_MONOTONIC, &time);
    return self ? sleep_for(self, FREC_POINT(FREC_AT_SLEEP, 0), &time, NULL)
                : FREC_REAL(usleep)(microseconds);
}

FREC_EXPORT unsigned sleep(unsigned seconds)
{
    struct timespec time = {(time_t)seconds, 0};
    struct frec_runner *self = sleeper(CLOCK_MONOTONIC, &time);
    if (!self)
        return FREC_REAL(sleep)(seconds);
    return sleep_for(self, FREC_POINT(FREC_AT_SLEEP, 0), &time, &time) ? (unsigned)time.tv_sec : 0;
}

static int yield_at(const struct frec_point *point)
{
    struct frec_runner *self = frec_engine.follows_runs ? NULL : frec_steerable();
    if (self)
        frec_pass(self, point);
    // On a busy machine, a real one for each step would take ages.
    return self && frec_engine.live > 1 ? 0 : FREC_REAL(sched_yield)();
}

FREC_EXPORT int sched_yield(void)
{
    return yield_at(FREC_POINT(FREC_AT_YIELD, 0));
}

#if defined(__GLIBC__) && __has_include(<threads.h>)
#include <threads.h>

FREC_EXPORT int thrd_sleep(const struct timespec *time, struct timespec *left)
{
    struct frec_runner *self = sleeper(CLOCK_MONOTONIC, time);
    return self ? sleep_for(self, FREC_POINT(FREC_AT_SLEEP, 0), time, left)
                : FREC_REAL(thrd_sleep)(time, left);
}

FREC_EXPORT void thrd_yield(void)
{
    yield_at(FREC_POINT(FREC_AT_YIELD, 0));
}
#endif
