// Descriptors that the library keeps. A daemon may close them all, and get their numbers for files
// of its own. Async-signal-safe, but errno may change.
#ifndef FLIGHTREC_DESCRIPTORS_H
#define FLIGHTREC_DESCRIPTORS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

// The mark is the signal for O_ASYNC, which we never ask for; the C library keeps these two from
// programs. It belongs to the opening, so neither a reused inode nor the same file has it.
enum frec_descriptor_mark { FREC_MARK_OUTPUT = 32, FREC_MARK_FORK_PIPE = 33 };

bool frec_mark_descriptor(int descriptor, enum frec_descriptor_mark mark);
bool frec_has_mark(int descriptor, enum frec_descriptor_mark mark);
// Moves it out of the way of programs that count on the lowest numbers, and returns its number.
int frec_raise_descriptor(int descriptor);

// For a thread that works while the program may be closing descriptors: raises it, and gives it
// FREC_MARK_OUTPUT.
int frec_adopt_descriptor(int descriptor);
void frec_close_if_adopted(int descriptor);

#pragma GCC visibility pop

#endif
