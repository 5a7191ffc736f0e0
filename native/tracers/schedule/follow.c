// Chooses the next thread as a saved schedule says, and tells when the run has left that.
// Turns say how many points each thread passes; runs say who takes each order number.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "plan.h"

#include <string.h>

// How long a thread that is due may take to be the first at a pthread_once.
static const int64_t LONGEST_CONTEST = FREC_SECOND / 4;

static struct {
    uint64_t entry;       // the present one
    bool has_begun;       // that turn
    int64_t steps_left;   // of it
    uint64_t fault_order; // the number after the faulting thread's last, or 0
    bool has_told_of_stall;
    bool is_over; // the next record is beyond the schedule
} at;

// ---------------------------------------------------------------- leaving the schedule

static void diverge(uint64_t order, uint32_t thread, unsigned outcome, const char *happened,
                    const char *format)
{
    frec_tell_difference(NULL, order, thread, outcome, happened, format);
    frec_engine.is_strict = frec_engine.follows_runs = false;
}

static uint32_t due_thread(void)
{
    return frec_plan->serial ? frec_plan_parts.turns[at.entry].thread
                             : frec_run_thread(frec_plan_parts.runs[at.entry]);
}

static void give_up_on_due_thread(void)
{
    unsigned outcome = !frec_plan->serial ? frec_planned_outcome()
                       : frec_plan_parts.turns[at.entry].timed_out && !at.has_begun ? FREC_TIMEOUT
                                                                                    : 0;
    diverge(frec_coming_order(), due_thread(), outcome, frec_hindrance(due_thread()), NULL);
}

static void end_following(void)
{
    at.is_over = true;
    frec_engine.follows_turns = frec_engine.follows_runs = false;
}

void frec_check_record(struct frec_runner *self, uint64_t order, const struct frec_site *site)
{
    uint32_t index = 0;
    const char *expected = frec_expected_format(order, &index);
    bool is_like = !expected || !site || frec_plan_parts.matched[index] == site ||
                   !strcmp(expected, site->text);
    if (expected && is_like)
        frec_plan_parts.matched[index] = site;
    uint64_t run = frec_engine.follows_runs ? frec_plan_parts.runs[at.entry] : 0;
    unsigned outcome = frec_run_order(run) == order ? (uint8_t)(run >> FREC_RUN_OUTCOME_SHIFT) : 0;
    if (is_like && !at.is_over && (!run || outcome == frec_tracer.outcome))
        return;
    struct frec_visit visit = frec_visit_engine();
    if (at.is_over && is_like)
        frec_tell_of_end(order);
    else
        diverge(order, self->number, outcome, "it recorded ", site ? site->text : "");
    frec_end_visit(visit);
}

void frec_check_exit(const struct frec_runner *self)
{
    if (frec_plan->exit_order == frec_coming_order() || at.is_over)
        return;
    struct frec_visit visit = frec_visit_engine();
    diverge(frec_coming_order(), self->number, 0, "it is ending the program", NULL);
    frec_end_visit(visit);
}

// ---------------------------------------------------------------- turns

static struct frec_runner *choose_by_turns(struct frec_runner *last, bool *timed_out)
{
    for (; at.entry < frec_plan->entry_count; at.entry++, at.has_begun = false) {
        const struct frec_turn *turn = &frec_plan_parts.turns[at.entry];
        if (at.has_begun && at.steps_left <= 0)
            continue;
        struct frec_runner *runner = frec_runner_numbered(turn->thread);
        bool is_parked = runner && runner->state == FREC_PARKED;
        // It only came back from a system call, and this time that has not blocked.
        if (!turn->steps && (!runner || (is_parked && runner->stands_at != FREC_AT_RETURN)))
            continue;
        if (frec_engine.is_strict && !at.has_begun && is_parked &&
            turn->order != frec_coming_order()) {
            bool is_ahead = frec_coming_order() > turn->order;
            diverge(is_ahead ? turn->order : frec_coming_order(),
                    is_ahead || !last ? turn->thread : last->number, 0,
                    is_ahead ? "another thread took that number" : "it did something else", NULL);
        }
        bool times_out = is_parked && turn->timed_out && !at.has_begun && runner->need.timed;
        if (is_parked && (frec_need_is_met(runner) || times_out)) {
            *timed_out = !frec_need_is_met(runner);
            return *timed_out && frec_clock_ns(CLOCK_MONOTONIC) < runner->need.deadline ? NULL
                                                                                        : runner;
        }
        if (frec_engine.is_strict && (runner || frec_has_unknown_threads()) && frec_help_may_come())
            return NULL;
        if (frec_engine.is_strict)
            give_up_on_due_thread();
    }
    end_following();
    return NULL;
}

