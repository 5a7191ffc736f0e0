// How the library keeps out of the way of the program's threads, signals and environment.
// Async-signal-safe, and errno is kept.
#ifndef FLIGHTREC_MANNERS_H
#define FLIGHTREC_MANNERS_H

#include "compiler.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

// Around system calls that are cancellation points, which no call of ours is.
int frec_hold_cancellation(void);
void frec_allow_cancellation(int state);
// Around work that no signal handler may interrupt, or leave by a jump.
void frec_hold_signals(sigset_t *before);
void frec_allow_signals(const sigset_t *before);
// Lets others run before the next attempt, also those of a lower real-time priority.
void frec_give_way(unsigned attempt);
// Null in a set-id program.
const char *frec_getenv(const char *name);
// One line on the standard error, from texts up to a null.
void frec_complain(const char *text, ...) __attribute__((sentinel));

#pragma GCC visibility pop

#endif
