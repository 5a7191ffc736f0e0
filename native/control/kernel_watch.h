// What the files that switch the kernel's events on have in common.
#ifndef FLIGHTREC_KERNEL_WATCH_H
#define FLIGHTREC_KERNEL_WATCH_H

#include "../slow_path/kernel_events.h"

#pragma GCC visibility push(hidden)

enum { FREC_MOST_KEEPERS = 128 };

enum frec_watch_phase { FREC_WATCH_OFF, FREC_WATCH_OPENING, FREC_WATCH_ON, FREC_WATCH_LEAVING };

// The step at which something was refused.
enum frec_watch_step {
    FREC_STEP_SANDBOX,
    FREC_STEP_MEMORY,
    FREC_STEP_THREAD,
    FREC_STEP_DESCRIPTORS,
    FREC_STEP_OPEN,
    FREC_STEP_BUFFERS,
    FREC_STEP_LIST,
};

struct frec_refusal {
    enum frec_watch_step step;
    int error; // errno, or 0 for no refusal
};

// Each instance has one, and at most one in a process is on. While it is opening, the rest belongs
// to the newest of its threads.
struct frec_watch {
    uint32_t phase; // enum frec_watch_phase; its threads sleep on it
    uint32_t starter, collector, keeper_count, keepers[FREC_MOST_KEEPERS];
    bool is_alone; // the starter is the program's only thread
    bool is_filtered;
    struct frec_refusal refusal; // of all, or of the table's `unwatched`
    struct frec_collection *collection;
};

// kernel_watch.c
void frec_watch_if_asked(void);
void frec_set_watch_phase(struct frec_watch *watch, enum frec_watch_phase phase);

// kernel_keepers.c: the thread that opens the events. It ends the opening, with or without buffers.
void *frec_keep_descriptors(void *watch);
// Gives the calling thread a table of descriptors to itself, with only the first ones in it.
int frec_leave_descriptors(unsigned kept);
// Returns a descriptor, or -1 and errno.
int frec_open_kernel_events(uint32_t thread, unsigned processor);
void frec_unmap_buffers(struct frec_kernel_buffers *buffers);

// kernel_filter.c
bool frec_has_system_call_filter(void);
// 0 if the filter lets the process survive the calls that watching needs, or else an errno.
int frec_try_filter(void);

// kernel_refusals.c
void frec_tell_refusal(const struct frec_watch *watch, uint32_t unwatched);

#pragma GCC visibility pop

#endif
