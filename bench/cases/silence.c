// silence MODE MICROSECONDS COUNT: prints the costs, then waits to have its records read back.
#define _GNU_SOURCE
#include "silence.h"
#include "flightrec.h"

RECORDER(MAIN, 1024, "Rare events");

// The least that any recorder does. Like a library, it is not on its caller's page.
__attribute__((noinline, aligned(4096))) static void least_record(long a, long b)
{
    static volatile uint64_t ring[1024][8];
    static uint64_t next_order;
    uint64_t order = __atomic_fetch_add(&next_order, 1, __ATOMIC_SEQ_CST);
    volatile uint64_t *slot = ring[order % 1024];
    slot[0] = order, slot[1] = read_counter(), slot[2] = (uint64_t)a, slot[3] = (uint64_t)b;
}

static char line[64];

AFTER_SILENCES(least, least_record(i, count))
AFTER_SILENCES(least_timed, least_record(i, (long)now_ns()))
AFTER_SILENCES(recorded, record(MAIN, "%ld of %ld", i, count))
AFTER_SILENCES(printed, snprintf(line, sizeof line, "%ld of %ld", i, count))

static bool prepares;

static void *first_record(void *ticks)
{
    if (prepares && flightrec_prepare_thread() != 0)
        abort();
    *(uint64_t *)ticks = TICKS_OF(record(MAIN, "%ld of %ld", 0L, 1L));
    return NULL;
}

// The first thread also meets a new statement and an empty recorder.
static void new_threads(long count)
{
    uint64_t *ticks = calloc((size_t)count, sizeof *ticks);
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, first_record, &ticks[i]);
        pthread_join(thread, NULL);
    }
    print_as_ns(ticks, count);
    free(ticks);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long silence_us = atol(argv[2]), count = atol(argv[3]);
    prepares = strcmp(argv[1], "prepared") == 0;
    if (strcmp(argv[1], "least") == 0)
        least(silence_us, count);
    else if (strcmp(argv[1], "least+clock") == 0)
        least_timed(silence_us, count);
    else if (strcmp(argv[1], "record") == 0)
        recorded(silence_us, count);
    else if (strcmp(argv[1], "snprintf") == 0)
        printed(silence_us, count);
    else
        new_threads(count);
    alarm(60);
    return pause();
}
