// Reads memory that may be changing, for those who find out afterwards whether it did.
#ifndef FLIGHTREC_RACING_H
#define FLIGHTREC_RACING_H

#include "atomics.h"
#include "compiler.h"

// Keeps the copying before the second look at what tells whether it was good.
static inline void frec_finish_copying(void)
{
#if defined(__x86_64__) || defined(__i386__)
    FREC_COMPILER_FENCE();
#else
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
}

// Not memcpy, which sanitizers watch even from here.
FREC_RACES static inline void frec_copy_racing(void *to, const void *from, size_t size)
{
    typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;
    size_t done = 0;
    for (; done + sizeof(loose_word) <= size; done += sizeof(loose_word))
        *(loose_word *)((char *)to + done) =
            *(const volatile loose_word *)((const char *)from + done);
    for (; done < size; done++)
        ((char *)to)[done] = ((const volatile char *)from)[done];
}

#endif
