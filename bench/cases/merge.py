"""Merging a thousand sources."""

from __future__ import annotations

import sys
import time

from harness import Bench, Row

_SOURCES, _EACH = 1000, 300

_PROGRAM = r"""
#include "flightrec.h"
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
RECORDER(work, 512, "");
int main(int count, char **words) {
    int sources = atoi(words[count - 2]), each = atoi(words[count - 1]), gate[2];
    if (pipe(gate)) return 1;
    for (int child = 0; child < sources; child++) {
        if (fork()) continue;
        // All have begun before any ends, so that the merge has them all open at once.
        char path[32];
        record(work, "step %d", 0);
        close(gate[1]);
        if (read(gate[0], path, 1)) return 1;
        for (int step = 1; step < each; step++) record(work, "step %d", step);
        snprintf(path, sizeof path, "%d.saved", child);
        return flightrec_save(path);
    }
    close(gate[1]);
    while (wait(NULL) > 0) {}
}"""

#: Prints the peak resident size of a command, in kilobytes.
_PEAK = """import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run(bench: Bench) -> None:
    lab = bench.lab
    lab.run(lab.compile(_PROGRAM), _SOURCES, _EACH)
    command = (
        "flightrec",
        "merge",
        *lab.directory.glob("*.saved"),
        "--recorder",
        "work",
        "-o",
        "out",
    )
    start = time.perf_counter()
    peak = int(lab.run(sys.executable, "-c", _PEAK, *command).stdout) / 1024
    took = time.perf_counter() - start
    if (lab.directory / "out").read_text().count("\n") != _SOURCES * _EACH:
        raise AssertionError("the timeline lacks records")
    title = f"Merging {_SOURCES:,} sources of {_EACH} records, with 64 descriptors"
    bench.compare(title, "MB", Row("peak memory", lambda: peak, most=200), rounds=1)
    bench.compare(title, "s", Row("time", lambda: took), rounds=1)
