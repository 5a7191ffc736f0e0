#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "manners.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

int frec_hold_cancellation(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void frec_allow_cancellation(int state)
{
    pthread_setcancelstate(state, &state);
}

// A sandbox that answers system calls in a handler for SIGSYS kills a thread that blocks it.
void frec_hold_signals(sigset_t *before)
{
    sigset_t held;
    sigfillset(&held);
    sigdelset(&held, SIGSYS);
    pthread_sigmask(SIG_BLOCK, &held, before);
}

void frec_allow_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

void frec_give_way(unsigned attempt)
{
    enum { YIELDS = 16 };
    if (attempt < YIELDS) {
        sched_yield();
        return;
    }
    int error = errno, cancel_state = frec_hold_cancellation();
    nanosleep(&(struct timespec){0, 50000}, NULL);
    frec_allow_cancellation(cancel_state);
    errno = error;
}

const char *frec_getenv(const char *name)
{
    int error = errno;
    const char *value = getauxval(AT_SECURE) ? NULL : getenv(name);
    errno = error;
    return value;
}

// The program did not ask for this line, so it must not die of a pipe that nobody reads.
static void write_complaint(const char *line, size_t length)
{
    sigset_t broken_pipe, mask, pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
    sigpending(&pending);
    ssize_t written;
    while ((written = write(STDERR_FILENO, line, length)) < 0 && errno == EINTR) {
    }
    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0, 0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void frec_complain(const char *text, ...)
{
    char line[1024] = "flightrec: ";
    size_t length = strlen(line);
    va_list rest;
    va_start(rest, text);
    for (; text; text = va_arg(rest, const char *))
        for (; *text && length + 1 < sizeof line; text++)
            line[length++] = (char)((unsigned char)*text < ' ' ? '?' : *text);
    va_end(rest);
    line[length++] = '\n';
    int error = errno, cancel_state = frec_hold_cancellation();
    write_complaint(line, length);
    frec_allow_cancellation(cancel_state);
    errno = error;
}
