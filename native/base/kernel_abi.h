// The little that we use of Linux's own interface, which never changes. The kernel's headers are
// not needed, as with musl they are a package of their own.
#ifndef FLIGHTREC_KERNEL_ABI_H
#define FLIGHTREC_KERNEL_ABI_H

#include <stdint.h>
#include <sys/ioctl.h>

// futex(2), within one process.
enum { FREC_FUTEX_WAIT = 128, FREC_FUTEX_WAKE = 129, FREC_FUTEX_CMP_REQUEUE = 132 };

// perf_event_open(2): the types of events, and the events of each.
enum { FREC_PERF_HARDWARE, FREC_PERF_SOFTWARE };
enum {
    FREC_PERF_CYCLES,
    FREC_PERF_INSTRUCTIONS,
    FREC_PERF_CACHE_REFERENCES,
    FREC_PERF_CACHE_MISSES,
    FREC_PERF_BRANCHES,
    FREC_PERF_BRANCH_MISSES,
};
enum {
    FREC_PERF_CPU_CLOCK,
    FREC_PERF_TASK_CLOCK,
    FREC_PERF_PAGE_FAULTS,
    FREC_PERF_CONTEXT_SWITCHES,
    FREC_PERF_CPU_MIGRATIONS,
    FREC_PERF_MINOR_FAULTS,
    FREC_PERF_MAJOR_FAULTS,
};
enum { FREC_PERF_CLOSE_ON_EXEC = 8 };
#define FREC_PERF_GET_ID _IOR('$', 7, uint64_t *)

// The first version of struct perf_event_attr, which every kernel takes.
struct frec_perf_event {
    uint32_t type, size;
    uint64_t config, sample_period, sample_type, read_format;
    __extension__ uint64_t disabled : 1, inherit : 1, pinned : 1, exclusive : 1, exclude_user : 1,
        exclude_kernel : 1, exclude_hv : 1, other_flags : 57;
    uint32_t wakeup_events, breakpoint_type;
    uint64_t config1;
};
_Static_assert(sizeof(struct frec_perf_event) == 64, "the kernel knows a version by its size");

#endif
