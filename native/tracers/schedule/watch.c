// Keeps a thread that blocks or spins out of our sight from stopping the others. It counts its own
// ticks and the thread's processor time, never the wall clock, so a debugger's prompt is no delay.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/kernel_abi.h"
#include "engine.h"

#include <sys/syscall.h>

// Up to here a thread computes alone, which makes its plain races repeat. Each time that one takes
// longer the next gets less: it may be spinning, or the program may need all processors.
static const int64_t FIRST_PATIENCE = 10 * FREC_MILLISECOND,
                     LEAST_PATIENCE = 100 * FREC_MICROSECOND;
// Where the kernel does not tell, a thread sleeps if it has not run for so long.
static const int64_t BLIND_PATIENCE = 20 * FREC_MILLISECOND;
// For a sleep that needs no other thread of the program's.
static const int64_t LONGEST_MOMENT = FREC_SECOND / 2;

static struct watch {
    unsigned impatience;
    bool has_seen_sleep;
    uint64_t grants, progress; // what the rest was measured from
    int64_t first_used, last_used, slept, unmoved;
    uint64_t settlings;
} watch;

void frec_watch_forked(void)
{
    watch = (struct watch){0};
}

static int64_t patience(void)
{
    int64_t time = FIRST_PATIENCE >> watch.impatience;
    return time > LEAST_PATIENCE ? time : LEAST_PATIENCE;
}

int64_t frec_first_tick(void)
{
    return watch.has_seen_sleep || patience() == LEAST_PATIENCE ? 60 * FREC_MICROSECOND
                                                                : 500 * FREC_MICROSECOND;
}

static int64_t used_by(const struct frec_runner *runner)
{
    return frec_clock_ns(runner->processor_clock);
}

// ---------------------------------------------------------------- threads that are outside

static struct frec_runner *thread_on_its_way(void)
{
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next) {
        if (each->state != FREC_OUTSIDE || each->is_settled || each == frec_self)
            continue;
        // In this order: it may sleep because it has come, and wants our lock.
        if (frec_kernel_state_of(each->id, NULL) == 'R' || FREC_LOAD(each->in_engine, SEQ_CST))
            return each;
    }
    return NULL;
}

// A thread that the last step has woken, or let out of its loop, is waited for. Otherwise the
// choice would depend on how soon the kernel runs it. That takes system calls, so a long run does
// it only now and then.
void frec_settle(void)
{
    enum { ALWAYS_UNTIL = 4096, THEN_EVERY = 256, MOST_WAITS = 20000 };
    if (frec_engine.is_strict && (frec_engine.follows_turns || frec_engine.follows_runs))
        return;
    watch.settlings++;
    if (watch.settlings > ALWAYS_UNTIL && watch.settlings % THEN_EVERY)
        return;
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next)
        each->is_settled = false;
    const struct frec_runner *known = NULL;
    int64_t first_used = 0;
    struct frec_runner *coming;
    for (unsigned waits = 0; (coming = thread_on_its_way()); waits++) {
        if (coming != known)
            first_used = used_by(known = coming);
        if (used_by(coming) - first_used > (coming->spins ? LEAST_PATIENCE : patience()) ||
            waits > MOST_WAITS) {
            coming->spins = coming->is_settled = true;
            continue;
        }
        frec_let_others_in(waits);
    }
}

// ---------------------------------------------------------------- the holder

static bool somebody_is_kept_waiting(void)
{
    int64_t now = frec_clock_ns(CLOCK_MONOTONIC);
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->state == FREC_PARKED &&
            (frec_need_is_met(each) || (each->need.timed && each->need.deadline <= now) ||
             (each->stands_at == FREC_AT_RECORD && frec_has_next_number(each))))
            return true;
    return false;
}

// False if the measuring begins anew.
static bool is_unchanged(const struct frec_runner *holder)
{
    uint64_t progress = frec_coming_order() + (holder ? holder->turn->steps : 0);
    if (watch.grants == frec_engine.grants + !holder * (UINT64_C(1) << 63) &&
        watch.progress == progress)
        return true;
    watch.grants = frec_engine.grants + !holder * (UINT64_C(1) << 63);
    watch.progress = progress;
    watch.first_used = watch.last_used = holder ? used_by(holder) : 0;
    watch.slept = watch.unmoved = 0;
    return false;
}

static void watch_idleness(int64_t waited)
{
    frec_dispatch();
    if (frec_engine.holder || !is_unchanged(NULL))
        return;
    watch.slept += waited;
    bool has_timer = false, is_any_outside = false;
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next) {
        has_timer |= each->need.timed;
        is_any_outside |= each->state == FREC_OUTSIDE;
    }
    if (!frec_engine.follows_turns && !frec_engine.follows_runs) {
        if (!has_timer)
            frec_check_deadlock(watch.slept);
    } else if (frec_engine.is_strict && !frec_plan_awaits_deadline()) {
        frec_plan_stalls(watch.slept, !is_any_outside || somebody_is_kept_waiting());
    }
}

// It is in the scheduler and sleeps, but neither for the lock nor on its bell.
static bool blocks_in_handler(struct frec_runner *holder)
{
    return FREC_LOAD(holder->is_busy, SEQ_CST) && !FREC_LOAD(holder->in_engine, SEQ_CST) &&
           frec_system_call(SYS_futex, (long)&holder->bell, FREC_FUTEX_WAKE, 1, 0) == 0 &&
           frec_kernel_state_of(holder->id, NULL) == 'S' &&
           !FREC_LOAD(holder->in_engine, SEQ_CST); // again: it may want our lock by now
}

void frec_watch(int64_t waited)
{
    struct frec_runner *holder = frec_engine.holder;
    if (!holder) {
        watch_idleness(waited);
        return;
    }
    bool others_wait = somebody_is_kept_waiting();
    bool is_held_up = holder->id && blocks_in_handler(holder);
    if (!holder->id || (FREC_LOAD(holder->is_busy, RELAXED) && !is_held_up) ||
        !(others_wait || frec_plan_keeps_holder())) {
        watch.progress = 0;
        return;
    }
    bool is_known = is_unchanged(holder);
    int64_t used = used_by(holder);
    bool has_moved = !is_known || used != watch.last_used;
    watch.last_used = used;
    watch.unmoved = has_moved ? 0 : watch.unmoved + waited;
    int state = !has_moved || holder->in_call ? frec_kernel_state_of(holder->id, NULL) : 'R';
    bool sleeps = state ? state == 'S' : watch.unmoved > BLIND_PATIENCE;
    watch.slept += sleeps && is_known ? waited : 0;
    // After the look at its state: it may sleep because it has come, and wants our lock.
    if (FREC_LOAD(holder->is_busy, SEQ_CST) && !is_held_up)
        return;

    if (frec_plan_keeps_holder()) {
        frec_plan_stalls(watch.slept + used - watch.first_used, others_wait);
    } else if (sleeps ? !(holder->joins || holder->in_record) || watch.slept > LONGEST_MOMENT
                      : used - watch.first_used > patience()) {
        holder->spins = !sleeps;
        watch.has_seen_sleep |= sleeps;
        watch.impatience += !sleeps && patience() > LEAST_PATIENCE;
        frec_take_baton_away(FREC_LEFT);
        frec_dispatch();
    }
}
