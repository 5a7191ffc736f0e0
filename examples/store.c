// A busy server: four threads answer requests, and one request is slow.
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "flightrec.h"

RECORDER(requests, 4096, "Requests, and the steps of each");

static atomic_bool is_evicted, is_closing;
static atomic_long request_count;

static void look_up(long key)
{
    if (atomic_exchange(&is_evicted, 0)) {
        record(requests, "key %ld is not cached", key);
        FLIGHTREC_SPAN(requests, "read from the archive");
        usleep(800000);
    } else {
        record(requests, "key %ld is cached", key);
    }
}

static void *serve(void *unused)
{
    for (; !is_closing; usleep(10)) {
        long request = ++request_count;
        FLIGHTREC_SPAN(requests, "request %ld", request);
        look_up(request * 7919 % 1000);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    while (request_count < 10000)
        usleep(1000);
    is_evicted = 1;
    while (is_evicted)
        usleep(1000);
    sleep(1);
    is_closing = 1;
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}
