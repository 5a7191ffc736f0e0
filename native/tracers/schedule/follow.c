// Chooses the next thread as a saved schedule says, and tells when the run has left that.
// Turns say how many points each thread passes; runs say who takes each order number.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/memory.h"
#include "../../base/text.h"
#include "engine.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// How long a thread that is due may take to be the first at a pthread_once.
static const int64_t LONGEST_CONTEST = FREC_SECOND / 4;

static const struct frec_plan *plan;
static struct {
    const struct frec_turn *turns;
    const uint64_t *runs, *expected;
    const uint32_t *parents, *formats;
    const char *text;
    const struct frec_site **matched; // by format: the last site that had it
} parts;

static struct {
    uint64_t entry;       // the present one
    bool has_begun;       // that turn
    int64_t steps_left;   // of it
    uint64_t expected;    // the first that is still to come
    uint64_t fault_order; // the number after the faulting thread's last, or 0
    bool has_told_of_stall;
    bool is_over;         // the next record is beyond the schedule
} at;

// ---------------------------------------------------------------- the file

static bool find_parts(uint64_t size)
{
    uint64_t entry_size = plan->serial ? sizeof *parts.turns : sizeof *parts.runs;
    if (size < sizeof *plan || memcmp(plan->magic, FREC_PLAN_MAGIC, sizeof plan->magic) != 0 ||
        plan->entry_count > size || plan->expected_count > size ||
        size != sizeof *plan + plan->entry_count * entry_size + plan->expected_count * 8 +
                    ((uint64_t)plan->thread_count + plan->format_count) * 4 + plan->text_size)
        return false;
    parts.turns = (const void *)(plan + 1);
    parts.runs = (const void *)(plan + 1);
    parts.expected = (const void *)((const char *)(plan + 1) + plan->entry_count * entry_size);
    parts.parents = (const void *)(parts.expected + plan->expected_count);
    parts.formats = parts.parents + plan->thread_count;
    parts.text = (const void *)(parts.formats + plan->format_count);
    for (uint32_t i = 0; i < plan->format_count; i++)
        if (parts.formats[i] >= plan->text_size)
            return false;
    parts.matched = plan->format_count ? frec_map(plan->format_count * sizeof(void *)) : NULL;
    return !plan->format_count || (parts.matched && !parts.text[plan->text_size - 1]);
}

const struct frec_plan *frec_open_plan(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    plan = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (file >= 0)
        close(file);
    if (plan == MAP_FAILED || !find_parts((uint64_t)size)) {
        frec_complain("no schedule is followed, as ", path,
                      file < 0 ? " cannot be opened" : " is not one that `flightrec replay` wrote",
                      NULL);
        plan = NULL;
    }
    return plan;
}

static uint64_t run_order(uint64_t run)
{
    return run >> FREC_RUN_ORDER_SHIFT;
}

static uint64_t run_end(uint64_t run)
{
    return run_order(run) + (run & FREC_RUN_LONGEST);
}

static uint32_t run_thread(uint64_t run)
{
    return (uint16_t)(run >> FREC_RUN_THREAD_SHIFT);
}

uint32_t frec_planned_child(struct frec_runner *parent, uint32_t *unplanned)
{
    uint32_t count = plan ? plan->thread_count : 0;
    for (uint32_t number = parent->last_child + 1; number < count; number++)
        if (parts.parents[number] == parent->number)
            return parent->last_child = number;
    *unplanned = *unplanned > count ? *unplanned : count;
    return (*unplanned)++;
}

// ---------------------------------------------------------------- leaving the schedule

static const char *expected_format(uint64_t order, uint32_t *index)
{
    while (at.expected < plan->expected_count &&
           parts.expected[at.expected] >> FREC_EXPECTED_ORDER_SHIFT < order)
        at.expected++;
    if (at.expected == plan->expected_count ||
        parts.expected[at.expected] >> FREC_EXPECTED_ORDER_SHIFT != order)
        return NULL;
    *index = parts.expected[at.expected] & ((1U << FREC_EXPECTED_ORDER_SHIFT) - 1);
    return *index < plan->format_count ? parts.text + parts.formats[*index] : NULL;
}

