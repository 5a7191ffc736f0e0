// Stands in for the C library's blocking calls. Locks and semaphores stay real, and are taken once
// they are free. Conditions and barriers exist only here, unless processes share them.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "engine.h"

#define AT_ONCE FREC_UNTIL(&(const struct timespec){0})

static uint64_t condition_events;

// ---------------------------------------------------------------- who has been signalled

static bool waits_on(const struct frec_runner *runner, enum frec_object object, uintptr_t address)
{
    return runner->need.object == object && runner->need.address == address &&
           !runner->need.released;
}

// A signal may wake any thread that was waiting. It is put down to the first, and whichever runs
// first takes it; so the order of the turns says who woke.
static void review_waiters(uintptr_t condition)
{
    uint64_t newest = 0;
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (waits_on(each, FREC_CONDITION, condition) && each->need.woken_by > newest)
            newest = each->need.woken_by;
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (waits_on(each, FREC_CONDITION, condition))
            each->need.may_take_over = !each->need.woken_by && each->need.arrival < newest;
}

void frec_signal_condition(uintptr_t condition, bool all)
{
    struct frec_need *first = NULL;
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next) {
        if (!waits_on(each, FREC_CONDITION, condition))
            continue;
        each->need.released = all;
        if (!each->need.woken_by && (!first || each->need.arrival < first->arrival))
            first = &each->need;
    }
    if (first && !all) {
        first->woken_by = ++condition_events;
        review_waiters(condition);
    }
}

static void take_over_signal(const struct frec_need *need)
{
    struct frec_need *oldest = NULL;
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (waits_on(each, FREC_CONDITION, need->address) && each->need.woken_by > need->arrival &&
            (!oldest || each->need.woken_by < oldest->woken_by))
            oldest = &each->need;
    if (oldest)
        oldest->woken_by = 0;
}

// ---------------------------------------------------------------- any wait

void frec_set_need(struct frec_runner *self, const struct frec_need *need)
{
    struct frec_visit visit = frec_visit_engine();
    self->need = *need;
    self->need.arrival = ++condition_events;
    frec_end_visit(visit);
}

// The rule is the same whoever chose the thread, so a replay need not be told.
static enum frec_wait_end end_wait(struct frec_runner *self)
{
    struct frec_need *need = &self->need;
    bool cancelled = need->cancellable && self->cancel_asked, interrupted = need->interrupted;
    need->cancellable = need->interrupted = false;
    bool met = frec_need_is_met(self);
    struct frec_need ended = *need;
    *need = (struct frec_need){0};
    if (ended.object == FREC_CONDITION) {
        if (ended.may_take_over && !ended.released)
            take_over_signal(&ended);
        review_waiters(ended.address);
    }
    return met           ? FREC_WAIT_MET
           : cancelled   ? FREC_WAIT_CANCELLED
           : interrupted ? FREC_WAIT_INTERRUPTED
           : ended.timed && self->timed_out
               ? FREC_WAIT_TIMED_OUT
               : FREC_WAIT_MET; // and gone again: all callers look, or may wake for no reason
}

enum frec_wait_end frec_wait_for_need(struct frec_runner *self, const struct frec_point *point)
{
    if (!frec_engine.follows_turns && FREC_LOAD(frec_engine.holder, RELAXED) == self)
        frec_policy_reconsiders(self, point);
    frec_step(self, point);
    struct frec_visit visit = frec_visit_engine();
    enum frec_wait_end end = end_wait(self);
    frec_end_visit(visit);
    return end;
}

bool frec_can_be_cancelled(bool at_cancellation_point)
{
    int state = PTHREAD_CANCEL_DISABLE, type = PTHREAD_CANCEL_DEFERRED;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    pthread_setcanceltype(type, NULL);
    pthread_setcancelstate(state, NULL);
    return state == PTHREAD_CANCEL_ENABLE &&
           (at_cancellation_point || type == PTHREAD_CANCEL_ASYNCHRONOUS);
}

// It returns if the thread is on its way out already.
void frec_act_on_cancellation(struct frec_runner *self)
{
    self->cancel_asked = false;
    pthread_testcancel();
}

struct wait {
    struct frec_runner *self;
    const struct frec_operation *operation;
    frec_blocker *block;
    void *object;
    const struct frec_deadline *deadline;
    clockid_t clock;
    struct frec_need need;
};

static enum frec_wait_end wait_for(const struct wait *wait)
{
    return frec_wait_for_need(wait->self,
                              &(struct frec_point){FREC_IN_WAIT, FREC_WAIT, wait->operation});
}

