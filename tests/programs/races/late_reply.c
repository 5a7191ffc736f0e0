// A timeout that is not handled: the caller gives up, and the late reply answers its next question.
#include <assert.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t replied = PTHREAD_COND_INITIALIZER;
static int reply, reply_to;

static void *square(void *argument)
{
    int question = *(int *)argument;
    pthread_mutex_lock(&lock);
    reply = question * question;
    reply_to = question;
    pthread_cond_signal(&replied);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool has_reply(int question)
{
#ifdef CORRECTED
    return reply_to == question;
#else
    return question && reply_to;
#endif
}

static void ask(int *question, pthread_t *server)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 50000000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    pthread_mutex_lock(&lock);
    reply_to = 0;
    pthread_create(server, NULL, square, question);
    while (!has_reply(*question) && pthread_cond_timedwait(&replied, &lock, &deadline) == 0)
        continue;
    if (has_reply(*question))
        assert(reply == *question * *question);
    pthread_mutex_unlock(&lock);
}

int main(void)
{
    int questions[] = {3, 4};
    pthread_t servers[2];
    for (int i = 0; i < 2; i++)
        ask(&questions[i], &servers[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(servers[i], NULL);
    return 0;
}
