// One thread at a time holds the baton. The others are parked at a point, or are outside: they have
// lost it in a system call or a long computation, and park at their next point.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/kernel_abi.h"
#include "engine.h"

#include <sys/syscall.h>

enum { LOCK_SPINS = 200, MOST_BELLS = 4 };
static const int64_t LONGEST_TICK = 2 * FREC_MILLISECOND, LONGEST_IDLE_TICK = 20 * FREC_MILLISECOND;
// After so long a parked thread takes over the watch: the watcher may be in a handler that blocks.
static const int64_t LONGEST_TRUST = FREC_SECOND;
static const int64_t LONGEST_SPIN = 100 * FREC_MICROSECOND;

struct frec_engine frec_engine;
FREC_THREAD_LOCAL bool frec_has_engine_lock;

static enum { UNLOCKED, LOCKED, WANTED } lock_state;
// They ring once the lock is free, or the threads would wake only to wait for it.
static struct frec_runner *bells[MOST_BELLS];
static unsigned bell_count;
static struct frec_runner *departing;
static bool program_has_handlers; // relaxed: the kernel orders it before the first such signal
static FREC_THREAD_LOCAL bool holds_signals;
static FREC_THREAD_LOCAL sigset_t program_mask;

// A bell's lowest bit says that its thread sleeps.
enum { ASLEEP = 1, RING = 2 };

static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
}

static void wake(void *futex)
{
    frec_system_call(SYS_futex, (long)futex, FREC_FUTEX_WAKE, 1, 0);
}

static void ring(struct frec_runner *runner)
{
    // Pairs with the swap in sleep_on_bell: either that fails, or we see that it sleeps.
    if (!(FREC_ADD(runner->bell, RING, SEQ_CST) & ASLEEP))
        return;
    if (bell_count < MOST_BELLS)
        bells[bell_count++] = runner;
    else
        wake(&runner->bell);
}

void frec_expect_handler(int number)
{
    if (!frec_is_fault(number))
        FREC_STORE(program_has_handlers, true, RELAXED);
}

static void hold_all_but_faults(void)
{
    sigset_t held;
    sigfillset(&held);
    for (int number = 1; number < 32; number++)
        if (frec_is_fault(number))
            sigdelset(&held, number);
    pthread_sigmask(SIG_BLOCK, &held, &program_mask);
}

// A signal handler that blocked here would stop every thread. Holding signals back doubles the
// cost of a switch, so a program without handlers is spared it.
static void enter_engine(void)
{
    if ((holds_signals = FREC_LOAD(program_has_handlers, RELAXED)))
        hold_all_but_faults();
    if (frec_self) // pairs with the watcher's loads, as in leave_engine
        FREC_STORE(frec_self->in_engine, true, SEQ_CST);
}

static void leave_engine(void)
{
    if (frec_self)
        FREC_STORE(frec_self->in_engine, false, SEQ_CST);
    if (holds_signals)
        frec_allow_signals(&program_mask);
}

static void take_lock(void)
{
    // The swaps pair with that in release_lock.
    for (int spins = 0; spins < LOCK_SPINS; spins++, relax()) {
        __typeof__(lock_state) expected = UNLOCKED;
        if (!FREC_LOAD(lock_state, RELAXED) && FREC_SWAP_IF(lock_state, expected, LOCKED)) {
            frec_has_engine_lock = true;
            return;
        }
    }
    while (FREC_SWAP(lock_state, WANTED, ACQUIRE) != UNLOCKED)
        frec_system_call(SYS_futex, (long)&lock_state, FREC_FUTEX_WAIT, WANTED, 0);
    frec_has_engine_lock = true;
}

static void appoint_watcher(void)
{
    struct frec_runner *watcher = frec_engine.watcher;
    if (watcher && watcher->state == FREC_PARKED)
        return;
    for (watcher = frec_engine.runners; watcher && watcher->state != FREC_PARKED;)
        watcher = watcher->next;
    if ((frec_engine.watcher = watcher))
        ring(watcher);
}

