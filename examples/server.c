// A simulated server to watch: the higher the tweak `load`, the longer its queue and its replies.
#include <stdlib.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(Requests, 8192, "Requests as they are answered");
RECORDER_TWEAK_DEFINE(load, 60, "Arrivals for every 100 answers");

int main(void)
{
    recorder_dump_on_common_signals(0, 0); // also reads RECORDER_TRACES
    int waiting = 0;
    for (;;) {
        for (int client = 0; client < 4; client++)
            waiting += waiting < 40 && drand48() * 400 < (double)RECORDER_TWEAK(load);
        double latency = 2 + 0.4 * waiting + drand48() + (drand48() < 0.002 ? 15 : 0);
        record(Requests, "%d waiting, answered in %.1f ms", waiting, latency);
        waiting -= waiting > 0;
        usleep(5000);
    }
}
