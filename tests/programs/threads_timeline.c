// One of each thing that a timeline shows. Each waker waits until the other thread is asleep.
#define _GNU_SOURCE
#include "flightrec.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

RECORDER(app, 64, "");
RECORDER(speed, 64, "");

static pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t bell = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t gate;
static sem_t tickets;
static _Atomic pid_t other;

static void begin(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    other = gettid();
}

// Until the other thread has slept for a while, or has gone.
static void settle(void)
{
    for (int asleep = 0; asleep < 3; usleep(2000)) {
        char path[64], status[256] = "";
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", other);
        FILE *file = fopen(path, "r");
        bool still = !file || !fread(status, 1, sizeof status - 1, file) || strstr(status, ") S");
        asleep = other && still ? asleep + 1 : 0;
        if (file)
            fclose(file);
    }
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    other = 0;
    pthread_create(&thread, NULL, function, NULL);
    settle();
    return thread;
}

static void *worker(void *unused)
{
    begin("worker");
    FLIGHTREC_SPAN(app, "job %d", 7);
    pthread_mutex_lock(&door);
    pthread_cond_wait(&bell, &door);
    pthread_mutex_unlock(&door);
    sem_wait(&tickets);
    pthread_barrier_wait(&gate);
    return unused;
}

static void *victim(void *unused)
{
    begin("victim");
    sem_wait(&tickets);
    return unused;
}

static void *loner(void *unused)
{
    begin("a \"loner\"\n");
    sem_wait(&tickets);
    return unused;
}

int main(void)
{
    alarm(60);
    pthread_barrier_init(&gate, NULL, 2);
    sem_init(&tickets, 0, 0);
    pthread_mutex_lock(&door);
    pthread_t thread = start(worker);
    pthread_mutex_unlock(&door);
    settle();
    pthread_cond_signal(&bell);
    settle();
    sem_post(&tickets);
    settle();
    pthread_barrier_wait(&gate);
    settle();
    pthread_join(thread, NULL);

    thread = start(victim);
    pthread_cancel(thread);
    settle();
    pthread_join(thread, NULL);

    pthread_detach(start(loner));
    sem_post(&tickets);
    settle();

    const double values[] = {1.5, NAN, INFINITY, -2};
    for (int i = 0; i < 4; i++)
        record(speed, "%d %f", i, values[i]);
    record(app, "%s%c # \\", "\"quoted\"\nline \xff", 0);
    record(app, ">%s", "");
    record(app, "inside");
    abort();
}