// Runs say how the wait ended. False if they do not, or no longer.
static bool ends_as_planned(const struct wait *wait, unsigned *outcome)
{
    if (!frec_engine.follows_runs)
        return false;
    // Its need stays set meanwhile, in case that the schedule ends.
    frec_step(wait->self, &(struct frec_point){FREC_AT_RECORD, FREC_WAIT, wait->operation});
    if (!frec_engine.follows_runs)
        return false;
    *outcome = frec_planned_outcome();
    struct frec_visit visit = frec_visit_engine();
    bool interrupted = wait->self->need.interrupted;
    end_wait(wait->self);
    frec_end_visit(visit);
    if (*outcome == FREC_ABANDON || (*outcome == FREC_FAIL && wait->need.interruptible)) {
        frec_set_need(wait->self, &(struct frec_need){.kind = FREC_NEEDS_TIME,
                                                      .cancellable = wait->need.cancellable,
                                                      .interruptible = true,
                                                      .interrupted = interrupted});
        wait_for(wait);
    }
    return true;
}

// ---------------------------------------------------------------- each kind

static int join_ended(struct frec_runner *self, pthread_t thread, void **result)
{
    self->joins = true;
    int error = FREC_REAL(pthread_join)(thread, result);
    self->joins = false;
    return error;
}

int frec_try_join(pthread_t thread, void **result)
{
    struct frec_runner *self = frec_steerable();
    if (!self)
        return FREC_REAL(pthread_tryjoin_np)(thread, result);
    struct frec_visit visit = frec_visit_engine();
    bool lives = frec_runner_of(thread);
    frec_end_visit(visit);
    int cancel_state = frec_hold_cancellation();
    int error = lives ? EBUSY : join_ended(self, thread, result);
    frec_allow_cancellation(cancel_state);
    return error;
}

static int take_object(struct wait *wait)
{
    const struct frec_operation *operation = wait->operation;
    bool is_set = false;
    unsigned outcome = 0;
    if (frec_engine.follows_runs) {
        frec_set_need(wait->self, &wait->need);
        is_set = !ends_as_planned(wait, &outcome);
    }
    if (outcome == FREC_ABANDON)
        frec_act_on_cancellation(wait->self);
    if (outcome == FREC_FAIL && wait->need.interruptible)
        return EINTR;
    for (int saved = errno; outcome != FREC_TIMEOUT; is_set = false, errno = saved) {
        if (!is_set)
            frec_set_need(wait->self, &wait->need);
        enum frec_wait_end end = wait_for(wait);
        if (end == FREC_WAIT_TIMED_OUT)
            break;
        if (end == FREC_WAIT_INTERRUPTED)
            return EINTR;
        if (end == FREC_WAIT_CANCELLED) {
            frec_act_on_cancellation(wait->self);
            continue;
        }
        int error = operation->kind == FREC_THREAD
                        ? join_ended(wait->self, (pthread_t)operation->object, wait->object)
                        : wait->block(operation, wait->object, AT_ONCE);
        if (error != ETIMEDOUT)
            return error;
    }
    frec_let_time_pass(wait->clock, wait->deadline->time);
    return ETIMEDOUT;
}

static int regain_mutex(struct frec_runner *self, const struct frec_operation *operation)
{
    pthread_mutex_t *mutex = (pthread_mutex_t *)operation->detail;
    for (;;) {
        if (frec_is_free(FREC_NEEDS_OBJECT, FREC_MUTEX, operation->detail) ||
            frec_is_held_by(self, FREC_MUTEX, operation->detail)) {
            int error = FREC_REAL(pthread_mutex_timedlock)(mutex, AT_ONCE->time);
            if (error != ETIMEDOUT)
                return error;
        }
        struct frec_operation locking = *operation;
        locking.kind = FREC_MUTEX;
        frec_set_need(self, &(struct frec_need){.kind = FREC_NEEDS_OBJECT,
                                                .object = FREC_MUTEX,
                                                .address = operation->detail});
        frec_wait_for_need(self, &(struct frec_point){FREC_IN_WAIT, FREC_WAIT, &locking});
    }
}

static int wait_on_condition(struct wait *wait)
{
    struct frec_runner *self = wait->self;
    frec_set_need(self, &wait->need);
    int error = FREC_REAL(pthread_mutex_unlock)((pthread_mutex_t *)wait->operation->detail);
    if (error) {
        frec_set_need(self, &(struct frec_need){0});
        return error;
    }
    unsigned outcome = 0;
    enum frec_wait_end end = !ends_as_planned(wait, &outcome) ? wait_for(wait)
                             : outcome == FREC_TIMEOUT        ? FREC_WAIT_TIMED_OUT
                             : outcome == FREC_ABANDON        ? FREC_WAIT_CANCELLED
                                                              : FREC_WAIT_MET;
    error = regain_mutex(self, wait->operation);
    if (end == FREC_WAIT_CANCELLED)
        frec_act_on_cancellation(self);
    if (error || !wait->deadline->time)
        return error;
    if (outcome == FREC_OUTCOME_LATE)
        frec_tracer.outcome = FREC_OUTCOME_LATE;
    if (end == FREC_WAIT_TIMED_OUT || outcome == FREC_OUTCOME_LATE)
        frec_let_time_pass(wait->clock, wait->deadline->time);
    else
        frec_woke_in_time(wait->clock, wait->deadline->time);
    return end == FREC_WAIT_TIMED_OUT ? ETIMEDOUT : 0;
}

