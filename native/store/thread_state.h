// What the library remembers for each thread and readers never see. It stands in for thread-local
// variables, which a plugin cannot use safely: thread_place.h says why.
#ifndef FLIGHTREC_THREAD_STATE_H
#define FLIGHTREC_THREAD_STATE_H

#include "layout.h"
#include "open_record.h"
#include "stack_evidence.h"

#pragma GCC visibility push(hidden)

// Turning ticks into times is slow, so each thread keeps a straight line that is good for a moment.
struct frec_export_line {
    uint64_t ticks, span; // a span of 0: there is no line
    uint64_t ns, rate;
    int64_t poll_due_ns;
    bool drawing;
};

struct frec_thread_state {
    _Alignas(64) uint32_t id; // of the thread that all this is about
    bool collects_extras;
    // Records of signal handlers, and how often they have found the same one open beneath them.
    struct frec_open_record nested[FREC_NESTED_RECORDS];
    uintptr_t untracked_frame; // of the newest that found no level free
    struct frec_stack_bounds stack;
    uintptr_t doubted;
    uint32_t doubts;
    struct frec_export_line export_line;
    int64_t guard_due_ms;
    const struct frec_line_in_hook *line_in_hook;
    // The call of an earlier signal handler that is under way.
    struct {
        const void *context, *frame;
    } passing;
};

// Null when there is no memory.
struct frec_thread_state *frec_state_of(const struct frec_thread *thread);
// The calling thread's; never null.
struct frec_thread_state *frec_thread_state(void);

#pragma GCC visibility pop

#endif
