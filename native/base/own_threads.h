// Threads of the library's own. They take none of the program's signals, and the thread tracer
// leaves them out, so that they use up no order numbers.
#ifndef FLIGHTREC_OWN_THREADS_H
#define FLIGHTREC_OWN_THREADS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

// A tracer has an instance to itself, so it knows these threads by their odd stack size.
enum { FREC_OWN_STACK = 0x7FEC0, FREC_OWN_STACK_STEP = 1 << 20 };

// The thread is detached. Returns 0, or an errno.
int frec_start_own_thread(void *(*run)(void *), void *argument);
// The same with as much stack as the program's threads get, for one that may run its code.
int frec_start_roomy_own_thread(void *(*run)(void *), void *argument);

// Gives up after a while.
void frec_await_thread_end(uint32_t thread);

__attribute__((unused)) static inline bool frec_is_for_own_thread(const pthread_attr_t *attributes)
{
    size_t size = 0;
    return attributes && pthread_attr_getstacksize(attributes, &size) == 0 &&
           size % FREC_OWN_STACK_STEP == FREC_OWN_STACK;
}

#pragma GCC visibility pop

#endif
