// A threaded server that crashes, and whose history says why: one thread closed a session while
// another was still answering it. The backtrace shows only the second. `flightrec demo` runs it.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "recorder.h"

RECORDER(MAIN, 16, "Starting and stopping");
RECORDER(sessions, 32, "Sessions opened and closed");
RECORDER(requests, 64, "Requests and their answers");

enum { WORKERS = 2, REQUESTS = 1000 };

struct session {
    const char *user;
    char *reply;
    sem_t waiting, answered;
};

static struct session sessions[WORKERS] = {{.user = "alice"}, {.user = "bob"}};
static sem_t slow_query_began, slow_query_ended;

static void answer(struct session *session, int request)
{
    record(requests, "Request %d from %s", request, session->user);
    if (request == REQUESTS) {
        record(requests, "Request %d waits for the database", request);
        sem_post(&slow_query_began);
        sem_wait(&slow_query_ended);
    }
    record(requests, "Writing the answer to %d at %p", request, (void *)session->reply);
    session->reply[0] = 'K';
}

static void *work(void *argument)
{
    struct session *session = argument;
    char name[16];
    snprintf(name, sizeof name, "worker-%d", (int)(session - sessions));
    pthread_setname_np(pthread_self(), name);
    for (int request = 1 + (int)(session - sessions); request <= REQUESTS; request += WORKERS) {
        sem_wait(&session->waiting);
        answer(session, request);
        sem_post(&session->answered);
    }
    return NULL;
}

// The bug: a session that waits for the database looks idle.
static void *reap(void *argument)
{
    struct session *session = argument;
    pthread_setname_np(pthread_self(), "reaper");
    sem_wait(&slow_query_began);
    record(sessions, "Closing the session of %s, idle for %.1f s", session->user, 30.0);
    free(session->reply);
    session->reply = NULL;
    sem_post(&slow_query_ended);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    record(MAIN, "Starting %d workers", WORKERS);
    sem_init(&slow_query_began, 0, 0);
    sem_init(&slow_query_ended, 0, 0);
    for (struct session *session = sessions; session < sessions + WORKERS; session++) {
        session->reply = malloc(64);
        sem_init(&session->waiting, 0, 0);
        sem_init(&session->answered, 0, 0);
        record(sessions, "Opened a session for %s at %p", session->user, (void *)session->reply);
        pthread_create(&thread, NULL, work, session);
    }
    pthread_create(&thread, NULL, reap, &sessions[WORKERS - 1]);

    for (int request = 0; request < REQUESTS; request++) {
        if (request % 250 == 0)
            record(MAIN, "Served %d of %d requests", request, REQUESTS);
        sem_post(&sessions[request % WORKERS].waiting);
        sem_wait(&sessions[request % WORKERS].answered);
    }
    record(MAIN, "Done");
    return 0;
}
