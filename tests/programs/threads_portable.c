// Uses threads as every C library allows, and looks at run time for a call that only some have.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int ready;

static void *work(void *unused)
{
    pthread_mutex_lock(&mutex);
    ready = 1;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    pthread_exit(unused);
}

int main(void)
{
#ifdef __GLIBC__
    printf("glibc %s\n", gnu_get_libc_version());
#else
    puts("musl");
#endif
    const struct timespec past = {0, 0};
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    printf("timed out with %d\n", pthread_cond_timedwait(&condition, &mutex, &past));
    pthread_create(&thread, NULL, work, NULL);
    while (!ready)
        pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);

    sem_t empty;
    sem_init(&empty, 0, 0);
    int (*wait)(sem_t *, clockid_t, const struct timespec *) = dlsym(RTLD_DEFAULT, "sem_clockwait");
    if (wait)
        printf("has sem_clockwait, which gives %d\n", wait(&empty, CLOCK_MONOTONIC, &past));
    puts("done");
    return 0;
}
