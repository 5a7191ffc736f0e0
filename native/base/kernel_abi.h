// The little that we use of Linux's own interface, which never changes. The kernel's headers are
// not needed, as with musl they are a package of their own.
#ifndef FLIGHTREC_KERNEL_ABI_H
#define FLIGHTREC_KERNEL_ABI_H

#include <stdint.h>
#include <sys/ioctl.h>

// futex(2), within one process.
enum { FREC_FUTEX_WAIT = 128, FREC_FUTEX_WAKE = 129, FREC_FUTEX_CMP_REQUEUE = 132 };
// The commands without their flags, and the bits of a robust futex.
enum {
    FREC_FUTEX_SHARED_WAIT,
    FREC_FUTEX_SHARED_WAKE,
    FREC_FUTEX_WAIT_BITSET = 9,
    FREC_FUTEX_WAKE_BITSET,
    FREC_FUTEX_CMD_MASK = 127,
    FREC_FUTEX_CLOCK_REALTIME = 256,
};
enum { FREC_FUTEX_TID_MASK = 0x3FFFFFFF, FREC_FUTEX_OWNER_DIED = 0x40000000 };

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
#define FREC_PERF_SET_OUTPUT _IO('$', 5)
#define FREC_PERF_GET_ID _IOR('$', 7, uint64_t *)

// struct perf_event_attr as Linux 4.1 has it. Older kernels take it if the later fields are 0.
struct frec_perf_event {
    uint32_t type, size;
    uint64_t config, sample_period, sample_type, read_format;
    __extension__ uint64_t disabled : 1, inherit : 1, pinned : 1, exclusive : 1, exclude_user : 1,
        exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1, mmap : 1, comm : 1, freq : 1,
        inherit_stat : 1, enable_on_exec : 1, task : 1, watermark : 1, precise_ip : 2,
        mmap_data : 1, sample_id_all : 1, flags_19_to_24 : 6, use_clockid : 1, context_switch : 1,
        flags_27_to_34 : 8, inherit_thread : 1, other_flags : 28;
    uint32_t wakeup_events, breakpoint_type;
    uint64_t config1, unused[3];
    uint32_t sample_stack_user;
    int32_t clockid;
};
_Static_assert(sizeof(struct frec_perf_event) == 96, "the kernel knows a version by its size");

// What a sample holds, in this order.
enum {
    FREC_PERF_SAMPLE_IP = 1,
    FREC_PERF_SAMPLE_TID = 2,
    FREC_PERF_SAMPLE_TIME = 4,
    FREC_PERF_SAMPLE_ADDR = 8,
    FREC_PERF_SAMPLE_ID = 64,
};

// The first page of an event's mapping. The entries follow it, as a ring.
struct frec_perf_page {
    char description[1024];
    _Alignas(8) uint64_t head;
    uint64_t tail;
};

struct frec_perf_header {
    uint32_t type;
    uint16_t misc, size;
};
enum {
    FREC_PERF_LOST = 2,
    FREC_PERF_COMM,
    FREC_PERF_EXIT,
    FREC_PERF_FORK = 7,
    FREC_PERF_SAMPLE = 9,
    FREC_PERF_SWITCH = 14,
};
enum { FREC_PERF_SWITCH_OUT = 1 << 13, FREC_PERF_SWITCH_PREEMPTED = 1 << 14 };

// madvise(2) and close_range(2), which older C libraries lack.
enum { FREC_WIPE_ON_FORK = 18, FREC_SYS_CLOSE_RANGE = 436, FREC_CLOSE_RANGE_UNSHARE = 2 };

#endif
