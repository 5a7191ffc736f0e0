// Brings the library into a program that does not link it, where FLIGHTREC_KERNEL then switches the
// kernel's events on. The wrappers hide what that changes, and catch the last events.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../control/kernel_watch.h"
#include "../hidden_handler.h"

#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

FREC_TRACER_FOLLOWS_PLUGINS()

static void before_new_handler(int number)
{
    (void)number;
}

#define CHANGES_OF_IDENTITY(EACH)                                                                  \
    EACH(setuid, (uid_t user), (user))                                                             \
    EACH(setgid, (gid_t group), (group))                                                           \
    EACH(seteuid, (uid_t user), (user))                                                            \
    EACH(setegid, (gid_t group), (group))                                                          \
    EACH(setreuid, (uid_t real, uid_t effective), (real, effective))                               \
    EACH(setregid, (gid_t real, gid_t effective), (real, effective))                               \
    EACH(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))          \
    EACH(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))          \
    EACH(setgroups, (size_t count, const gid_t *groups), (count, groups))                          \
    EACH(initgroups, (const char *user, gid_t group), (user, group))

#define DECLARE_NEXT(name, parameters, arguments) static __typeof__(name) *next_##name;
CHANGES_OF_IDENTITY(DECLARE_NEXT)
static int (*next_prctl)(int, ...);
static void (*next_exit)(int);
static bool has_started;

// Not later, in a signal handler. But another library's constructor may come before ours.
static void find_next(void)
{
    if (next_exit)
        return;
#define FIND_NEXT(name, parameters, arguments) *(void **)&next_##name = dlsym(RTLD_NEXT, #name);
    CHANGES_OF_IDENTITY(FIND_NEXT)
    *(void **)&next_prctl = dlsym(RTLD_NEXT, "prctl");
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

// A child of vfork has another pid than the store.
static bool is_own_process(void)
{
    return (uint32_t)getpid() == frec_store()->pid;
}

static bool is_watching(void)
{
    return has_started && frec_is_collecting();
}

static bool is_watching_self_into_file(void)
{
    return is_watching() && frec_control()->ring_file[0] && is_own_process();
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

// ---------------------------------------------------------------- stepping aside

static bool step_aside(void)
{
    int error = errno;
    bool has_left = is_watching() && is_own_process() && frec_kernel_part()->stop_watching();
    errno = error;
    return has_left;
}

// Some namespaces take only a process with one thread, so ours leave for a moment.
static int call_alone(long call, int first, int second)
{
    long result = syscall(call, first, second);
    if (result != 0 && (errno == EINVAL || errno == EUSERS) && step_aside()) {
        result = syscall(call, first, second);
        flightrec_record_kernel_events();
    }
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

struct capabilities {
    uint32_t sets[6];
};

static struct capabilities capabilities_of(uint32_t thread)
{
    enum { VERSION_3 = 0x20080522 };
    uint32_t header[] = {VERSION_3, thread};
    struct capabilities found = {{0}};
    syscall(SYS_capget, header, found.sets);
    return found;
}

static bool has_other_capabilities(void)
{
    if (!is_watching())
        return false;
    int error = errno;
    struct capabilities own = capabilities_of(0),
                        ours = capabilities_of(frec_store()->kernel->keeper);
    errno = error;
    return memcmp(&own, &ours, sizeof own) != 0;
}

// The C library makes these calls in every thread, and aborts unless all get the same answer. But a
// program changes only its own thread's capabilities. Our next threads inherit them.
#define WRAP(name, parameters, arguments)                                                          \
    FREC_EXPORT int name parameters                                                                \
    {                                                                                              \
        find_next();                                                                               \
        bool has_left = has_other_capabilities() && step_aside();                                  \
        int result = next_##name arguments;                                                        \
        if (has_left)                                                                              \
            flightrec_record_kernel_events();                                                      \
        return result;                                                                             \
    }
CHANGES_OF_IDENTITY(WRAP)

// ---------------------------------------------------------------- sandboxes

// An unprivileged program cannot set a seccomp filter without one of these two options.
FREC_EXPORT int prctl(int option, ...)
{
    unsigned long values[4];
    va_list rest;
    va_start(rest, option);
    for (size_t i = 0; i < 4; i++)
        values[i] = va_arg(rest, unsigned long);
    va_end(rest);
    if ((option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) && is_watching()) {
        // Relaxed: see open_watch.
        FREC_STORE(frec_kernel_part()->expects_filter, true, RELAXED);
        if (frec_ring_file_is_due() && is_own_process()) // while files may still be made
            frec_make_due_ring_file();
    }
    if (!next_prctl) // an allocator may call this as it starts, and dlsym may allocate
        return (int)syscall(SYS_prctl, option, values[0], values[1], values[2], values[3]);
    return next_prctl(option, values[0], values[1], values[2], values[3]);
}
