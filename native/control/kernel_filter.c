// Finds out whether a seccomp filter would kill the process for watching.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/manners.h"
#include "../base/proc_files.h"
#include "kernel_watch.h"

#include <errno.h>
#include <sched.h>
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

#endif
