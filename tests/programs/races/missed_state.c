// A poll for a state that can come and go between two looks: the poller then sleeps for ever.
#include <pthread.h>
#include <unistd.h>

static enum state { STARTING, RUNNING, FINISHED } state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static enum state advance_by(int steps)
{
    pthread_mutex_lock(&lock);
    enum state now = state += steps;
    pthread_mutex_unlock(&lock);
    return now;
}

static void *job(void *unused)
{
    advance_by(1);
    usleep(20000);
    advance_by(1);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, job, NULL);
#ifdef CORRECTED
    while (advance_by(0) < RUNNING)
#else
    while (advance_by(0) != RUNNING)
#endif
        usleep(500);
    return pthread_join(thread, NULL);
}
