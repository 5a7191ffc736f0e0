#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "own_threads.h"
#include "manners.h"
#include "waiting.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
static int start_with_stack(void *(*run)(void *), void *argument, size_t least_steps)
{
    enum { MOST_STEPS = 256 };
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t before;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    frec_hold_signals(&before);
    int error = EINVAL;
    // The program's thread-local variables must fit on the stack too.
    for (size_t steps = 0; error == EINVAL && steps < MOST_STEPS; steps = 2 * steps + 1) {
        pthread_attr_setstacksize(&attributes,
                                  FREC_OWN_STACK + (least_steps + steps) * FREC_OWN_STACK_STEP);
        error = pthread_create(&thread, &attributes, run, argument);
    }
    frec_allow_signals(&before);
    pthread_attr_destroy(&attributes);
    return error;
}

void frec_await_thread_end(uint32_t thread)
{
    enum { PATIENCE = 40000 };
    for (unsigned attempt = 0;
         thread && attempt < PATIENCE && syscall(SYS_tgkill, getpid(), thread, 0) == 0; attempt++)
        frec_give_way(attempt);
}

int frec_start_own_thread(void *(*run)(void *), void *argument)
{
    return start_with_stack(run, argument, 0);
}

int frec_start_roomy_own_thread(void *(*run)(void *), void *argument)
{
    size_t usual = 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &usual);
    pthread_attr_destroy(&attributes);
    return start_with_stack(run, argument, usual / FREC_OWN_STACK_STEP + 1);
}
#endif
