// An order violation: a thread is started before the last field that it needs is set.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct server {
    pthread_mutex_t lock;
    const char *root;
    int workers;
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void count_worker(void)
{
    pthread_mutex_lock(&server.lock);
    server.workers++;
    pthread_mutex_unlock(&server.lock);
}

static void *serve(void *unused)
{
    usleep(20000); // until the first request comes, which nearly always hides the bug
    printf("serving from a path of %zu bytes\n", strlen(server.root));
    return unused;
}

int main(void)
{
    pthread_t worker;
#ifdef CORRECTED
    server.root = "/srv";
#endif
    pthread_create(&worker, NULL, serve, NULL);
    count_worker();
#ifndef CORRECTED
    server.root = "/srv";
#endif
    return pthread_join(worker, NULL);
}