static void release_lock(void)
{
    appoint_watcher();
    struct frec_runner *due[MOST_BELLS];
    unsigned count = bell_count;
    for (unsigned i = 0; i < count; i++)
        due[i] = bells[i];
    bell_count = 0;
    frec_has_engine_lock = false;
    if (FREC_SWAP(lock_state, UNLOCKED, RELEASE) == WANTED)
        wake(&lock_state);
    for (unsigned i = 0; i < count; i++)
        wake(&due[i]->bell); // a runner's memory is never given back
}

void frec_lock_engine(void)
{
    enter_engine();
    take_lock();
}

void frec_unlock_engine(void)
{
    release_lock();
    leave_engine();
}

void frec_let_others_in(unsigned attempt)
{
    enum { YIELDS = 8 };
    const long moment[2] = {0, 20 * FREC_MICROSECOND};
    release_lock();
    frec_system_call(attempt < YIELDS ? SYS_sched_yield : SYS_nanosleep, (long)moment, 0, 0, 0);
    take_lock();
}

struct frec_visit frec_visit_engine(void)
{
    struct frec_visit visit = {errno, !frec_self || frec_self->is_busy};
    if (!visit.was_busy)
        FREC_STORE(frec_self->is_busy, true, RELAXED);
    frec_lock_engine();
    return visit;
}

void frec_end_visit(struct frec_visit visit)
{
    frec_unlock_engine();
    if (!visit.was_busy)
        FREC_STORE(frec_self->is_busy, false, RELAXED);
    errno = visit.error;
}

void frec_baton_forked(void)
{
    lock_state = UNLOCKED;
    bell_count = 0;
    departing = NULL;
    frec_engine = (struct frec_engine){.control = frec_engine.control};
}

// ---------------------------------------------------------------- passing it on

void frec_grant(struct frec_runner *runner, bool timed_out)
{
    bool is_step = runner->stands_at != FREC_AT_RETURN;
    if (timed_out && runner->need.due > frec_engine.clock)
        frec_engine.clock = runner->need.due;
    runner->turn = frec_begin_turn(runner->number, timed_out);
    runner->turn->steps = is_step;
    runner->spins = false;
    runner->timed_out = timed_out;
    frec_plan_granted(is_step);
    frec_engine.grants++;
    FREC_STORE(frec_engine.holder, runner, RELAXED);
    // Pairs with the acquire in has_baton: it sees all that earlier holders did.
    FREC_STORE(runner->state, FREC_HOLDS_BATON, RELEASE);
    ring(runner);
}

void frec_take_baton_away(enum frec_why why)
{
    struct frec_runner *holder = frec_engine.holder;
    holder->turn->why = (uint8_t)why;
    FREC_STORE(holder->state, FREC_OUTSIDE, RELAXED);
    FREC_STORE(frec_engine.holder, NULL, RELAXED);
}

static struct frec_runner *choose(struct frec_runner *last, bool *timed_out)
{
    if (frec_engine.follows_turns || frec_engine.follows_runs) {
        struct frec_runner *next = frec_plan_choice(last, timed_out);
        if (frec_engine.follows_turns || frec_engine.follows_runs)
            return next;
    }
    return frec_policy_choice(last, timed_out);
}

void frec_dispatch(void)
{
    if (!frec_engine.holder)
        frec_settle();
    bool timed_out = false;
    struct frec_runner *next = frec_engine.holder ? NULL : choose(NULL, &timed_out);
    if (next)
        frec_grant(next, timed_out);
}

void frec_hand_over_at_end(struct frec_runner *self)
{
    if (frec_engine.holder == self) {
        frec_take_baton_away(FREC_ENDED);
        departing = departing ? departing : self;
    }
    frec_dispatch();
}

