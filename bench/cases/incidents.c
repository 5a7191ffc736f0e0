// `incidents span` prints the nanoseconds of a span. `incidents call|error|slow RECORDERS SLOTS`
// prints the microseconds of the statement that is an incident, and of slow records after it.
#define _GNU_SOURCE
#include "../programs/timing.h"
#include "flightrec.h"

enum { MOST_RECORDERS = 256, RECORDS_AFTER = 20000 };

RECORDER(requests, 4096, "");

TIMED_LOOP(spans, FLIGHTREC_SPAN(requests, "request %ld", i))

static double hold_of(const char *kind)
{
    double start;
    if (strcmp(kind, "slow") == 0) {
        FLIGHTREC_SPAN(requests, "slow");
        usleep(20000);
        start = now_ns();
    } else if (strcmp(kind, "error") == 0) {
        start = now_ns();
        flightrec_logf(RECORDER_INFO(requests), FLIGHTREC_LEVEL_ERROR, __FILE__, __LINE__, "%s",
                       kind);
    } else {
        start = now_ns();
        flightrec_incident(kind);
    }
    return now_ns() - start;
}

static int by_value(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return printf("%f\n", in_threads(spans, 1, 4000000)) < 0;
    static recorder_info *recorders[MOST_RECORDERS];
    static double after[RECORDS_AFTER];
    long count = strtol(argv[2], NULL, 10), slots = strtol(argv[3], NULL, 10);
    if (count < 1 || count > MOST_RECORDERS)
        return 2;
    record(requests, "warm");
    for (long i = 0; i < count; i++) {
        recorders[i] = flightrec_create("busy", (size_t)slots, "", FLIGHTREC_DEFAULT);
        for (long step = 0; step < slots; step++)
            flightrec_record(recorders[i], "before %ld", step);
    }
    double held = hold_of(argv[1]);
    for (long i = 0; i < RECORDS_AFTER; i++) {
        double start = now_ns();
        flightrec_record(recorders[i % count], "after %ld", i);
        after[i] = now_ns() - start;
    }
    // The very slowest are those during which the kernel ran something else.
    qsort(after, RECORDS_AFTER, sizeof *after, by_value);
    printf("%f %f\n", held / 1000, after[RECORDS_AFTER - RECORDS_AFTER / 1000] / 1000);
    return 0;
}
