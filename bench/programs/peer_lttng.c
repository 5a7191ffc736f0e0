// peer_lttng - THREADS COUNT, under a snapshot session that has enabled the tracepoint.
#define _GNU_SOURCE
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "peer_lttng.h"
#include "timing.h"

TIMED_LOOP(trace, lttng_ust_tracepoint(flightrec_bench, step, i, count))

int main(int argc, char **argv)
{
    if (argc != 4 || !lttng_ust_tracepoint_enabled(flightrec_bench, step))
        return 1;
    printf("%f\n", in_threads(trace, atoi(argv[2]), atol(argv[3])));
}
