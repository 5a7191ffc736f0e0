// Whether a text is part of a program's code. Async-signal-safe, and without system calls.
#ifndef FLIGHTREC_LOG_CONSTANTS_H
#define FLIGHTREC_LOG_CONSTANTS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

// In the executable's read-only memory. Not in a library's: another may be loaded in its place.
bool frec_is_constant(const char *text);
// There, or in a library's. Libraries are known only from glibc 2.35 on.
bool frec_is_literal(const char *text);

#pragma GCC visibility pop

#endif
