// Prints the nanoseconds that a record, or a turn of one of two threads, takes.
#define _GNU_SOURCE
#include "../programs/timing.h"
#include "flightrec.h"

#include <semaphore.h>

enum { RECORDS = 8000000, TURNS = 100000 };

RECORDER(work, 4096, "");

TIMED_LOOP(records, record(work, "%ld of %ld", i, count))

static sem_t turns[2];
static long steps_in_turn;
static int records_in_turn;

static void *take_turns(void *side)
{
    sem_t *own = side, *other = &turns[own == turns];
    for (int turn = 0; turn < TURNS / 2; turn++) {
        sem_wait(own);
        for (long step = 0, value = 3; step < steps_in_turn; step++) {
            value *= value;
            __asm__ volatile("" : "+r"(value));
        }
        if (records_in_turn)
            record(work, "turn %d", turn);
        sem_post(other);
    }
    return NULL;
}

// On one processor, so that each turn ends in a switch.
static double switches(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_t other;
    double start = now_ns();
    pthread_create(&other, NULL, take_turns, &turns[1]);
    take_turns(&turns[0]);
    pthread_join(other, NULL);
    return (now_ns() - start) / TURNS;
}

int main(int count, char **words)
{
    if (count < 3) {
        printf("%f\n", in_threads(records, 1, RECORDS));
        return 0;
    }
    steps_in_turn = strtol(words[1], NULL, 10);
    records_in_turn = words[2][0] == '1';
    printf("%f\n", switches());
}