static void add_quoted(struct frec_text *text, const char *format)
{
    enum { LONGEST = 120 };
    frec_text_byte(text, '"');
    frec_text_add(text, format, strnlen(format, LONGEST));
    frec_text_byte(text, '"');
}

static void add_thread(struct frec_text *text, uint32_t number)
{
    frec_text_string(text, number ? "thread #" : "the main thread");
    if (number)
        frec_text_number(text, number, 10, 1);
}

static const char *outcome_words(unsigned outcome)
{
    return outcome == FREC_WAIT      ? "to wait"
           : outcome == FREC_BUSY    ? "to fail in a try"
           : outcome == FREC_TIMEOUT ? "to time out"
           : outcome == FREC_ABANDON ? "to be cancelled"
           : outcome == FREC_FAIL    ? "to get an error"
                                     : "to go on";
}

// "...: expected THREAD to record FORMAT, but HAPPENED", and then `format` if there is one.
// Without an opening, it is the verdict.
static void tell(const char *opening, uint64_t order, uint32_t thread, unsigned outcome,
 const char *happened, const char *format)
{
    char room[FREC_SCHEDULE_MESSAGE];
    struct frec_text text = FREC_TEXT_IN(room);
    text.fixed = true;
    uint32_t index = 0;
    const char *expected = expected_format(order, &index);
    frec_text_string(&text, opening ? opening : "the run left the schedule at record ");
    frec_text_number(&text, order, 10, 1);
    frec_text_string(&text, ": expected ");
    add_thread(&text, thread);
    frec_text_byte(&text, ' ');
    frec_text_string(&text, expected ? "to record " : outcome_words(outcome));
    if (expected)
        add_quoted(&text, expected);
    frec_text_string(&text, ", but ");
    frec_text_string(&text, happened);
    if (format)
        add_quoted(&text, format);
    frec_text_end(&text, 0);
    if (opening)
        frec_complain(room, NULL);
    else
        frec_give_verdict(FREC_DIVERGED, room);
}

static void diverge(uint64_t order, uint32_t thread, unsigned outcome, const char *happened,
                    const char *format)
{
    tell(NULL, order, thread, outcome, happened, format);
    frec_engine.is_strict = frec_engine.follows_runs = false;
}

static const char *hindrance(uint32_t number)
{
    static const char *const waits[FREC_OBJECT_KINDS] = {
        [FREC_NOTHING] = "it is waiting for something else",
        [FREC_MUTEX] = "it is waiting for a mutex that is held",
        [FREC_READ_LOCK] = "it is waiting for a read-write lock that is held",
        [FREC_WRITE_LOCK] = "it is waiting for a read-write lock that is held",
        [FREC_CONDITION] = "it is waiting on a condition that nobody has signalled",
        [FREC_BARRIER] = "it is waiting at a barrier",
        [FREC_SEMAPHORE] = "it is waiting for a semaphore",
        [FREC_THREAD] = "it is waiting for a thread to end"};
    const struct frec_runner *runner = frec_runner_numbered(number);
    if (!runner)
        return number < frec_schedule->thread_count && frec_schedule->births[number].id
                   ? "it has ended"
                   : "it has not been created";
    if (runner->state != FREC_PARKED)
        return frec_kernel_state_of(runner->id, NULL) == 'R' ? "it runs on without getting there"
                                                             : "it stays blocked in a system call";
    if (runner->errand == FREC_FOR_END || runner->stands_at == FREC_AT_EXIT)
        return "it is ending the program";
    return runner->stands_at == FREC_AT_SLEEP ? "it is sleeping"
           : runner->need.kind                ? waits[runner->need.object]
                                              : "it does not wait for a time";
}