static int pass_barrier(struct wait *wait)
{
    struct frec_runner *self = wait->self;
    uintptr_t barrier = wait->operation->object;
    struct frec_visit visit = frec_visit_engine();
    self->need = wait->need;
    unsigned arrived = 0;
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        arrived += waits_on(each, FREC_BARRIER, barrier);
    bool is_last = arrived >= frec_barrier_count(barrier);
    for (struct frec_runner *each = frec_engine.runners; is_last && each; each = each->next)
        each->need.released |= waits_on(each, FREC_BARRIER, barrier);
    frec_end_visit(visit);

    unsigned outcome = 0;
    if (ends_as_planned(wait, &outcome))
        is_last = outcome == FREC_OUTCOME_CHOSEN;
    else
        wait_for(wait);
    if (is_last)
        frec_tracer.outcome = FREC_OUTCOME_CHOSEN;
    return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

// The watcher takes the baton meanwhile.
static int really_block(const struct wait *wait)
{
    wait->self->in_call = true;
    int result = wait->block(wait->operation, wait->object, wait->deadline);
    wait->self->in_call = false;
    if (result == PTHREAD_BARRIER_SERIAL_THREAD)
        frec_tracer.outcome = FREC_OUTCOME_CHOSEN;
    if (!frec_engine.follows_runs)
        frec_pass(wait->self, &(struct frec_point){FREC_IN_WAIT, FREC_WAIT, wait->operation});
    return result;
}

// The C library says what is wrong with such a call, or else it blocks for good.
static int refusal(const struct wait *wait)
{
    const struct frec_operation *operation = wait->operation;
    if (operation->kind == FREC_THREAD)
        return pthread_equal((pthread_t)operation->object, pthread_self()) ? EDEADLK : 0;
    if (wait->need.kind == FREC_NEEDS_SPIN_LOCK ||
        !frec_is_held_by(wait->self, operation->kind, operation->object))
        return 0;
    int error = wait->block(operation, wait->object, AT_ONCE);
    return error == ETIMEDOUT ? 0 : error;
}

static bool is_detached(const struct wait *wait)
{
    pthread_attr_t attributes;
    int state = PTHREAD_CREATE_JOINABLE;
    struct frec_visit visit = frec_visit_engine();
    bool lives = frec_runner_of((pthread_t)wait->operation->object);
    frec_end_visit(visit);
    frec_tracer_enter();
    if (lives && pthread_getattr_np((pthread_t)wait->operation->object, &attributes) == 0) {
        pthread_attr_getdetachstate(&attributes, &state);
        pthread_attr_destroy(&attributes);
    }
    frec_tracer_leave();
    return state == PTHREAD_CREATE_DETACHED;
}

int frec_steer_wait(const struct frec_operation *operation, frec_blocker *block, void *object,
                    const struct frec_deadline *deadline)
{
    struct frec_runner *self = frec_able_to_wait();
    if (!self)
        return block(operation, object, deadline);
    enum frec_object kind = operation->kind;
    struct wait wait = {self,
                        operation,
                        block,
                        object,
                        deadline,
                        deadline->clock,
                        .need = {.kind = block == frec_block_on_spin_lock ? FREC_NEEDS_SPIN_LOCK
                                                                          : FREC_NEEDS_OBJECT,
                                 .object = kind,
                                 .address = operation->object,
                                 .cancellable = frec_can_be_cancelled(kind == FREC_CONDITION ||
                                                                      kind == FREC_SEMAPHORE ||
                                                                      kind == FREC_THREAD),
                                 .interruptible = kind == FREC_SEMAPHORE}};
    if (!frec_deadline_is_sound(deadline) || frec_is_between_processes(kind, operation->object) ||
        (kind == FREC_THREAD && is_detached(&wait)))
        return really_block(&wait);
    int error = refusal(&wait);
    if (error)
        return error;
    if (kind == FREC_CONDITION && !deadline->names_clock)
        wait.clock = frec_condition_clock(operation->object);
    if (deadline->time)
        frec_limit_until(&wait.need, wait.clock, deadline->time);
    return kind == FREC_CONDITION ? wait_on_condition(&wait)
           : kind == FREC_BARRIER ? pass_barrier(&wait)
                                  : take_object(&wait);
}
