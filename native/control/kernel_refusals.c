// Finds out whether a sandbox would kill the process for watching, and says why it was refused.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/manners.h"
#include "../base/proc_files.h"
#include "../base/text.h"
#include "../slow_path/asides.h"
#include "kernel_watch.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
bool frec_has_system_call_filter(void)
{
    int64_t mode = frec_thread_status("Seccomp:");
    return (mode < 0 ? prctl(PR_GET_SECCOMP) : mode) != 0;
}

static int pass_over_thread(uint32_t thread, void *unused)
{
    (void)unused;
    syscall(SYS_tgkill, getpid(), thread, 0);
    return 0;
}

// Only surviving counts: a call that merely fails will do so again, and is reported then.
static void make_watching_calls(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, "flightrec-try");
    syscall(SYS_madvise, NULL, 0, FREC_WIPE_ON_FORK);
    frec_leave_descriptors(0);
    syscall(SYS_ioctl, frec_open_kernel_events(0, 0), FREC_PERF_SET_OUTPUT, -1L);
    frec_visit_threads(pass_over_thread, NULL);
}

// Nothing tells what a filter does with a call, so a copy of the process tries. The copy sends no
// SIGCHLD, and neither the program's wait, its fork handlers nor a debugger hear of it.
int frec_try_filter(void)
{
    sigset_t all, before;
    sigfillset(&all);
#ifdef __s390__
    long arguments[] = {0, CLONE_UNTRACED};
#else
    long arguments[] = {CLONE_UNTRACED, 0};
#endif
    frec_hold_signals(&before);
    long child = syscall(SYS_clone, arguments[0], arguments[1], 0L, 0L, 0L);
    if (!child) {
        pthread_sigmask(SIG_BLOCK, &all, NULL); // a handler for SIGSYS might well abort
        make_watching_calls();
        syscall(SYS_exit_group, 0);
    }
    int status = 0;
    int error = child < 0 || waitpid((pid_t)child, &status, (int)__WCLONE) < 0 ? errno : 0;
    frec_allow_signals(&before);
    return error ? error : status ? EPERM : 0;
}

#define FILTER_ADVICE                                                                              \
    "allow it, with Docker's --cap-add PERFMON or systemd's SystemCallFilter=perf_event_open"

static const char *why_not_opened(const struct frec_watch *watch)
{
    char paranoia[16];
    frec_read_small_file("/proc/sys/kernel/perf_event_paranoid", paranoia, sizeof paranoia);
    switch (watch->refusal.error) {
    case EACCES:
    case EPERM:
        if (strtol(paranoia, NULL, 10) > 2)
            return "the kernel keeps them from ordinary users: `sysctl "
                   "kernel.perf_event_paranoid=2` would allow them";
        return watch->is_filtered ? "a seccomp filter forbids perf_event_open: " FILTER_ADVICE
                                  : "a security module forbids perf_event_open: allow it there";
    case ENOSYS:
    case ENOENT:
    case EINVAL:
    case E2BIG:
        return watch->is_filtered ? "a seccomp filter hides perf_event_open: " FILTER_ADVICE
                                  : "this needs Linux 4.17 or later, with CONFIG_PERF_EVENTS";
    case EMFILE:
        return "the limit on open files is too low: raise `ulimit -n`";
    default:
        return NULL;
    }
}

static const char *why_refused(const struct frec_watch *watch)
{
    int error = watch->refusal.error;
    switch (watch->refusal.step) {
    case FREC_STEP_SANDBOX:
        return error == EPERM
                   ? "a seccomp filter may kill the program at perf_event_open: " FILTER_ADVICE
                   : "no process could be made to try the seccomp filter: allow clone and wait4";
    case FREC_STEP_MEMORY:
        return error == ENOSYS ? "this needs Linux 4.17 or later" : "there is no memory for them";
    case FREC_STEP_THREAD:
        return error == EINVAL
                   ? "a process that has made a pid namespace can start no thread to collect them"
                   : "no thread could be started to collect them: raise `ulimit -u`";
    case FREC_STEP_DESCRIPTORS:
        return "a thread cannot have descriptors of its own: allow close_range or unshare";
    case FREC_STEP_OPEN:
        return why_not_opened(watch);
    case FREC_STEP_BUFFERS:
        return error == EPERM ? "no more memory may be locked: raise `ulimit -l`" : NULL;
    default:
        return error == ENOENT ? "they cannot be listed: mount /proc" : NULL;
    }
}

void frec_tell_refusal(const struct frec_watch *watch, uint32_t unwatched)
{
    char room[128];
    struct frec_text what = FREC_TEXT_IN(room);
    frec_text_string(&what, "the kernel's events are not recorded");
    if (unwatched) {
        frec_text_string(&what, " for ");
        frec_text_number(&what, unwatched, 10, 1);
        frec_text_string(&what, " of the threads");
    } else if (watch->collection && watch->collection->buffers.count) {
        frec_text_string(&what, " for other threads that already run");
    }
    frec_text_end(&what, 0);
    const char *why = why_refused(watch);
    why = why ? why : strerror(watch->refusal.error);
    frec_complain(room, ", as ", why, NULL);
    FREC_ASIDE(recorder_warning, "T%s, as %s", room + 1, why);
}
#endif
