// Says how a run differs from the schedule that it follows.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/text.h"
#include "plan.h"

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

void frec_tell_difference(const char *opening, uint64_t order, uint32_t thread, unsigned outcome,
                          const char *happened, const char *format)
{
    char room[FREC_SCHEDULE_MESSAGE];
    struct frec_text text = FREC_TEXT_IN(room);
    text.fixed = true;
    uint32_t index = 0;
    const char *expected = frec_expected_format(order, &index);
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

const char *frec_hindrance(uint32_t number)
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

void frec_tell_of_end(uint64_t order)
{
    char room[FREC_SCHEDULE_MESSAGE];
    struct frec_text text = FREC_TEXT_IN(room);
    frec_text_string(&text, "the schedule ends before record ");
    frec_text_number(&text, order, 10, 1);
    frec_text_string(&text, frec_plan->full ? ", where it was full" : ", where the saved run did");
    frec_text_string(&text, ": from here on the threads take plain turns");
    frec_text_end(&text, 0);
    frec_give_verdict(FREC_OUTRUN, room);
    frec_engine.is_strict = false;
}
