// What a thread's stack tells about a record that was opened earlier: whether a signal handler
// has only interrupted it, or has left it for good. Without proof the answer is that it goes on.
#ifndef FLIGHTREC_STACK_EVIDENCE_H
#define FLIGHTREC_STACK_EVIDENCE_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

// The calling thread's own stack, or zeros. What was in use there can always be read.
struct frec_stack_bounds {
    uintptr_t low, high;
};

// It makes a system call for the main thread.
struct frec_stack_bounds frec_own_stack(bool is_main_thread);

struct frec_stack_question {
    struct frec_stack_bounds stack;
    uintptr_t asker; // frec_own_frame() of the record that asks
    bool may_search; // all of the stack above it, which takes a while
    bool may_ask_kernel;
};

// `frame` is the earlier record's frec_own_frame().
bool frec_frame_was_left(uintptr_t frame, const struct frec_stack_question *question);

#pragma GCC visibility pop

#endif
