// What every file of the library asks of the compiler.
#ifndef FLIGHTREC_COMPILER_H
#define FLIGHTREC_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FREC_INLINE static inline __attribute__((always_inline))
#define FREC_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FREC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
// For functions that read memory that may be changing, and find out afterwards.
#define FREC_RACES __attribute__((no_sanitize("thread")))

#endif
