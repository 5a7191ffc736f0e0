// A correct program that uses the library widely, from several threads. Given "overflow" or
// "race", it has a fault of its own, which its checker must still report.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <wchar.h>

#include "checked.h"

enum { THREADS = 4, RECORDS = 400 };

RECORDER(adaptive, 64, "");
FLIGHTREC_RECORDER(shared, 64, "", FLIGHTREC_SHARED);
FLIGHTREC_RECORDER(per_cpu, 64, "", FLIGHTREC_PER_CPU);
FLIGHTREC_RECORDER(per_thread, 2048, "", FLIGHTREC_PER_THREAD);
RECORDER(traced, 8, "");

static pthread_barrier_t start;

static void on_signal(int number)
{
    record(adaptive, "signal %d %s", number, "caught");
}

// Strings that end where their block does, with and without a NUL, and padding that is never set.
static void record_from_heap(recorder_info *to, size_t length)
{
    char *text = malloc(length + 1), *unended = malloc(length), *roomy = malloc(64);
    memset(text, 'x', length);
    text[length] = 0;
    memset(unended, 'y', length);
    strcpy(roomy, "short");
    wchar_t *wide = wcsdup(L"wide");
    struct point {
        int x, y;
    } point = {1, 2};
    flightrec_record(to, "%s", text);
    flightrec_record(to, "%s", roomy);
    flightrec_record(to, "%.*s %ls", (int)length, unended, wide);
    flightrec_record(to, "%s %f", FLIGHTREC_VALUE(struct point, point), 0.5);
    free(text);
    free(unended);
    free(roomy);
    free(wide);
}

static void *work(void *number)
{
    uintptr_t writer = (uintptr_t)number;
    recorder_info *all[] = {RECORDER_INFO(adaptive), RECORDER_INFO(shared), RECORDER_INFO(per_cpu),
                            RECORDER_INFO(per_thread)};
    pthread_barrier_wait(&start);
    for (unsigned i = 1; i <= RECORDS; i++) {
        write_checked(all[i % 4], writer, i, 0);
        record_from_heap(all[i / 4 % 4], i % 150 + 1);
        if (i % 16 == 0) {
            recorder_info *made = flightrec_create("made", 16, "", FLIGHTREC_DEFAULT);
            record_from_heap(made, i);
            flightrec_destroy(made);
            record(traced, "%lu at %u: %s", writer, i, "traced");
            raise(SIGUSR1);
            usleep(100);
        }
        if (i % 200 == 50 * writer)
            recorder_dump();
    }
    return NULL;
}

static int raced;

static void *race(void *unused)
{
    record(adaptive, "before %s", "the race");
    raced++;
    usleep(20000);
    return unused;
}

int main(int count, char **words)
{
    alarm(240);
    const char *fault = count > 1 ? words[1] : "";
    if (strcmp(fault, "overflow") == 0) {
        char *volatile block = malloc(4);
        record(adaptive, "%d", block[count + 2]);
    }
    signal(SIGUSR1, on_signal);
    recorder_trace_set("traced");
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, strcmp(fault, "race") ? work : race, (void *)i);
    REQUIRE(flightrec_save("snapshot") == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    int status = 0;
    if (fork() == 0)
        record_from_heap(RECORDER_INFO(adaptive), 7);
    else
        wait(&status);
    recorder_dump();
    return status != 0;
}
