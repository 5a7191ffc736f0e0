// Says why the kernel's events were refused, and what would allow them.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/manners.h"
#include "../base/proc_files.h"
#include "../base/text.h"
#include "../slow_path/asides.h"
#include "kernel_watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifndef RECORDER_STANDALONE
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
