// The kernel's buffers, one for each processor, read as one sequence of events.
// One reader at a time. It makes no system call.
#ifndef FLIGHTREC_KERNEL_BUFFERS_H
#define FLIGHTREC_KERNEL_BUFFERS_H

#include "../base/compiler.h"
#include "../base/kernel_abi.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

enum {
    FREC_MOST_BUFFERS = 1024,
    FREC_SAMPLE_FIELDS = FREC_PERF_SAMPLE_IP | FREC_PERF_SAMPLE_TID | FREC_PERF_SAMPLE_TIME |
                         FREC_PERF_SAMPLE_ADDR | FREC_PERF_SAMPLE_ID,
};

enum frec_event_kind {
    FREC_EVENT_NONE,
    FREC_EVENT_RUNS,
    FREC_EVENT_BLOCKS,
    FREC_EVENT_IS_PREEMPTED,
    FREC_EVENT_FAULTS, // values: the address and the instruction
    FREC_EVENT_STARTS, // the thread that created it
    FREC_EVENT_ENDS,
    FREC_EVENT_IS_NAMED, // the name
    FREC_EVENT_GAP,      // the time until which events may have been lost
};

struct frec_event {
    uint32_t kind, thread;
    uint64_t values[2];
    uint64_t ns;           // CLOCK_MONOTONIC, as the kernel itself has it
    uint64_t ticks, order; // for the reader of the buffers to fill in
};

struct frec_kernel_buffer {
    uint64_t tail, released, head; // in bytes
    uint64_t full_at, freed_ns;    // where it was full, or 0, and when it had room again
    struct frec_event next, last;
    uint64_t next_source, last_source, next_size;
};

struct frec_kernel_buffers {
    uint32_t count, pid;
    size_t page_size, ring_size;
    int64_t clock_shift_ns; // of this process's time namespace
    uint64_t lost;          // as the kernel has told; the caller takes the count away
    void *mappings[FREC_MOST_BUFFERS];
    struct frec_kernel_buffer each[FREC_MOST_BUFFERS];
    uint16_t waiting[FREC_MOST_BUFFERS];
};

// The present, as the events' `ns`.
uint64_t frec_event_time(const struct frec_kernel_buffers *buffers);
// The next events up to that time, which must have passed, oldest first. Returns how many.
size_t frec_read_events(struct frec_kernel_buffers *buffers, uint64_t until_ns,
                        struct frec_event *events, size_t room);

#pragma GCC visibility pop

#endif