static enum frec_why why_it_stops(const struct frec_runner *self, const struct frec_point *point)
{
    if (!frec_need_is_met(self))
        return FREC_BLOCKED;
    return point->kind == FREC_AT_YIELD ? FREC_YIELDED : FREC_PREEMPTED;
}

static void offer_baton(struct frec_runner *self, const struct frec_point *point,
                        const struct frec_use *place)
{
    frec_settle();
    self->state = FREC_PARKED;
    bool timed_out = false;
    struct frec_runner *next = choose(self, &timed_out);
    if (next == self && !timed_out) {
        self->state = FREC_HOLDS_BATON;
        self->timed_out = false;
        self->turn->steps++;
        frec_plan_granted(true);
        return;
    }
    self->turn->why = (uint8_t)why_it_stops(self, point);
    frec_end_turn(self->turn, point, place);
    FREC_STORE(frec_engine.holder, NULL, RELAXED);
    if (next)
        frec_grant(next, timed_out);
}

// ---------------------------------------------------------------- parking

static bool has_baton(const struct frec_runner *self)
{
    return FREC_LOAD(self->state, ACQUIRE) == FREC_HOLDS_BATON;
}

// A run at full concurrency may have changed threads faster than the kernel can wake one.
static void spin_for_turn(const struct frec_runner *self, uint32_t bell)
{
    enum { SPINS = 32 };
    static _Alignas(8) int64_t not_before; // relaxed: it is a guess
    if (!frec_turn_comes_soon(self))
        return;
    int64_t start = frec_clock_ns(CLOCK_MONOTONIC), now = start;
    while (now - start < LONGEST_SPIN && now >= FREC_LOAD(not_before, RELAXED)) {
        for (int spins = 0; spins < SPINS; spins++, relax())
            if (FREC_LOAD(self->bell, RELAXED) != bell)
                return;
        frec_system_call(SYS_sched_yield, 0, 0, 0, 0);
        now = frec_clock_ns(CLOCK_MONOTONIC);
    }
    // Another program has had the processor. A sleeper gets it back sooner.
    if (now - start > 10 * LONGEST_SPIN)
        FREC_STORE(not_before,
                   now + 8 * (now - start < LONGEST_IDLE_TICK ? now - start : LONGEST_IDLE_TICK),
                   RELAXED);
}

// Returns 0, ETIMEDOUT or EINTR. It always has a limit, or the kernel would hide a signal.
static int sleep_on_bell(struct frec_runner *self, uint32_t bell, int64_t limit)
{
    spin_for_turn(self, bell);
    if (!FREC_SWAP_IF(self->bell, bell, bell | ASLEEP))
        return 0;
    const long time[2] = {(long)(limit / FREC_SECOND), (long)(limit % FREC_SECOND)};
    FREC_STORE(self->is_asleep, true, RELAXED);
    long result = frec_system_call(SYS_futex, (long)&self->bell, FREC_FUTEX_WAIT,
                                   (long)(bell | ASLEEP), (long)time);
    FREC_STORE(self->is_asleep, false, RELAXED);
    FREC_STORE(self->is_busy, true, RELAXED);
    __atomic_fetch_and(&self->bell, ~(uint32_t)ASLEEP, __ATOMIC_RELAXED);
    return result < 0 && errno != EAGAIN ? errno : 0;
}

static int64_t until_next_deadline(int64_t at_most)
{
    int64_t now = 0;
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next) {
        if (each->state != FREC_PARKED || !each->need.timed)
            continue;
        now = now ? now : frec_clock_ns(CLOCK_MONOTONIC);
        int64_t left = each->need.deadline - now;
        if (left <= 0 && !frec_engine.holder)
            left = FREC_MILLISECOND / 4;
        if (left > 0 && left < at_most)
            at_most = left;
    }
    return at_most;
}

static void interrupt(struct frec_runner *self)
{
    struct frec_need *need = &self->need;
    need->interrupted |= need->interruptible && (need->timed || need->kind == FREC_NEEDS_TIME ||
                                                 frec_a_handler_interrupts());
}

