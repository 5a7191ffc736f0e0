// A failed try that is taken to mean "the holder will flush my line too", which it may be past.
#include "recorder.h"

#include <pthread.h>
#include <stdatomic.h>

RECORDER(journal, 64, "Lines queued and flushed");

static pthread_mutex_t flushing = PTHREAD_MUTEX_INITIALIZER;
static atomic_int queued;
static int flushed;

static void *write_line(void *unused)
{
    record(journal, "queueing a line");
    queued++;
#ifdef CORRECTED
    while (queued && pthread_mutex_trylock(&flushing) == 0) {
#else
    if (pthread_mutex_trylock(&flushing) == 0) {
#endif
        flushed += atomic_exchange(&queued, 0);
        pthread_mutex_unlock(&flushing);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, write_line, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    record(journal, "%d of 3 lines were flushed", flushed);
    return flushed == 3 ? 0 : 4;
}
