// How a thread finds its own entry, in a few instructions and without memory from malloc.
//
// With glibc, a thread-local variable cannot do that in a plugin: the quick kind takes the plugin's
// whole block from a reserve of a few hundred bytes, and the other kind calls malloc at its first
// use. So the entry's address is kept at a distance from the thread pointer that is chosen when the
// library starts: in a real variable where that is safe, and else in the word of a pthread key.
#ifndef FLIGHTREC_THREAD_PLACE_H
#define FLIGHTREC_THREAD_PLACE_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "layout.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

extern __thread struct frec_thread *frec_thread_variable;

// From the thread pointer; 0 if there is no such place, and every record searches the table.
extern ptrdiff_t frec_thread_distance;

FREC_INLINE char *frec_thread_pointer(void)
{
#if defined(__x86_64__) && defined(__LP64__)
    char *pointer;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#elif defined(__aarch64__)
    return __builtin_thread_pointer();
#else
    return (char *)pthread_self();
#endif
}

FREC_INLINE struct frec_thread *frec_thread_at(ptrdiff_t distance)
{
    if (FREC_UNLIKELY(!distance))
        return NULL;
#ifndef __GLIBC__
    return frec_thread_variable; // musl makes room for it in every thread when it loads a plugin
#elif defined(__x86_64__) && defined(__LP64__)
    struct frec_thread *thread;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(thread) : "r"(distance) : "memory");
    return thread;
#else
    return *(struct frec_thread **)(frec_thread_pointer() + distance);
#endif
}

// Null until the thread has been listed, and where it has no place.
FREC_INLINE struct frec_thread *frec_placed_thread(void)
{
    return frec_thread_at(FREC_LOAD(frec_thread_distance, RELAXED));
}

void frec_choose_thread_place(void);
// True if only a new thread finds its place empty. A key's word is also emptied as its thread ends.
bool frec_thread_place_lasts(void);
void frec_place_thread(struct frec_thread *thread);

#pragma GCC visibility pop

#endif
