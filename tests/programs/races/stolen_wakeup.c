// A wait under `if`: between the signal and the waiter's return, another thread takes the buffer.
#include "recorder.h"

#include <pthread.h>
#include <stddef.h>

RECORDER(pool, 64, "Buffers taken and given back");

static struct buffer {
    struct buffer *next;
    int uses;
} only, *spare = &only;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;

static struct buffer *take(void)
{
    pthread_mutex_lock(&lock);
#ifdef CORRECTED
    while (!spare)
#else
    if (!spare)
#endif
        pthread_cond_wait(&returned, &lock);
    struct buffer *buffer = spare;
    record(pool, "taking a buffer, %d spare", buffer != NULL);
    spare = buffer->next;
    pthread_mutex_unlock(&lock);
    return buffer;
}

static void give_back(struct buffer *buffer)
{
    pthread_mutex_lock(&lock);
    buffer->next = spare;
    spare = buffer;
    record(pool, "given back after %d uses", buffer->uses);
    pthread_cond_signal(&returned);
    pthread_mutex_unlock(&lock);
}

static void *work(void *unused)
{
    for (int i = 0; i < 2; i++) {
        struct buffer *buffer = take();
        buffer->uses++;
        give_back(buffer);
    }
    return unused;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, work, NULL);
    work(NULL);
    return pthread_join(other, NULL);
}
