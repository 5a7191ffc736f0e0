// A signal where a broadcast is needed: it is sent only when the queue stops being empty, so of two
// sleeping workers one may never hear of its job.
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static int jobs;

static void submit(void)
{
    pthread_mutex_lock(&lock);
    if (jobs++ == 0)
#ifdef CORRECTED
        pthread_cond_broadcast(&filled);
#else
        pthread_cond_signal(&filled);
#endif
    pthread_mutex_unlock(&lock);
}

static void *do_one_job(void *unused)
{
    pthread_mutex_lock(&lock);
    while (jobs == 0)
        pthread_cond_wait(&filled, &lock);
    jobs--;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t workers[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&workers[i], NULL, do_one_job, NULL);
    for (int i = 0; i < 2; i++)
        submit();
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
    return 0;
}
