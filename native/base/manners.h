// How the library keeps out of the way of the program's threads, signals and environment.
// Async-signal-safe, and errno is kept.
#ifndef FLIGHTREC_MANNERS_H
#define FLIGHTREC_MANNERS_H

#include "compiler.h"

#include <signal.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

// Around system calls that are cancellation points, which no call of ours is.
int frec_hold_cancellation(void);
void frec_allow_cancellation(int state);
// Around work that no signal handler may interrupt, or leave by a jump.
void frec_hold_signals(sigset_t *before);
void frec_allow_signals(const sigset_t *before);
// Around output that the program has not asked for: it must not die of a pipe that nobody reads, or
// of the limit on file sizes. After a write that may have failed, such a signal is thrown away.
struct frec_quiet_output {
    sigset_t mask, ours;
};
void frec_begin_quiet_output(struct frec_quiet_output *quiet);
void frec_end_quiet_output(const struct frec_quiet_output *quiet, bool may_have_failed);
// Null in a set-id program.
const char *frec_getenv(const char *name);
// One line on the standard error, from texts up to a null.
void frec_complain(const char *text, ...) __attribute__((sentinel));

#pragma GCC visibility pop

#endif
