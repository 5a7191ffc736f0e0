// A small history with threads, strings and losses. `story crash` ends in a segmentation fault,
// `story wait` waits for a line; both first print their own dump, on the error stream.
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(MAIN, 32, "The main thread");
RECORDER(net, 32, "Network traffic");
RECORDER(noise, 4, "Wraps around");
RECORDER(odd, 16, "Awkward values");
RECORDER(quiet, 8, "Never used");
RECORDER_TWEAK_DEFINE(retries, 3, "How often to try");

// Keeps the format strings off the pages that a core has by accident.
__attribute__((used)) static const char padding[65536] = {1};

static void *worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (int i = 1; i <= 3; i++)
        record(net, "%s sent %d bytes", (const char *)name, 100 * i);
    return NULL;
}

static void work_as(char *name)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, name);
    pthread_join(thread, NULL);
}

__attribute__((noinline)) static void checkpoint(int step)
{
    record(MAIN, "step %d", step);
}

int main(int argc, char **argv)
{
    alarm(120);
    record(MAIN, "started with %d tries", (int)RECORDER_TWEAK(retries));
    work_as("alpha");
    work_as("beta");
    for (int i = 0; i < 10; i++)
        record(noise, "tick %d", i);
    record(odd, "%s", "=1+2");
    record(odd, "%d", -5);
    record(odd, "%s", "a \"b\",\nc\033[31m \xff caf\xc3\xa9");
    record(odd, "%f %f %g %p", NAN, -INFINITY, 0.1, (void *)0x1234);
    checkpoint(1);
    checkpoint(2);
    if (argc < 2)
        return 0;
    recorder_dump();
    if (strcmp(argv[1], "crash") == 0)
        *(volatile int *)(16L * argc) = 0;
    puts("ready");
    fflush(stdout);
    return getchar() == EOF;
}
