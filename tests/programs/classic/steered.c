// A program to steer from outside. It takes a step for each line of input, or three with no input.
#include <stdio.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(MAIN, 16, "Main events");
RECORDER(Noise, 16, "Frequent events");
RECORDER_TWEAK_DEFINE(sleep_time, 100, "A pause")

__attribute__((constructor)) static void construct(void)
{
    record(MAIN, "constructed with %ld", RECORDER_TWEAK(sleep_time));
}

__attribute__((noinline)) void step(int number)
{
    record(Noise, "noise %d", number);
    record(MAIN, "step %d sleeps %ld", number, RECORDER_TWEAK(sleep_time));
}

int main(int argc, char **argv)
{
    (void)argv;
    alarm(60);
    for (int number = 1; argc > 1 || number <= 3; number++) {
        if (argc > 1) {
            printf("ready %d\n", number);
            fflush(stdout);
            if (getchar() == EOF)
                break;
        }
        step(number);
    }
    return 0;
}
