// For one file of a tracer that calls frec_collect_at_crashes: wrappers that hide that handler.
#ifndef FLIGHTREC_HIDDEN_HANDLER_H
#define FLIGHTREC_HIDDEN_HANDLER_H

#include "../control/signals.h"
#include "../slow_path/kernel_events.h"
#include "../store/anchor.h"
#include "tracer.h"

// That file defines it. It is called before the program's handler is set.
static void before_new_handler(int number);

typedef sighandler_t signal_call(int, sighandler_t);
static int (*next_sigaction)(int, const struct sigaction *, struct sigaction *);
static signal_call *next_signal, *next_strict_signal;

// Not later, in a signal handler. But another library's constructor may come before ours.
__attribute__((constructor(102))) static void find_signal_calls(void)
{
    if (next_signal)
        return;
    *(void **)&next_sigaction = dlsym(RTLD_NEXT, "sigaction");
    *(void **)&next_strict_signal = dlsym(RTLD_NEXT, "__sysv_signal");
    *(void **)&next_signal = dlsym(RTLD_NEXT, "signal");
}

// A handler of the program's own mostly ends by restoring the default, and raising its signal
// again.
static void before_change(int number, sighandler_t handler)
{
    if (handler == SIG_DFL && flightrec_anchor.control)
        frec_collect_kernel_events();
    if (handler != SIG_DFL && handler != SIG_IGN)
        before_new_handler(number);
}

// Runtimes such as Rust's and Java's act differently if a crash seems to have a handler already.
FREC_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *earlier)
{
    find_signal_calls();
    if (action)
        before_change(number, action->sa_handler);
    int result = next_sigaction(number, action, earlier);
    if (result == 0 && earlier && flightrec_anchor.control)
        frec_see_past_collecting(earlier);
    return result;
}

static sighandler_t set_handler(signal_call **next, int number, sighandler_t handler)
{
    find_signal_calls();
    before_change(number, handler);
    struct sigaction earlier = {.sa_handler = (*next)(number, handler)};
    if (flightrec_anchor.control)
        frec_see_past_collecting(&earlier);
    return earlier.sa_handler;
}

FREC_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(&next_signal, number, handler);
}

#ifdef __GLIBC__
// What `signal` is in a program that was compiled as strict C.
FREC_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(&next_strict_signal, number, handler);
}
#endif

#endif
