// Brings the library into a program that does not link it, where FLIGHTREC_KERNEL then switches the
// kernel's events on. The wrappers hide what that changes, and catch the last events.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../control/signals.h"
#include "../../record/kernel_events.h"
#include "../tracer.h"

#include <unistd.h>

FREC_TRACER_FOLLOWS_PLUGINS()

static struct {
    int (*sigaction)(int, const struct sigaction *, struct sigaction *);
    sighandler_t (*signal)(int, sighandler_t);
    void (*exit)(int);
} next;
static bool has_started;

// Not later, in a signal handler. But another library's constructor may come before ours.
static void find_next(void)
{
    if (next.exit)
        return;
    *(void **)&next.sigaction = dlsym(RTLD_NEXT, "sigaction");
    *(void **)&next.signal = dlsym(RTLD_NEXT, "signal");
    *(void **)&next.exit = dlsym(RTLD_NEXT, "_exit");
}

__attribute__((constructor(103))) static void start_tracer(void)
{
    find_next();
    has_started = frec_control() != NULL;
    // After one refusal, the programs that this one starts need not each repeat it.
    char *wish = getenv("FLIGHTREC_KERNEL");
    if (has_started && wish && *wish == '1' && !frec_is_collecting())
        *wish = '0';
}

// Runtimes such as Rust's and Java's act differently if a crash seems to have a handler already.
FREC_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *earlier)
{
    find_next();
    int result = next.sigaction(number, action, earlier);
    if (result == 0 && earlier && has_started)
        frec_see_past_collecting(earlier);
    return result;
}

FREC_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    find_next();
    struct sigaction earlier = {.sa_handler = next.signal(number, handler)};
    if (has_started)
        frec_see_past_collecting(&earlier);
    return earlier.sa_handler;
}

// That is how a child of fork mostly ends. A child of vfork has another pid than the store.
FREC_EXPORT void _exit(int status)
{
    find_next();
    if (has_started && frec_is_collecting() && (uint32_t)getpid() == frec_store()->pid) {
        frec_make_due_ring_file();
        frec_collect_kernel_events();
    }
    next.exit(status);
    __builtin_unreachable();
}
