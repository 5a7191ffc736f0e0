// recording MODE THREADS COUNT: prints the cost, then waits to have its records read back.
#define _GNU_SOURCE
#include "flightrec.h"
#include "timing.h"

RECORDER(MAIN, 1024, "Fits the cache");
RECORDER(LARGE, 1 << 22, "256 MB");

static _Alignas(128) uint64_t shared_counter;
static const char *volatile text = "thirty-two bytes of text to copy";

#define KEEP(value) __asm__ volatile("" : : "r"(value))

// The least that a record with an exact order can do: it checks nothing, and has one ring for all.
__attribute__((noinline)) static void least_record(long a, long b)
{
    static volatile uint64_t ring[1024][8];
    uint64_t ticks = read_counter();
    uint64_t order = __atomic_fetch_add(&shared_counter, 1, __ATOMIC_SEQ_CST);
    volatile uint64_t *slot = ring[order % 1024];
    slot[0] = order, slot[1] = ticks, slot[2] = 1, slot[3] = (uint64_t)a, slot[4] = (uint64_t)b;
}

TIMED_LOOP(counter, KEEP(read_counter()))
TIMED_LOOP(add, KEEP(__atomic_fetch_add(&shared_counter, 1, __ATOMIC_SEQ_CST)))
TIMED_LOOP(counter_add, KEEP(read_counter());
           KEEP(__atomic_fetch_add(&shared_counter, 1, __ATOMIC_SEQ_CST)))
TIMED_LOOP(least, least_record(i, count))
TIMED_LOOP(print, char line[64]; KEEP(snprintf(line, sizeof line, "%ld of %ld", i, count));
           KEEP(line))
TIMED_LOOP(none, record(MAIN, "nothing"))
TIMED_LOOP(two, record(MAIN, "%ld of %ld", i, count))
TIMED_LOOP(four, record(MAIN, "%ld of %ld %ld %ld", i, count, i, i))
TIMED_LOOP(twelve, record(MAIN, "%ld of %ld", i, count, i, i, i, i, i, i, i, i, i, i))
TIMED_LOOP(string, record(MAIN, "%ld of %ld: %s", i, count, text))
TIMED_LOOP(fast, RECORD_FAST(MAIN, "%ld of %ld", i, count))
TIMED_LOOP(large, record(LARGE, "%ld of %ld", i, count))

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double share;
static bool evict, empty;

// Times each record on its own, two clock readings included, and takes one percentile.
static double one_by_one(long count)
{
    enum { EVICTING_BYTES = 128 << 20 };
    static volatile char *ballast;
    ballast = ballast || !evict ? ballast : malloc(EVICTING_BYTES);
    double *taken = malloc((size_t)count * sizeof *taken);
    for (long i = 0; i < count; i++) {
        for (size_t at = 0; evict && at < EVICTING_BYTES; at += 64)
            ballast[at]++;
        now_ns();
        double start = now_ns();
        if (!empty)
            record(MAIN, "%ld of %ld", i, count);
        taken[i] = now_ns() - start;
    }
    qsort(taken, (size_t)count, sizeof *taken, by_value);
    double result = taken[(long)(share * (double)count)];
    free(taken);
    return result * (double)count;
}

int measure(char **argv)
{
    static const struct {
        const char *name;
        timed_loop *loop;
    } modes[] = {{"counter", counter}, {"add", add},      {"counter+add", counter_add},
                 {"snprintf", print},  {"0", none},       {"2", two},
                 {"4", four},          {"12", twelve},    {"string", string},
                 {"fast", fast},       {"disabled", two}, {"large", large},
                 {"least", least}};
    timed_loop *loop = one_by_one;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        loop = strcmp(argv[1], modes[i].name) == 0 ? modes[i].loop : loop;
    if (strcmp(argv[1], "disabled") == 0)
        RECORDER_TRACE(MAIN) = -1;
    evict = strcmp(argv[1], "cold") == 0;
    empty = strcmp(argv[1], "empty") == 0;
    share = argv[1][0] == 'p' ? atof(argv[1] + 1) / 100 : 0.5;
    printf("%f ready\n", in_threads(loop, atoi(argv[2]), atol(argv[3])));
    fflush(stdout);
    alarm(60);
    return pause();
}

#ifndef PLUGIN
int main(int argc, char **argv)
{
    return argc == 4 ? measure(argv) : 2;
}
#endif
