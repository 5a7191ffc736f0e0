// A cycle of four locks, of which no two are ever taken in opposite orders.
#include "recorder.h"

#include <pthread.h>
#include <stdint.h>

RECORDER(table, 64, "Meals");

enum { SEATS = 4 };
static pthread_mutex_t forks[SEATS];

static void *dine(void *argument)
{
    int seat = (int)(intptr_t)argument, first = seat, second = (seat + 1) % SEATS;
#ifdef CORRECTED
    if (second < first) {
        first = second;
        second = seat;
    }
#endif
    pthread_mutex_lock(&forks[first]);
    pthread_mutex_lock(&forks[second]);
    record(table, "seat %d eats", seat);
    pthread_mutex_unlock(&forks[second]);
    pthread_mutex_unlock(&forks[first]);
    return NULL;
}

int main(void)
{
    pthread_t threads[SEATS];
    for (int i = 0; i < SEATS; i++)
        pthread_mutex_init(&forks[i], NULL);
    for (intptr_t i = 0; i < SEATS; i++)
        pthread_create(&threads[i], NULL, dine, (void *)i);
    for (int i = 0; i < SEATS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
