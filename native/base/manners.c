#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "manners.h"

#include <errno.h>
#include <pthread.h>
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

const char *frec_getenv(const char *name)
{
    int error = errno;
    const char *value = getauxval(AT_SECURE) ? NULL : getenv(name);
    errno = error;
    return value;
}

void frec_begin_quiet_output(struct frec_quiet_output *quiet)
{
    sigset_t pending;
    sigemptyset(&quiet->ours);
    sigaddset(&quiet->ours, SIGPIPE);
    sigaddset(&quiet->ours, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &quiet->ours, &quiet->mask);
    sigpending(&pending);
    if (sigismember(&pending, SIGPIPE))
        sigdelset(&quiet->ours, SIGPIPE);
    if (sigismember(&pending, SIGXFSZ))
        sigdelset(&quiet->ours, SIGXFSZ);
}

void frec_end_quiet_output(const struct frec_quiet_output *quiet, bool may_have_failed)
{
    int error = errno, cancel_state = frec_hold_cancellation();
    while (may_have_failed && sigtimedwait(&quiet->ours, NULL, &(struct timespec){0, 0}) > 0) {
    }
    frec_allow_cancellation(cancel_state);
    errno = error;
    frec_allow_signals(&quiet->mask);
}

static void write_complaint(const char *line, size_t length)
{
    struct frec_quiet_output quiet;
    frec_begin_quiet_output(&quiet);
    ssize_t written;
    while ((written = write(STDERR_FILENO, line, length)) < 0 && errno == EINTR) {
    }
    frec_end_quiet_output(&quiet, written < 0);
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
