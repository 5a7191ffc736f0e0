// A reader-writer deadlock: a reader locks again, behind a writer that came in between.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static int routes = 3, hops = 12;

static int route_count(void)
{
    pthread_rwlock_rdlock(&lock);
    int count = routes;
    pthread_rwlock_unlock(&lock);
    return count;
}

static int mean_hops(void)
{
    pthread_rwlock_rdlock(&lock);
#ifdef CORRECTED
    int mean = hops / routes;
#else
    int mean = hops / route_count();
#endif
    pthread_rwlock_unlock(&lock);
    return mean;
}

static void *add_route(void *unused)
{
    pthread_rwlock_wrlock(&lock);
    routes++;
    hops += 4;
    pthread_rwlock_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t writer;
    pthread_create(&writer, NULL, add_route, NULL);
    int mean = mean_hops();
    pthread_join(writer, NULL);
    return mean != 4 || route_count() != 4;
}
