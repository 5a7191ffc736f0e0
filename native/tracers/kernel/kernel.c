// Brings the library into a program that does not link it, where FLIGHTREC_KERNEL then switches the
// kernel's events on. The wrappers hide what that changes, and catch the last events.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../control/kernel_watch.h"
#include "../hidden_handler.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

FREC_TRACER_FOLLOWS_PLUGINS()

static void (*next_exit)(int);
static bool has_started;

// Not later, in a signal handler. But another library's constructor may come before ours.
static void find_next(void)
{
    if (!next_exit)
        *(void **)&next_exit = dlsym(RTLD_NEXT, "_exit");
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

// Some namespaces take only a process with one thread, so ours leave for a moment.
static int call_alone(long call, int first, int second)
{
    long result = syscall(call, first, second);
    if (result == 0 || (errno != EINVAL && errno != EUSERS) || !has_started)
        return (int)result;
    int error = errno;
    if (frec_is_collecting() && (uint32_t)getpid() == frec_store()->pid && frec_stop_watching()) {
        result = syscall(call, first, second);
        error = errno;
        flightrec_record_kernel_events();
    }
    errno = error;
    return (int)result;
}

FREC_EXPORT int unshare(int flags)
{
    return call_alone(SYS_unshare, flags, 0);
}

FREC_EXPORT int setns(int descriptor, int kind)
{
    return call_alone(SYS_setns, descriptor, kind);
}

// A child of vfork has another pid than the store.
static bool is_watching_self_into_file(void)
{
    return has_started && frec_is_collecting() && frec_control()->ring_file[0] &&
           (uint32_t)getpid() == frec_store()->pid;
}

// That is how a child of fork mostly ends.
FREC_EXPORT void _exit(int status)
{
    find_next();
    if (is_watching_self_into_file()) {
        frec_make_due_ring_file();
        frec_collect_kernel_events();
    }
    next_exit(status);
    __builtin_unreachable();
}
