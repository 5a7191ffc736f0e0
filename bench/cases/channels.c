// Prints the nanoseconds that a record takes under a specification; or, with none, leaves a core.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "recorder.h"

RECORDER(Small, 1024, "");
RECORDER(Large, 1000000, "");

enum { RECORDS = 5000000 };

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int count, char **words)
{
    if (count < 2) {
        for (int i = 0; i < 1000000; i++)
            record(Large, "%d took %f", i, i == 654320 ? 5000.5 : i % 97);
        abort();
    }
    recorder_trace_set(words[1]);
    double start = now_ns();
    for (int i = 0; i < RECORDS; i++)
        record(Small, "%d %d %f %u", i, -i, i * 0.5, i);
    double each = (now_ns() - start) / RECORDS;

    recorder_chans_p set = *words[1] ? recorder_chans_open(recorder_export_file()) : NULL;
    if (*words[1] && recorder_chan_writer(recorder_chan_find(set, "a", NULL)) != RECORDS)
        return 1;
    printf("%f\n", each);
    return 0;
}
