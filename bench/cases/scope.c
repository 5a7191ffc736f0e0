// Exports eight channels of 100,000 samples a second each, in channels of the default size.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(Signals, 1024, "Eight signals");

int main(void)
{
    alarm(120);
    recorder_trace_set("Signals=a,b,c,d,e,f,g,h");
    puts("ready");
    (void)fflush(stdout);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (unsigned i = 1;; i++) {
        double wave = sin(i / 200.0), noise = drand48();
        record(Signals, "%u %f %f %f %u %d %f %f", i % 500, wave, noise, wave + noise / 4, i,
               wave > 0, sin(i / 2e4), noise * noise * wave);
        if (i % 10 == 0) {
            due.tv_nsec += 100000;
            due.tv_sec += due.tv_nsec / 1000000000;
            due.tv_nsec %= 1000000000;
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        }
    }
}
