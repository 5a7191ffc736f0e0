// The main thread takes many records that no narrow break wants, and counts how often it stopped.
// The thread that is renamed "picked" after its first record then takes a few more.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "flightrec.h"

RECORDER(net, 16, "Lapped at once");
RECORDER(disk, 16, "");

static pthread_barrier_t turn;
static _Atomic int finished;

static long stops(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void *pick(void *unused)
{
    record(net, "before its name");
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    for (int size = 1; size <= 5; size++)
        record(net, "sent %d bytes to %s", size, size == 4 ? "mars" : "home");
    finished = 1;
    return unused;
}

int main(void)
{
    alarm(120);
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, pick, NULL);
    pthread_barrier_wait(&turn);
    pthread_setname_np(thread, "picked");
    // The first record of a recorder that fits any break asks the debugger whose breaks hold for it.
    flightrec_logf(RECORDER_INFO(net), FLIGHTREC_LEVEL_ERROR, __FILE__, __LINE__, "refused");

    long before = stops();
    for (int i = 0; i < 300; i++) {
        record(net, "chatter %d", i);
        flightrec_logf(RECORDER_INFO(disk), FLIGHTREC_LEVEL_DEBUG, __FILE__, __LINE__, "seek");
        flightrec_logf(RECORDER_INFO(net), FLIGHTREC_LEVEL_ERROR, __FILE__, __LINE__, "refused");
    }
    printf("stopped %ld times\n", stops() - before);
    fflush(stdout);

    pthread_barrier_wait(&turn);
    while (getenv("LAP") && !finished)
        record(net, "lapping");
    pthread_join(thread, NULL);
    flightrec_logf(RECORDER_INFO(disk), FLIGHTREC_LEVEL_ERROR, __FILE__, __LINE__, "full");
    puts("finished");
    return 0;
}