static uint32_t due_thread(void)
{
    return plan->serial ? parts.turns[at.entry].thread : run_thread(parts.runs[at.entry]);
}

static void give_up_on_due_thread(void)
{
    unsigned outcome = !plan->serial                                      ? frec_planned_outcome()
                       : parts.turns[at.entry].timed_out && !at.has_begun ? FREC_TIMEOUT
                                                                          : 0;
    diverge(frec_coming_order(), due_thread(), outcome, hindrance(due_thread()), NULL);
}

static void end_following(void)
{
    at.is_over = true;
    frec_engine.follows_turns = frec_engine.follows_runs = false;
}

static void tell_of_end(uint64_t order)
{
    char room[FREC_SCHEDULE_MESSAGE];
    struct frec_text text = FREC_TEXT_IN(room);
    frec_text_string(&text, "the schedule ends before record ");
    frec_text_number(&text, order, 10, 1);
    frec_text_string(&text, plan->full ? ", where it was full" : ", where the saved run did");
    frec_text_string(&text, ": from here on the threads take plain turns");
    frec_text_end(&text, 0);
    frec_give_verdict(FREC_OUTRUN, room);
    frec_engine.is_strict = false;
}

void frec_check_record(struct frec_runner *self, uint64_t order, const struct frec_site *site)
{
    uint32_t index = 0;
    const char *expected = expected_format(order, &index);
    bool is_like =
        !expected || !site || parts.matched[index] == site || !strcmp(expected, site->text);
    if (expected && is_like)
        parts.matched[index] = site;
    uint64_t run = frec_engine.follows_runs ? parts.runs[at.entry] : 0;
    unsigned outcome = run_order(run) == order ? (uint8_t)(run >> FREC_RUN_OUTCOME_SHIFT) : 0;
    if (is_like && !at.is_over && (!run || outcome == frec_tracer.outcome))
        return;
    struct frec_visit visit = frec_visit_engine();
    if (at.is_over && is_like)
        tell_of_end(order);
    else
        diverge(order, self->number, outcome, "it recorded ", site ? site->text : "");
    frec_end_visit(visit);
}

void frec_check_exit(const struct frec_runner *self)
{
    if (plan->exit_order == frec_coming_order() || at.is_over)
        return;
    struct frec_visit visit = frec_visit_engine();
    diverge(frec_coming_order(), self->number, 0, "it is ending the program", NULL);
    frec_end_visit(visit);
}

// ---------------------------------------------------------------- turns

static struct frec_runner *choose_by_turns(struct frec_runner *last, bool *timed_out)
{
    for (; at.entry < plan->entry_count; at.entry++, at.has_begun = false) {
        const struct frec_turn *turn = &parts.turns[at.entry];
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
    const struct frec_runner *due = frec_engine.follows_turns ? frec_runner_numbered(due_thread()) : NULL;
    return due && due->need.timed && parts.turns[at.entry].timed_out && !at.has_begun;
}

void frec_plan_granted(bool is_step)
{
    if (!frec_engine.follows_turns)
        return;
    if (!at.has_begun)
        at.steps_left = (int64_t)parts.turns[at.entry].steps;
    at.has_begun = true;
    at.steps_left -= is_step;
}

// ---------------------------------------------------------------- runs

unsigned frec_planned_outcome(void)
{
    uint64_t run = parts.runs[at.entry];
    return run_order(run) == frec_coming_order() ? (uint8_t)(run >> FREC_RUN_OUTCOME_SHIFT) : 0;
}

// False at the end. A number that no run has was taken by a thread that the end caught in its
// record, and so is passed over.
static bool find_run(void)
{
    uint64_t order = frec_coming_order();
    while (at.entry < plan->entry_count && run_end(parts.runs[at.entry]) <= order)
        at.entry++;
    if (at.entry == plan->entry_count)
        return false;
    if (run_order(parts.runs[at.entry]) > order)
        FREC_STORE(frec_engine.control->next_order, run_order(parts.runs[at.entry]), RELAXED);
    return true;
}

static struct frec_runner *runner_with_errand(enum frec_errand errand)
{
    struct frec_runner *found = NULL;
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->state == FREC_PARKED && each->errand == errand &&
            (!found || each->number == plan->fault_thread))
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
    while (entry < plan->entry_count && run_end(parts.runs[entry]) <= order)
        entry++;
    return entry < plan->entry_count && run_thread(parts.runs[entry]) == runner->number;
}

