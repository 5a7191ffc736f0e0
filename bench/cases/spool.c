// Records at a steady rate, in bursts, and prints what a record cost: spool COUNT PER_SECOND.
// It starts at the first line of input.
#include "recorder.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SLOTS = 1000000, BURST = 1000, NS_PER_SECOND = 1000000000 };

RECORDER(stream, SLOTS, "A million slots");

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    int64_t total = strtoll(words[1], NULL, 10), per_second = strtoll(words[2], NULL, 10);
    puts("ready");
    fflush(stdout);
    getchar();
    int64_t start = now_ns(), busy = 0;
    for (int64_t done = 0; done < total;) {
        int64_t due = start + done * NS_PER_SECOND / per_second;
        struct timespec until = {due / NS_PER_SECOND, due % NS_PER_SECOND};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        int64_t before = now_ns();
        for (int i = 0; i < BURST; i++, done++)
            record(stream, "request %lld took %d us", (long long)done, i);
        if (done > SLOTS) // the first lap pays for its pages
            busy += now_ns() - before;
    }
    printf("%f\n", (double)busy / (double)(total - SLOTS));
}
