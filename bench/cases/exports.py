"""A million records as timelines, beside their text dump."""

from harness import Row, seconds

PROGRAM = r"""
#include <pthread.h>
#include <stdlib.h>
#include "flightrec.h"
RECORDER(work, 1000000, "");
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
__attribute__((noinline)) static void traced(void) { __asm__ volatile(""); }
int main(int argc, char **argv)
{
    for (int i = 0; argc > 1 && i < 500000; i++) {
        if (argv[1][0] == 'r') {
            record(work, "sent %d bytes to %d", i, i % 7);
            record(work, "got %d after %f ms", i, i * 0.25);
        } else if (argv[1][0] == 'l') {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        } else {
            traced();
        }
    }
    abort();
}
"""


def run(bench):
    lab = bench.lab
    program = lab.compile(
        PROGRAM, flags=["-finstrument-functions"], tracers=["threads", "functions"]
    )
    output = lab.directory / "output"

    def measure(*args):
        def once():
            took = seconds(lambda: lab.flightrec(*args, "-o", output))
            with output.open("rb") as lines:
                assert sum(1 for _ in lines) >= 1_000_000
            output.unlink()
            return took

        return once

    for work in ("records", "locks", "calls"):
        core = lab.core(program, work, env={"FLIGHTREC_TRACER_SIZE": 1_000_100})
        bench.compare(
            f"Exporting a million {work if work == 'records' else f'records of {work}'}",
            "s",
            Row("dump", measure("dump", core)),
            Row("perfetto", measure("export", core, "--format", "perfetto"), ratio=4),
            Row("paje", measure("export", core, "--format", "paje"), ratio=4),
            rounds=3,
        )
        core.unlink()
