// Prints the nanoseconds that one round of the named work takes.
#include "flightrec.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define UNTRACED __attribute__((no_instrument_function))

enum { ROUNDS = 20000, BURSTS = 101 };

RECORDER(work, 65536, "As large as the tracers' rings");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) static void traced(void)
{
    __asm__ volatile("");
}

UNTRACED static void calls(void)
{
    for (int i = 0; i < ROUNDS / 2; i++) // an entry and an exit
        traced();
}

UNTRACED static void records(void)
{
    for (int i = 0; i < ROUNDS; i++)
        record(work, "%d of %d", i, ROUNDS);
}

UNTRACED static void locks(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

UNTRACED static void *nothing(void *unused)
{
    return unused;
}

UNTRACED static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

UNTRACED static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

UNTRACED int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    void (*work)(void) = !strcmp(name, "calls") ? calls : !strcmp(name, "locks") ? locks : records;
    if (argc > 2) { // glibc's locks are atomic only once there has been a second thread
        pthread_t thread;
        pthread_create(&thread, NULL, nothing, NULL);
        pthread_join(thread, NULL);
    }
    double times[BURSTS];
    uintptr_t first = recorder_order;
    for (int burst = 0; burst < BURSTS; burst++) {
        double start = now();
        work();
        times[burst] = (now() - start) / ROUNDS;
    }
    qsort(times, BURSTS, sizeof *times, by_value);
    printf("%f %lu\n", times[BURSTS / 2],
           (unsigned long)(recorder_order - first) / ROUNDS / BURSTS);
}
