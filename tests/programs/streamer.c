// Records on command. Each line of input is "KIND COUNT [THREADS [PER_SECOND]]".
#include "flightrec.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifndef SIZE
#define SIZE 65536
#endif

RECORDER(big, SIZE, "Keeps all that a test records");
RECORDER(tiny, 16, "Is overwritten");

static char kind[32];
static long count, per_second;
static recorder_info *late;

static void record_mixture(long i)
{
    char text[64];
    snprintf(text, sizeof text, "%.*s", (int)(i % 23), "abcdefghijklmnopqrstuvwxyz");
    struct point {
        int x, y;
    } point = {(int)i, 2};
    errno = ENOENT;
    record(big, ">text %s and %+s, %m", text, i % 2 ? "odd" : "even");
    record(big, "long %ld %d %d %d %f %s", i, 2, 3, 4, 0.5, text);
    record(big, "<blob %s", FLIGHTREC_VALUE(struct point, point));
}

static void record_one(long i)
{
    if (strcmp(kind, "plain") == 0)
        record(big, "plain %ld", i);
    else if (strcmp(kind, "mixed") == 0)
        record_mixture(i);
    else if (strcmp(kind, "fast") == 0)
        RECORD_FAST(big, "fast %ld", i);
    else if (strcmp(kind, "late") == 0)
        flightrec_record(late, "late %ld", i);
    else if (i % 3)
        record(tiny, "tiny %ld", i);
    else
        record(tiny, "tiny %ld %d %d %d %d", i, 2, 3, 4, 5);
}

static void *work(void *unused)
{
    enum { BURST = 100 };
    for (long i = 0; i < count; i++) {
        record_one(i);
        if (per_second && i % BURST == 0)
            nanosleep(&(struct timespec){0, 1000000000 / per_second * BURST}, NULL);
    }
    return unused;
}

int main(void)
{
    alarm(120);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (char line[100]; fgets(line, sizeof line, stdin); puts("done")) {
        alarm(120);
        int threads = 1;
        per_second = 0;
        sscanf(line, "%31s %ld %d %ld", kind, &count, &threads, &per_second);
        if (!late && strcmp(kind, "late") == 0)
            late = flightrec_create("late", 1024, "Made at run time", FLIGHTREC_DEFAULT);
        pthread_t others[8];
        for (int i = 1; i < threads; i++)
            pthread_create(&others[i], NULL, work, NULL);
        work(NULL);
        for (int i = 1; i < threads; i++)
            pthread_join(others[i], NULL);
    }
}
