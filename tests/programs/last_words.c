// Records values that are awkward across machines, then ends as its first argument says.
#include "flightrec.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

RECORDER(MAIN, 16, "The main thread");
RECORDER(LOOP, 8, "A ring that goes round");
RECORDER_TWEAK_DEFINE(knob, -7, "A knob");

// The permanent string is far from the pages that a core holds by accident.
static const struct {
    char before[1 << 16], text[16], after[1 << 16];
} constants = {{1}, "permanent", {1}};

static void *loop(void *unused)
{
    for (int lap = 0; lap < 20; lap++)
        record(LOOP, "lap %d", lap);
    return unused;
}

static void save_and_leave(int number)
{
    (void)number;
    _exit(flightrec_save("own.snapshot"));
}

__attribute__((noinline)) void finished(void)
{
    __asm__ volatile("");
}

int main(int count, char **words)
{
    const char *ending = count > 1 ? words[1] : "abort";
    char copied[] = "on the stack";
    pthread_t thread;
    alarm(100);
    record(MAIN, "%lld %llu %d", -0x123456789ABCDEFLL, 0xFEDCBA9876543210ULL, -5);
    record(MAIN, "%.17g %s %+s", 0.1, copied, constants.text);
    pthread_create(&thread, NULL, loop, NULL);
    pthread_join(thread, NULL);
    record(MAIN, "%d %d %d %d %d %g", 1, 2, 3, 4, 5, 6.5);
    finished();
    if (!strcmp(ending, "save")) {
        signal(SIGUSR1, save_and_leave);
        raise(SIGUSR1);
    } else if (!strcmp(ending, "wait")) {
        puts("ready");
        fflush(stdout);
        pause();
    }
    abort();
}
