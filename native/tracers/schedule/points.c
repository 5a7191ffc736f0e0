// The points at which threads are switched: operations, records, and what --races adds.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../races/switching.h"
#include "engine.h"

static const struct frec_operation nowhere;

static bool holds_baton(const struct frec_runner *self)
{
    // Relaxed: a holder that has just lost it passes one point too many, as if it had been quicker.
    return FREC_LOAD(frec_engine.holder, RELAXED) == self;
}

void frec_pass(struct frec_runner *self, const struct frec_point *point)
{
    bool goes_on =
        holds_baton(self) && (frec_engine.follows_turns ? frec_plan_goes_on(self)
                                                        : !frec_policy_reconsiders(self, point));
    if (goes_on)
        self->turn->steps++;
    else
        frec_step(self, point);
}

void frec_await(struct frec_runner *self, enum frec_errand errand)
{
    if (errand != FREC_FOR_END && holds_baton(self) && frec_plan_goes_on(self))
        return;
    self->errand = errand;
    frec_step(self, &(struct frec_point){FREC_AT_RECORD, FREC_INIT, &nowhere});
    self->errand = FREC_FOR_NUMBER;
}

// The other threads went on until it crashed, and the crash may be what they did meanwhile.
static void hold_back_if_faulting(struct frec_runner *self)
{
    if (frec_is_faulting_and_done(self))
        frec_await(self, FREC_FOR_END);
}

// ---------------------------------------------------------------- operations

static bool may_take_as_planned(struct frec_runner *self, const struct frec_operation *operation)
{
    unsigned outcome = frec_planned_outcome();
    if (outcome || self->in_handler)
        return outcome != FREC_WAIT && outcome != FREC_BUSY;
    enum frec_need_kind kind = operation->detail ? FREC_NEEDS_SPIN_LOCK : FREC_NEEDS_OBJECT;
    // A release is recorded before it happens.
    if ((operation->kind == FREC_THREAD ||
         !frec_is_free(kind, operation->kind, operation->object)) &&
        (operation->detail || !frec_is_held_by(self, operation->kind, operation->object))) {
        frec_set_need(self, &(struct frec_need){.kind = kind,
                                                .object = operation->kind,
                                                .address = operation->object,
                                                .cancellable = operation->kind == FREC_SEMAPHORE &&
                                                               frec_can_be_cancelled(true)});
        frec_wait_for_need(self, &(struct frec_point){FREC_IN_WAIT, FREC_WAIT, operation});
    }
    return true;
}

static bool before_operation(const struct frec_operation *operation, enum frec_action action)
{
    struct frec_runner *self = frec_steerable_or_new();
    if (!self)
        return true;
    if (frec_engine.follows_runs) {
        frec_await(self, FREC_FOR_NUMBER);
        return action != FREC_ACQUIRE || !frec_engine.follows_runs ||
               may_take_as_planned(self, operation);
    }
    frec_pass(self, &(struct frec_point){FREC_BEFORE_OPERATION, action, operation});
    if (action != FREC_ACQUIRE || operation->kind != FREC_READ_LOCK)
        return true;
    struct frec_visit visit = frec_visit_engine();
    bool yields = frec_must_yield_to_writer(operation->object);
    frec_end_visit(visit);
    return !yields;
}

// Even a thread that is not steered must end the waits of those that are.
static void tell_waiters(const struct frec_operation *operation, enum frec_action action)
{
    if (frec_has_engine_lock)
        return;
    struct frec_visit visit = frec_visit_engine();
    struct frec_runner *target =
        action == FREC_CANCEL ? frec_runner_of((pthread_t)operation->object) : NULL;
    if (target)
        target->cancel_asked = true;
    else if (action != FREC_CANCEL)
        frec_signal_condition(operation->object, action == FREC_BROADCAST);
    frec_end_visit(visit);
}

// After an acquisition no thread can do more than it could before, so that is no point.
static void after_operation(const struct frec_operation *operation, enum frec_action action)
{
    if (action == FREC_CANCEL || (operation->kind == FREC_CONDITION && action != FREC_ACQUIRE))
        tell_waiters(operation, action);
    struct frec_runner *self = frec_steerable();
    if (self && frec_engine.follows_runs)
        hold_back_if_faulting(self);
    else if (self && action != FREC_ACQUIRE)
        frec_pass(self, &(struct frec_point){FREC_AFTER_OPERATION, action, operation});
}

const struct frec_scheduler frec_steerer = {.conceive = frec_conceive,
                                            .created = frec_created,
                                            .begin = frec_begin_thread,
                                            .wait = frec_steer_wait,
                                            .before = before_operation,
                                            .after = after_operation,
                                            .try_join = frec_try_join};

// ---------------------------------------------------------------- records

// The tracer's own records have had their point, as operations.
static void before_record(const void *caller)
{
    struct frec_runner *self = frec_steerable_or_new();
    if (self && frec_engine.follows_runs) {
        frec_await(self, FREC_FOR_NUMBER);
    } else if (self) {
        const struct frec_operation statement = {.caller = caller};
        frec_pass(self, &(struct frec_point){FREC_AT_RECORD, FREC_INIT, &statement});
    } else if ((self = frec_self) && !self->is_busy && !self->in_record &&
               frec_engine.follows_runs) {
        frec_await(self, FREC_FOR_NUMBER);
    }
    if (self && !self->is_busy)
        self->in_record = true;
}

static void after_record(uint64_t order, const struct frec_site *site)
{
    struct frec_runner *self = frec_self;
    if (self && !self->is_busy) {
        self->in_record = false;
        if (order && frec_engine.is_strict)
            frec_check_record(self, order, site);
    }
    if (order && !frec_schedule->serial)
        frec_keep_order(order, 0);
    frec_tracer.outcome = 0;
    if (frec_engine.follows_runs && (self = frec_steerable()))
        hold_back_if_faulting(self);
}

const struct frec_record_hooks frec_steerer_hooks = {.before = before_record,
                                                     .after = after_record};

// ---------------------------------------------------------------- loads, stores and the exit

FREC_EXPORT frec_switching_point flightrec_switching_point_;

void flightrec_switching_point_(enum frec_access access, const volatile void *address,
                                const void *caller, void *const *frame)
{
    if (frec_engine.live < 2 || frec_engine.follows_runs)
        return;
    struct frec_runner *self = frec_steerable();
    if (self)
        frec_pass(self, &(struct frec_point){FREC_AT_LOAD + access, FREC_INIT,
                                             &(struct frec_operation){.object = (uintptr_t)address,
                                                                      .frame = frame,
                                                                      .caller = caller}});
}

// Other threads go on while the program's destructors run, and for a moment after.
__attribute__((destructor(104))) static void before_exit(void)
{
    struct frec_runner *self = frec_steerable();
    if (self && frec_engine.follows_runs && frec_plan_has_more())
        frec_await(self, FREC_FOR_END);
    if (!self || !frec_schedule->serial)
        return;
    frec_pass(self, &(struct frec_point){FREC_AT_EXIT, FREC_INIT, &nowhere});
    frec_schedule->exit_order = frec_coming_order();
    if (frec_engine.is_strict)
        frec_check_exit(self);
}