bool frec_turn_comes_soon(const struct frec_runner *self)
{
    enum { SOON = 8 };
    // Relaxed: it is a guess.
    uint64_t entry = FREC_LOAD(at.entry, RELAXED);
    for (int i = 0; frec_engine.follows_runs && i < SOON && entry < plan->entry_count; i++, entry++)
        if (run_thread(parts.runs[entry]) == self->number)
            return true;
    return false;
}

bool frec_is_faulting_and_done(const struct frec_runner *self)
{
    return self->number == plan->fault_thread && at.fault_order &&
           frec_coming_order() >= at.fault_order && frec_plan_has_more();
}

bool frec_plan_has_more(void)
{
    return plan->entry_count && frec_coming_order() < run_end(parts.runs[plan->entry_count - 1]);
}

// ---------------------------------------------------------------- either

void frec_follow_plan(bool strict)
{
    frec_engine.follows_turns = plan->serial;
    frec_engine.follows_runs = !plan->serial;
    frec_engine.is_strict = strict;
    frec_engine.unwinds = true; // too slow for a search
    for (uint64_t i = plan->entry_count; !plan->serial && !plan->full && !at.fault_order && i--;)
        if (run_thread(parts.runs[i]) == plan->fault_thread)
            at.fault_order = run_end(parts.runs[i]);
    if (!plan->entry_count)
        end_following();
    else if (plan->serial && parts.turns[0].thread == 0 && !parts.turns[0].timed_out)
        frec_plan_granted(false);
    if (strict && plan->first_order != frec_coming_order())
        diverge(frec_coming_order() < plan->first_order ? frec_coming_order() : plan->first_order,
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
    for (uint64_t entry = at.entry; entry < plan->entry_count; entry++) {
        uint64_t run = parts.runs[entry];
        if (run_thread(run) != self->number || run_order(run) > order)
            break;
        if (order < run_end(run)) {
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
               (at.steps_left > 0 || parts.turns[at.entry].why != FREC_LEFT);
    return frec_has_next_number(holder);
}

// A thread that is held where it may not have to be: the one that is due may be waiting for it.
static struct frec_runner *runner_to_let_go(int64_t stalled, bool at_any_price)
{
    const struct frec_runner *due = find_run() ? frec_runner_numbered(due_thread()) : NULL;
    bool is_needed = due && due->in_futex && frec_kernel_state_of(due->id, NULL) == 'S';
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next) {
        bool is_faulting =
            each->errand == FREC_FOR_END && at.fault_order && each->number == plan->fault_thread;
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
    bool is_too_long = stalled > plan->patience_ms * FREC_MILLISECOND;
    struct frec_runner *held =
        frec_engine.follows_runs ? runner_to_let_go(stalled, is_too_long) : NULL;
    if (held) {
        if (held->errand == FREC_FOR_END)
            at.fault_order = 0;
        if (frec_engine.holder)
            frec_take_baton_away(FREC_LEFT);
        frec_grant(held, false);
    } else if (is_too_long && (!frec_engine.follows_runs || find_run())) {
        if (plan->serial && at.entry + 1 == plan->entry_count && at.has_begun && at.steps_left <= 0)
            end_following();
        else if (others_wait)
            give_up_on_due_thread();
        else if (!at.has_told_of_stall)
            tell("the run is still waiting at record ", frec_coming_order(), due_thread(), 0,
                 hindrance(due_thread()), NULL);
        at.has_told_of_stall = true;
    }
}
