// Short spellings of the atomic operations. Each use says what it pairs with.
#ifndef FLIGHTREC_ATOMICS_H
#define FLIGHTREC_ATOMICS_H

#include "compiler.h"

#define FREC_LOAD(place, order) __atomic_load_n(&(place), __ATOMIC_##order)
#define FREC_STORE(place, value, order) __atomic_store_n(&(place), value, __ATOMIC_##order)
#define FREC_ADD(place, amount, order) __atomic_fetch_add(&(place), amount, __ATOMIC_##order)
#define FREC_SWAP(place, value, order) __atomic_exchange_n(&(place), value, __ATOMIC_##order)
#define FREC_SWAP_IF(place, expected, value)                                                       \
    __atomic_compare_exchange_n(&(place), &(expected), value, false, __ATOMIC_SEQ_CST,             \
                                __ATOMIC_SEQ_CST)

// True for the first to ask, as for what is said only once. Nothing is published through the flag.
#define FREC_IS_FIRST(flag) (!FREC_SWAP(flag, true, RELAXED))

// Orders this thread's accesses as its own signal handlers see them.
#define FREC_COMPILER_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

// Links a finished node in front of a list. Pairs with the acquire loads of those who walk it.
#define FREC_PUSH(head, node, link)                                                                \
    do {                                                                                           \
        __typeof__(node) frec_first = FREC_LOAD(head, ACQUIRE);                                    \
        do                                                                                         \
            (node)->link = frec_first;                                                             \
        while (!FREC_SWAP_IF(head, frec_first, node));                                             \
    } while (0)

#endif
