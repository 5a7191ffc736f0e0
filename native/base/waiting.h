// The ways in which the library waits. Async-signal-safe, no cancellation points, and errno is
// kept.
#ifndef FLIGHTREC_WAITING_H
#define FLIGHTREC_WAITING_H

#include "compiler.h"

#pragma GCC visibility push(hidden)

#define FREC_MICROSECOND INT64_C(1000)
#define FREC_MILLISECOND INT64_C(1000000)
#define FREC_SECOND INT64_C(1000000000)

// A signal may end it early.
void frec_sleep(int64_t ns);
// Lets others run before the next attempt, also those of a lower real-time priority.
void frec_give_way(unsigned attempt);

// Sleeps while the word has that value, and at most `ns` unless that is 0. It may end early. A
// futex is the one way to sleep that every sandbox allows.
void frec_sleep_on(uint32_t *word, uint32_t value, int64_t ns);
void frec_wake_sleepers(uint32_t *word);

#pragma GCC visibility pop

#endif
