// Atomic operations of 128 bits. They are apart because only a program that has them links
// libatomic.
#include "switching.h"

#ifdef __SIZEOF_INT128__
#ifdef __clang__
#pragma clang diagnostic ignored "-Watomic-alignment"
#endif
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
FREC_ATOMICS(128, __uint128_t)
#endif
