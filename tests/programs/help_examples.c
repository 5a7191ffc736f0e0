// Has all that the help pages' examples name. It takes a round of records, prints "ready", and
// takes another for each byte of its input. At the end of that it aborts, if it has an argument.
#define _GNU_SOURCE
#include <flightrec.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

RECORDER(MAIN, 256, "");
RECORDER(Noise, 16, "");
RECORDER(net, 256, "");
RECORDER(net_error, 16, "");
RECORDER(SpeedTest, 256, "");
RECORDER_TWEAK_DEFINE(sleep_time, 100, "");

enum mood { CALM, CROSS };
struct person {
    const char *name;
    enum mood mood;
} ada = {"Ada", CROSS};

__attribute__((noinline)) static void parse(const struct person *request, int size)
{
    record(net, "got %s, %d bytes", request->name, size);
}

static void enqueue(int head, int tail);

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int step = 0; step < 20; step++) {
        parse(&ada, step);
        enqueue(0, step);
        record(SpeedTest, "%d %d %d %d", step, 2 * step, step % 3, 20 - step);
    }
    record(net_error, "timeout");
    record(MAIN, "fail x=%g", 2.08741e+09);
    record(MAIN, "done");
    return unused;
}

static void take_a_round(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(worker, NULL);
    puts("ready");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    (void)argv;
    do
        take_a_round();
    while (getchar() != EOF);
    if (argc > 1)
        abort();
}

#line 86 "queue.c"
__attribute__((noinline)) static void enqueue(int head, int tail)
{
    record(Noise, "depth %d", tail - head);
}
