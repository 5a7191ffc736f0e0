// Takes as many records as its first argument says. With a second, it then leaves a core.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "recorder.h"

RECORDER(busy, 1000000, "The history to jump in");

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char **words)
{
    long records = count > 1 ? strtol(words[1], NULL, 10) : 0;
    double start = now();
    for (long i = 1; i <= records; i++)
        record(busy, "step %ld of %ld", i, records);
    printf("took %f\n", now() - start);
    if (count > 2)
        abort();
    return 0;
}
