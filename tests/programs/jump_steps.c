// Record 2n-1 is step n of `net`, and record 2n is its echo in `disk`.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(net, 8, "Steps");
RECORDER(disk, 8, "Echoes");

struct request {
    const char *name;
    char tag[8];
    double weight;
};

int calls;

__attribute__((noinline)) int twice(int value)
{
    calls++;
    return 2 * value;
}

__attribute__((noinline)) void work(int step, const struct request *request)
{
    record(net, "step %d of %s, %.1f", step, request->name, request->weight); // NET
    record(disk, "echo %d", getenv("JUMP_VARY") ? (int)getpid() : step);      // DISK
}

__attribute__((noinline)) void pause_here(void)
{
    __asm__ volatile("");
}

int main(void)
{
    alarm(120);
    struct request request = {"job", "abc", 0.5};
    for (int step = 1; step <= 100; step++) {
        work(step, &request);
        if (step == 10)
            pause_here();
    }
    if (getenv("JUMP_ABORT"))
        abort();
    puts("finished");
    return 0;
}
