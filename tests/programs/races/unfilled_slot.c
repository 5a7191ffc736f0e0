// A semaphore that counts slots but does not say which: the second may be filled before the first.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t filled;
static const char *slots[2];
static int claimed;

static void *produce(void *message)
{
    pthread_mutex_lock(&lock);
    int slot = claimed++;
#ifdef CORRECTED
    slots[slot] = message;
    pthread_mutex_unlock(&lock);
#else
    pthread_mutex_unlock(&lock);
    slots[slot] = message;
#endif
    sem_post(&filled);
    return NULL;
}

int main(void)
{
    static char messages[2][8] = {"left", "right"};
    pthread_t producers[2];
    sem_init(&filled, 0, 0);
    for (int i = 0; i < 2; i++)
        pthread_create(&producers[i], NULL, produce, messages[i]);
    size_t total = 0;
    for (int i = 0; i < 2; i++) {
        sem_wait(&filled);
        total += strlen(slots[i]);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(producers[i], NULL);
    printf("%zu bytes\n", total);
    return 0;
}
