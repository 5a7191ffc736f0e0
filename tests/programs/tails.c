// Prints the last records, when asked or when it fails in the way that its argument names.
#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "flightrec.h"

RECORDER(log, 64, "");
FLIGHTREC_RECORDER(net, 64, "", FLIGHTREC_SHARED);
RECORDER(noise, 4, "");

static volatile int raced, largest = INT_MAX;

static void *race(void *unused)
{
    raced++;
    return unused;
}

static void on_signal(int number)
{
    flightrec_dump_tail(STDOUT_FILENO, "log", (size_t)(number == SIGUSR1));
}

static unsigned never_shown(const char *text, size_t length, void *output)
{
    (void)text, (void)length, (void)output;
    abort();
}

static void print_tails(uint64_t halfway)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    recorder_show_fn usual = recorder_configure_show(never_shown);
    assert(dup2(STDOUT_FILENO, 300) == 300 && dup2(STDOUT_FILENO, 0) == 0);
    errno = EDOM;
    for (size_t count = 0; count <= 45; count++)
        printf("= %zu\n", flightrec_dump_tail(count % 2 ? 300 : 0, "LOG|net", count));
    printf("= %zu\n", flightrec_dump_tail(1, "log|net", SIZE_MAX));
    printf("= %zu\n", flightrec_dump_tail(1, NULL, 2));
    printf("= %zu\n", flightrec_dump_tail(1, "all", 2));
    printf("= %zu\n", flightrec_dump_tail(1, "(", 2));
    printf("= %zu\n", flightrec_dump_since(1, "log|net", halfway));
    printf("= %zu\n", flightrec_dump_since(1, "noise", halfway));
    printf("= %zu\n", flightrec_dump_since(1, "", flightrec_next_order()));
    flightrec_dump_tail(299, NULL, 5); // not open
    assert(errno == EDOM);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    recorder_configure_show(usual);
    recorder_dump_for("log|net");
}

int main(int count, char **words)
{
    const char *how = words[count - 1];
    uint64_t halfway = 0;
    for (int i = 0; i < 20; i++) {
        halfway = i == 10 ? flightrec_next_order() : halfway;
        record(log, "step %d", i);
        record(net, "long %d %d %d %d %d %d %d %d %s", i, 2, 3, 4, 5, 6, 7, 8, "end");
        record(noise, "noise %d", i);
    }
    if (!strcmp(how, "ask")) {
        print_tails(halfway);
        return 0;
    }
    assert(flightrec_dump_tail_on_failure(STDERR_FILENO, "(", 3) == EINVAL);
    assert(flightrec_dump_tail_on_failure(STDERR_FILENO, "noise", 9) == 0);
    assert(flightrec_dump_tail_on_failure(STDERR_FILENO, "log", 3) == 0);
    assert(strcmp(how, "assert"));
    if (!strcmp(how, "fault"))
        *(volatile int *)(uintptr_t)(8 * count) = 1;
    if (!strcmp(how, "freed")) {
        char *volatile freed = malloc(1);
        free(freed);
        return *freed;
    }
    if (!strcmp(how, "overflow"))
        largest += count;
    if (!strcmp(how, "race")) {
        pthread_t thread;
        pthread_create(&thread, NULL, race, NULL);
        while (!raced)
            usleep(1000);
        race(NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
