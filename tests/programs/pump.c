// Records `Pump` about once a millisecond: a count, the tweak `level`, and a wave.
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(Pump, 4096, "Pump readings");
RECORDER_TWEAK_DEFINE(level, 1, "What the pump reports");

int main(void)
{
    alarm(120);
    recorder_dump_on_common_signals(0, 0);
    for (unsigned count = 0;; count++) {
        record(Pump, "count %u level %ld wave %f", count, (long)RECORDER_TWEAK(level),
               sin(count / 50.0));
        if (count == 10) {
            puts("ready");
            (void)fflush(stdout);
        }
        usleep(1000);
    }
}
