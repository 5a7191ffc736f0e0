// Tells a deadlock from a wait that something outside the scheduler may still end.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/proc_files.h"
#include "../../base/text.h"
#include "engine.h"

#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

// For a signal that we cannot foresee, and for a parent that ends its children.
static const int64_t GRACE = 2 * FREC_SECOND;

bool frec_is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

static bool has_handler(int number, int without_flags)
{
    struct sigaction action;
    return !frec_is_fault(number) && sigaction(number, NULL, &action) == 0 &&
           action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
           !(action.sa_flags & without_flags);
}

static bool has_any_handler(int without_flags)
{
    for (int number = 1; number < NSIG; number++)
        if (has_handler(number, without_flags))
            return true;
    return false;
}

bool frec_a_handler_interrupts(void)
{
    return has_any_handler(SA_RESTART);
}

static bool has_timer_or_child(void)
{
    struct itimerval timer;
    siginfo_t child = {0};
    char timers[2];
    return (getitimer(ITIMER_REAL, &timer) == 0 && timerisset(&timer.it_value)) ||
           frec_read_small_file("/proc/self/timers", timers, sizeof timers) ||
           FREC_REAL(waitid)(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool help_is_likely(void)
{
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->state == FREC_OUTSIDE)
            return true;
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->need.address && each->need.object != FREC_THREAD &&
            frec_is_shared_memory(each->need.address))
            return true;
    int cancel_state = frec_hold_cancellation();
    bool is_likely = frec_has_unknown_threads() || (has_timer_or_child() && has_any_handler(0));
    frec_allow_cancellation(cancel_state);
    return is_likely;
}

static bool a_signal_would_help(void)
{
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->need.interruptible)
            return has_any_handler(0);
    return false;
}

bool frec_help_may_come(void)
{
    return help_is_likely() || a_signal_would_help();
}

// By the signal's default action, so that there is a core, or a debugger stops here.
static void end_deadlocked_process(void)
{
    char room[FREC_SCHEDULE_MESSAGE];
    struct frec_text text = FREC_TEXT_IN(room);
    frec_text_string(&text, "deadlock: before record ");
    frec_text_number(&text, frec_coming_order(), 10, 1);
    frec_text_string(&text, frec_engine.live > 1 ? ", all " : ", the only thread waits");
    if (frec_engine.live > 1) {
        frec_text_number(&text, frec_engine.live, 10, 1);
        frec_text_string(&text, " threads wait");
    }
    frec_text_string(&text, ", and nothing can end that");
    frec_text_end(&text, 0);
    frec_give_verdict(FREC_DEADLOCK, room);
    signal(SIGABRT, SIG_DFL);
    abort();
}

void frec_check_deadlock(int64_t idle)
{
    if (help_is_likely() || (idle < GRACE && (a_signal_would_help() || frec_parent_is_scheduled())))
        return;
    // A thread that has just gone may have left a robust mutex.
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (frec_need_is_met(each))
            return;
    end_deadlocked_process();
}
