// Threads in a container. One that has come after another on the same stack faults at a newline.
#define _GNU_SOURCE
#include "flightrec.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

RECORDER(app, 16, "");
static int *volatile nowhere;
static pthread_barrier_t started;

static void *pass(void *name)
{
    pthread_setname_np(pthread_self(), name);
    record(app, "%+s is here", (const char *)name);
    return NULL;
}

static void *linger(void *name)
{
    pass(name);
    pthread_barrier_wait(&started);
    pause();
    return NULL;
}

static void *fault(void *name)
{
    pass(name);
    pthread_barrier_wait(&started);
    puts("ready");
    fflush(stdout);
    getchar();
    *nowhere = 1;
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&thread, NULL, pass, "gone");
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, fault, "culprit");
    pthread_create(&thread, NULL, linger, "bystander");
    pause();
}
