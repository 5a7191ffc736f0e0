// Leaves a core with numbers to plot. Arguments: how many records, and a specification.
#include <math.h>
#include <stdlib.h>

#include "recorder.h"

RECORDER(SpeedTest, 1000000, "Speed of the loop");
RECORDER(Odd, 16, "Awkward values");
RECORDER(Quiet, 16, "");

int main(int count, char **words)
{
    int records = count > 1 ? (int)strtol(words[1], NULL, 10) : 5000;
    recorder_trace_set(count > 2 ? words[2] : NULL);
    for (int i = 0; i < records; i++) {
        double spike = i == 1234 ? 900.5 : i == 3000 ? -70.25 : 0;
        record(SpeedTest, "iteration %d took %f ns", i % 500, spike ? spike : 100 + i % 7);
    }
    const double reals[] = {1, NAN, 1.7e308, INFINITY, 1.7e308, -1.7e308, -INFINITY, NAN};
    for (unsigned i = 0; i < sizeof reals / sizeof *reals; i++)
        record(Odd, "%f %llu %u %s %f", reals[i], ~0ULL - i, -1, "text", NAN);
    abort();
}
