// How instrumented code reaches the scheduler, which is another library and may be absent.
#ifndef FLIGHTREC_SWITCHING_H
#define FLIGHTREC_SWITCHING_H

#include "../../base/compiler.h"

enum frec_access { FREC_ACCESS_LOAD, FREC_ACCESS_STORE, FREC_ACCESS_ATOMIC };

typedef void frec_switching_point(enum frec_access access, const volatile void *address,
                                  const void *caller, void *const *frame);

extern __attribute__((visibility("hidden"))) frec_switching_point *frec_switch;

// In the body of a function that the compiler calls.
#define FREC_SWITCH(access, address)                                                               \
    do {                                                                                           \
        if (frec_switch)                                                                           \
            frec_switch(access, address, __builtin_return_address(0), __builtin_frame_address(0)); \
        __asm__ volatile(""); /* no tail call: the frame must still be there */                    \
    } while (0)

// Threads run one at a time, so only sequentially consistent results can be seen anyway.
#define FREC_ATOMIC_UPDATE(bits, type, name, builtin)                                              \
    type __tsan_atomic##bits##_##name(volatile type *place, type value, int order)                 \
    {                                                                                              \
        (void)order;                                                                               \
        FREC_SWITCH(FREC_ACCESS_ATOMIC, place);                                                    \
        return builtin(place, value, __ATOMIC_SEQ_CST);                                            \
    }

#define FREC_ATOMIC_SWAP_IF(bits, type, result_type, name, expected_type, expected, result)        \
    result_type __tsan_atomic##bits##_compare_exchange_##name(                                     \
        volatile type *place, expected_type old, type value, int order, int failure_order)         \
    {                                                                                              \
        FREC_SWITCH(FREC_ACCESS_ATOMIC, place);                                                    \
        bool swapped = __atomic_compare_exchange_n(place, expected, value, false,                  \
                                                   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);            \
        (void)order, (void)failure_order, (void)swapped;                                           \
        return result;                                                                             \
    }

#define FREC_ATOMICS(bits, type)                                                                   \
    type __tsan_atomic##bits##_load(const volatile type *place, int order)                         \
    {                                                                                              \
        (void)order;                                                                               \
        FREC_SWITCH(FREC_ACCESS_ATOMIC, place);                                                    \
        return __atomic_load_n(place, __ATOMIC_SEQ_CST);                                           \
    }                                                                                              \
    void __tsan_atomic##bits##_store(volatile type *place, type value, int order)                  \
    {                                                                                              \
        (void)order;                                                                               \
        FREC_SWITCH(FREC_ACCESS_ATOMIC, place);                                                    \
        __atomic_store_n(place, value, __ATOMIC_SEQ_CST);                                          \
    }                                                                                              \
    FREC_ATOMIC_UPDATE(bits, type, exchange, __atomic_exchange_n)                                  \
    FREC_ATOMIC_UPDATE(bits, type, fetch_add, __atomic_fetch_add)                                  \
    FREC_ATOMIC_UPDATE(bits, type, fetch_sub, __atomic_fetch_sub)                                  \
    FREC_ATOMIC_UPDATE(bits, type, fetch_and, __atomic_fetch_and)                                  \
    FREC_ATOMIC_UPDATE(bits, type, fetch_or, __atomic_fetch_or)                                    \
    FREC_ATOMIC_UPDATE(bits, type, fetch_xor, __atomic_fetch_xor)                                  \
    FREC_ATOMIC_UPDATE(bits, type, fetch_nand, __atomic_fetch_nand)                                \
    FREC_ATOMIC_SWAP_IF(bits, type, int, strong, type *, old, swapped)                             \
    FREC_ATOMIC_SWAP_IF(bits, type, int, weak, type *, old, swapped)                               \
    FREC_ATOMIC_SWAP_IF(bits, type, type, val, type, &old, old)

#endif
