// Threads that share a lock and record. Prints the seconds taken, and what their order gave.
#include "flightrec.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

RECORDER(work, 4096, "What the threads do");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long rounds, pause_between;
static unsigned long digest;

static void *transfer(void *me)
{
    for (long i = 0; i < rounds; i++) {
        pthread_mutex_lock(&mutex);
        digest = digest * 31 + (unsigned long)me;
        record(work, "round %ld", i);
        pthread_mutex_unlock(&mutex);
        for (volatile long spent = 0; spent < pause_between; spent++) {
        }
    }
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    enum { MOST_THREADS = 16 };
    long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS)
        return 2;
    rounds = strtol(argv[2], NULL, 10);
    pause_between = strtol(argv[3], NULL, 10);
    pthread_t threads[MOST_THREADS];
    double start = now();
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, transfer, (void *)i);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%f %lx\n", now() - start, digest);
}
