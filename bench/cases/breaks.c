// Prints the nanoseconds that each of so many records takes, and how often the thread was stopped.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "recorder.h"

RECORDER(busy, 4096, "Records that no break wants");
RECORDER(idle, 16, "Never recorded into");

int wanted; // for a condition

int main(int count, char **words)
{
    long records = count > 1 ? strtol(words[1], NULL, 10) : 1;
    struct timespec start, end;
    struct rusage before, after;
    record(busy, "warm");
    getrusage(RUSAGE_THREAD, &before);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < records; i++)
        record(busy, "step %ld of %ld", i, records);
    clock_gettime(CLOCK_MONOTONIC, &end);
    getrusage(RUSAGE_THREAD, &after);
    double took = (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
    printf("took %f stopped %ld\n", took / (double)records, after.ru_nvcsw - before.ru_nvcsw);
    return 0;
}