bool frec_plan_awaits_deadline(void)
{
    const struct frec_runner *due =
        frec_engine.follows_turns ? frec_runner_numbered(due_thread()) : NULL;
    return due && due->need.timed && frec_plan_parts.turns[at.entry].timed_out && !at.has_begun;
}

void frec_plan_granted(bool is_step)
{
    if (!frec_engine.follows_turns)
        return;
    if (!at.has_begun)
        at.steps_left = (int64_t)frec_plan_parts.turns[at.entry].steps;
    at.has_begun = true;
    at.steps_left -= is_step;
}

// ---------------------------------------------------------------- runs

unsigned frec_planned_outcome(void)
{
    uint64_t run = frec_plan_parts.runs[at.entry];
    return frec_run_order(run) == frec_coming_order() ? (uint8_t)(run >> FREC_RUN_OUTCOME_SHIFT)
                                                      : 0;
}

// False at the end. A number that no run has was taken by a thread that the end caught in its
// record, and so is passed over.
static bool find_run(void)
{
    uint64_t order = frec_coming_order();
    while (at.entry < frec_plan->entry_count &&
           frec_run_end(frec_plan_parts.runs[at.entry]) <= order)
        at.entry++;
    if (at.entry == frec_plan->entry_count)
        return false;
    if (frec_run_order(frec_plan_parts.runs[at.entry]) > order)
        FREC_STORE(frec_engine.control->next_order, frec_run_order(frec_plan_parts.runs[at.entry]),
                   RELAXED);
    return true;
}

static struct frec_runner *runner_with_errand(enum frec_errand errand)
{
    struct frec_runner *found = NULL;
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->state == FREC_PARKED && each->errand == errand &&
            (!found || each->number == frec_plan->fault_thread))
            found = each;
    return found;
}

static struct frec_runner *choose_by_runs(void)
{
    if (!find_run()) {
        // What was held back comes first, and keeps the baton until it has crashed.
        struct frec_runner *held = runner_with_errand(FREC_FOR_END);
        if (held)
            held->priority = INT64_MAX;
        end_following();
        return NULL;
    }
    struct frec_runner *runner = frec_runner_numbered(due_thread());
    bool is_parked = runner && runner->state == FREC_PARKED;
    if (is_parked && runner->errand != FREC_FOR_END &&
        (runner->stands_at != FREC_IN_WAIT || frec_need_is_met(runner)))
        return runner;
    if ((runner && !is_parked) || runner_with_errand(FREC_FOR_TURN) ||
        ((runner || frec_has_unknown_threads()) && frec_help_may_come()))
        return NULL;
    give_up_on_due_thread();
    return NULL;
}

bool frec_has_next_number(const struct frec_runner *runner)
{
    if (!frec_engine.follows_runs)
        return false;
    uint64_t entry = at.entry, order = frec_coming_order();
    while (entry < frec_plan->entry_count && frec_run_end(frec_plan_parts.runs[entry]) <= order)
        entry++;
    return entry < frec_plan->entry_count &&
           frec_run_thread(frec_plan_parts.runs[entry]) == runner->number;
}

bool frec_turn_comes_soon(const struct frec_runner *self)
{
    enum { SOON = 8 };
    // Relaxed: it is a guess.
    uint64_t entry = FREC_LOAD(at.entry, RELAXED);
    for (int i = 0; frec_engine.follows_runs && i < SOON && entry < frec_plan->entry_count;
         i++, entry++)
        if (frec_run_thread(frec_plan_parts.runs[entry]) == self->number)
            return true;
    return false;
}

bool frec_is_faulting_and_done(const struct frec_runner *self)
{
    return self->number == frec_plan->fault_thread && at.fault_order &&
           frec_coming_order() >= at.fault_order && frec_plan_has_more();
}

bool frec_plan_has_more(void)
{
    return frec_plan->entry_count &&
           frec_coming_order() < frec_run_end(frec_plan_parts.runs[frec_plan->entry_count - 1]);
}

