import pytest

import flightrec

PRELUDE = """
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include "flightrec.h"
// The emulator's addresses are not the program's.
#if defined(EMULATED) && !defined(LEAVES_RING_FILE)
#define LEAVE_HISTORY() assert(flightrec_save("ready.snapshot") == 0)
#else
#define LEAVE_HISTORY() (void)0
#endif
#define READY() (LEAVE_HISTORY(), puts("ready"), fflush(stdout), alarm(60), pause())
#define IN_THREADS(count, body) do {                                            \\
        static pthread_t threads[count];                                        \\
        for (long t = 0; t < count; t++)                                        \\
            assert(!pthread_create(&threads[t], NULL, body, (void *)t));        \\
        for (long t = 0; t < count; t++)                                        \\
            pthread_join(threads[t], NULL);                                     \\
    } while (0)
__attribute__((unused)) static long mapped_kb(void)
{
#ifdef EMULATED // qemu shows the program its own mappings, but not its own statm
    unsigned long start, end, bytes = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fscanf(maps, "%lx-%lx%*[^\\n]", &start, &end) == 2)
        bytes += end - start;
    fclose(maps);
    return (long)(bytes / 1024);
#endif
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    assert(fscanf(file, "%ld", &pages) == 1);
    fclose(file);
    return pages * (getpagesize() / 1024);
}
"""


@pytest.fixture
def build(lab):
    """Compiles a program with the usual headers and a few helpers."""
    return lambda source, *more, **options: lab.compile(PRELUDE + source, *more, **options)


@pytest.fixture
def recorded(lab, build):
    """Runs a program up to its READY(), and opens its history. `.output` is what it printed."""

    def run(source, *args, env=None, **options):
        left = "ready.snapshot"
        if lab.arch and options.get("link", "static") is None:  # it may lack flightrec_save
            options["flags"] = [*options.get("flags", ()), "-DLEAVES_RING_FILE"]
            left, env = "rings", {**(env or {}), "FLIGHTREC_DIR": "rings"}
        running = lab.start(build(source, **options), *args, env=env)
        recording = flightrec.open(lab.directory / left if lab.arch else running.pid)
        recording.output, recording.errors = running.stdout, running.stderr
        return recording

    return run
