// The kernel's newest events would be in no core, so a crash that nobody handles first collects
// them. A schedule in a ring file needs to know which thread it was, and an incident that came just
// before has yet to be saved. Then it goes on as it would have.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/manners.h"
#include "../include/flightrec.h"
#include "../slow_path/kernel_events.h"
#include "../store/ring_file.h"
#include "../store/threads.h"
#include "signals.h"

#include <errno.h>

#ifndef RECORDER_STANDALONE
static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGQUIT};

static void collect_and_die(int number, siginfo_t *info, void *context)
{
    int error = errno;
    frec_hold_cancellation();
    frec_make_due_ring_file();
    frec_collect_kernel_events();
    flightrec_await_incident();
    struct frec_store *store = frec_store();
    if (store->schedule && !store->fault_signal && number != SIGQUIT) {
        store->fault_thread = frec_thread_id();
        store->fault_signal = (uint32_t)number;
        store->fault_address = UINT64_MAX;
    }
    // A program that has had this handler from signal() passes it on, or back, as a plain one.
    struct sigaction now = {.sa_flags = 0};
    sigaction(number, NULL, &now);
    bool has_details = now.sa_flags & SA_SIGINFO || now.sa_handler == SIG_DFL;
    if (store->schedule && has_details && frec_fault_recurs(number, info))
        store->fault_address = (uintptr_t)info->si_addr;
    frec_die_of_signal(number, has_details ? info : NULL, has_details ? context : NULL, false);
    errno = error;
}

void frec_see_past_collecting(struct sigaction *action)
{
    const struct frec_store *store = frec_store();
    if (store && (store->kernel || store->schedule || store->incidents) &&
        action->sa_handler != SIG_DFL && action->sa_sigaction == frec_kernel_part()->crash_handler)
        *action = (struct sigaction){.sa_handler = SIG_DFL};
}

void frec_collect_at_crashes(void)
{
    if (frec_kernel_part()->crash_handler)
        return;
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART}, earlier;
    action.sa_sigaction = frec_kernel_part()->crash_handler = collect_and_die;
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSYS);
    for (size_t i = 0; i < sizeof crash_signals / sizeof *crash_signals; i++)
        if (sigaction(crash_signals[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(crash_signals[i], &action, NULL);
}

void frec_stop_collecting_at_crashes(void)
{
    if (frec_kernel_part()->crash_handler != collect_and_die)
        return;
    for (size_t i = 0; i < sizeof crash_signals / sizeof *crash_signals; i++) {
        struct sigaction action;
        if (sigaction(crash_signals[i], NULL, &action) != 0)
            continue;
        frec_see_past_collecting(&action);
        if (action.sa_handler == SIG_DFL)
            sigaction(crash_signals[i], &action, NULL);
    }
    frec_kernel_part()->crash_handler = NULL;
}
#endif