// ---------------------------------------------------------------- either

void frec_follow_plan(bool strict)
{
    frec_engine.follows_turns = frec_plan->serial;
    frec_engine.follows_runs = !frec_plan->serial;
    frec_engine.is_strict = strict;
    frec_engine.unwinds = true; // too slow for a search
    for (uint64_t i = frec_plan->entry_count;
         !frec_plan->serial && !frec_plan->full && !at.fault_order && i--;)
        if (frec_run_thread(frec_plan_parts.runs[i]) == frec_plan->fault_thread)
            at.fault_order = frec_run_end(frec_plan_parts.runs[i]);
    if (!frec_plan->entry_count)
        end_following();
    else if (frec_plan->serial && frec_plan_parts.turns[0].thread == 0 &&
             !frec_plan_parts.turns[0].timed_out)
        frec_plan_granted(false);
    if (strict && frec_plan->first_order != frec_coming_order())
        diverge(frec_coming_order() < frec_plan->first_order ? frec_coming_order()
                                                             : frec_plan->first_order,
                0, 0, "the libraries took another number of records as they started", NULL);
}

bool frec_plan_goes_on(struct frec_runner *self)
{
    if (frec_engine.follows_turns) {
        if (!at.has_begun || at.steps_left <= 0)
            return false;
        at.steps_left--;
        return true;
    }
    // A thread that takes the baton waits for one of the holder's runs to end, so it is not there.
    uint64_t order = frec_coming_order();
    for (uint64_t entry = at.entry; entry < frec_plan->entry_count; entry++) {
        uint64_t run = frec_plan_parts.runs[entry];
        if (frec_run_thread(run) != self->number || frec_run_order(run) > order)
            break;
        if (order < frec_run_end(run)) {
            FREC_STORE(at.entry, entry, RELAXED);
            return true;
        }
    }
    return false;
}

struct frec_runner *frec_plan_choice(struct frec_runner *last, bool *timed_out)
{
    return frec_engine.follows_turns ? choose_by_turns(last, timed_out) : choose_by_runs();
}

bool frec_plan_keeps_holder(void)
{
    const struct frec_runner *holder = frec_engine.holder;
    if (frec_engine.follows_turns)
        return frec_engine.is_strict && at.has_begun &&
               (at.steps_left > 0 || frec_plan_parts.turns[at.entry].why != FREC_LEFT);
    return frec_has_next_number(holder);
}

// A thread that is held where it may not have to be: the one that is due may be waiting for it.
static struct frec_runner *runner_to_let_go(int64_t stalled, bool at_any_price)
{
    const struct frec_runner *due = find_run() ? frec_runner_numbered(due_thread()) : NULL;
    bool is_needed = due && due->in_futex && frec_kernel_state_of(due->id, NULL) == 'S';
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next) {
        bool is_faulting = each->errand == FREC_FOR_END && at.fault_order &&
                           each->number == frec_plan->fault_thread;
        if (each->state != FREC_PARKED || (each->errand != FREC_FOR_TURN && !is_faulting))
            continue;
        // Relaxed: the thread looks again.
        if (at_any_price || (is_needed && (is_faulting || each->contest)) ||
            (each->contest && (stalled > LONGEST_CONTEST || FREC_LOAD(*each->contest, RELAXED))))
            return each;
    }
    return NULL;
}

void frec_plan_stalls(int64_t stalled, bool others_wait)
{
    bool is_too_long = stalled > frec_plan->patience_ms * FREC_MILLISECOND;
    struct frec_runner *held =
        frec_engine.follows_runs ? runner_to_let_go(stalled, is_too_long) : NULL;
    if (held) {
        if (held->errand == FREC_FOR_END)
            at.fault_order = 0;
        if (frec_engine.holder)
            frec_take_baton_away(FREC_LEFT);
        frec_grant(held, false);
    } else if (is_too_long && (!frec_engine.follows_runs || find_run())) {
        if (frec_plan->serial && at.entry + 1 == frec_plan->entry_count && at.has_begun &&
            at.steps_left <= 0)
            end_following();
        else if (others_wait)
            give_up_on_due_thread();
        else if (!at.has_told_of_stall)
            frec_tell_difference("the run is still waiting at record ", frec_coming_order(),
                                 due_thread(), 0, frec_hindrance(due_thread()), NULL);
        at.has_told_of_stall = true;
    }
}