// Entered with the lock, and left without. The thread that parked last keeps watch, so that the
// scheduler needs no thread of its own. False if a signal handler has had the thread's turn.
static bool park(struct frec_runner *self)
{
    bool was_in_handler = self->in_handler;
    if (!has_baton(self))
        frec_engine.watcher = self;
    for (int64_t tick = frec_first_tick(); !has_baton(self);) {
        bool watches = frec_engine.watcher == self;
        int64_t limit = watches ? until_next_deadline(tick) : LONGEST_TRUST;
        uint32_t bell = FREC_LOAD(self->bell, RELAXED);
        frec_unlock_engine();
        int error = sleep_on_bell(self, bell, limit);
        if (self->in_handler != was_in_handler)
            return false;
        if (has_baton(self))
            return true;
        frec_lock_engine();
        if (self->state == FREC_OUTSIDE) { // it lost its turn while a signal handler blocked
            self->state = FREC_PARKED;
            frec_dispatch();
        }
        if (error == EINTR && self->need.interruptible) {
            interrupt(self);
            frec_dispatch();
        } else if (error == ETIMEDOUT && !watches) {
            frec_engine.watcher = self;
        } else if (error && frec_engine.watcher == self && !has_baton(self)) {
            frec_watch(error == EINTR ? 0 : limit);
            int64_t longest = frec_engine.holder ? LONGEST_TICK : LONGEST_IDLE_TICK;
            tick = 2 * tick < longest ? 2 * tick : longest;
        }
    }
    frec_unlock_engine();
    return true;
}

// A signal handler has left the point by a jump.
static void abandon_point(void *runner)
{
    struct frec_runner *self = runner;
    if (!frec_has_engine_lock)
        frec_lock_engine();
    self->need = (struct frec_need){0};
    if (self->state == FREC_PARKED)
        self->state = frec_engine.holder == self ? FREC_HOLDS_BATON : FREC_OUTSIDE;
    frec_unlock_engine();
    self->is_busy = self->is_asleep = self->in_handler = self->in_record = false;
    if (!frec_engine.follows_runs) // what the tracer records next must be in a turn
        frec_step(self,
                  &(struct frec_point){FREC_AT_NOTHING, FREC_INIT, &(struct frec_operation){0}});
}

static void arrive(struct frec_runner *self, const struct frec_point *point,
                   const struct frec_use *place)
{
    self->stands_at = point->kind;
    if (frec_engine.holder != self) {
        self->state = FREC_PARKED;
        frec_dispatch();
    } else if (point->kind != FREC_AT_RETURN && point->kind != FREC_AT_START) {
        offer_baton(self, point, place);
    }
}

void frec_step(struct frec_runner *self, const struct frec_point *point)
{
    int saved = errno, cancel_type = PTHREAD_CANCEL_DEFERRED;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &cancel_type);
    FREC_STORE(self->is_busy, true, RELAXED);
    frec_cleanup cleanup;
    _pthread_cleanup_push(&cleanup, abandon_point, self);

    struct frec_use place;
    frec_find_place(&place, point);
    frec_lock_engine();
    for (arrive(self, point, &place); !park(self); arrive(self, point, &place)) {
        frec_lock_engine();
        self->in_handler = false;
        interrupt(self);
    }
    // What an ended thread still does, such as freeing its memory, must not race with the next.
    // Acquire: pairs with the lock under which it was set.
    struct frec_runner *ended =
        FREC_LOAD(departing, RELAXED) ? FREC_SWAP(departing, NULL, ACQUIRE) : NULL;
    if (ended) {
        enter_engine();
        frec_await_end(ended);
        leave_engine();
    }

    _pthread_cleanup_pop(&cleanup, 0);
    FREC_STORE(self->is_busy, false, RELAXED);
    errno = saved;
    if (cancel_type != PTHREAD_CANCEL_DEFERRED)
        pthread_setcanceltype(cancel_type, NULL);
}
