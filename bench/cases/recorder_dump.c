// Prints the milliseconds that a million lines take: `recorder_dump dump|snprintf integers|mixed`.
// The dump goes to the file "lines"; snprintf only fills a buffer.
#include "recorder.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum { COUNT = 1000000 };
RECORDER(net, COUNT, "");

#define INTEGERS(i) "sent %d bytes to %d", i, 3 * (i)
#define MIXED(i) "%s took %.3f ms, flags %#x", name, (i) / 8.0, (unsigned)(i)
#define LINE_(i, format, ...)                                                                      \
    snprintf(line, sizeof line, "[%d %d.%06d] %s: " format "\n", (i) + 1, 0, (i) / 50, name,       \
             __VA_ARGS__)
#define LINE(...) LINE_(__VA_ARGS__)
#define RECORD_NET(...) record(net, __VA_ARGS__)

static const char *volatile name = "net";

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_snprintf(bool mixed)
{
    char line[128];
    long size = 0;
    double start = milliseconds();
    for (int i = 0; i < COUNT; i++)
        size += mixed ? LINE(i, MIXED(i)) : LINE(i, INTEGERS(i));
    return size > COUNT ? milliseconds() - start : -1;
}

static double time_dump(bool mixed)
{
    for (int i = 0; i < COUNT; i++)
        mixed ? RECORD_NET(MIXED(i)) : RECORD_NET(INTEGERS(i));
    recorder_configure_output(fopen("lines", "w"));
    double start = milliseconds();
    recorder_dump();
    return milliseconds() - start;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    bool mixed = strcmp(argv[2], "mixed") == 0;
    printf("%f\n", strcmp(argv[1], "dump") == 0 ? time_dump(mixed) : time_snprintf(mixed));
    return 0;
}
