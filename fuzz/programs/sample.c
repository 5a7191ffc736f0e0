// Uses each kind of thing that a history can hold, saves it, and aborts once its input ends. The
// readers' fuzzers damage what it leaves. An argument chooses one part, which is quicker to read.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "flightrec.h"

RECORDER(MAIN, 16, "Values of each kind");
FLIGHTREC_RECORDER(shared, 4, "Goes round", FLIGHTREC_SHARED);
FLIGHTREC_RECORDER(own, 4, "A lane for each thread", FLIGHTREC_PER_THREAD);
RECORDER(wave, 8, "Is exported");
RECORDER_TWEAK_DEFINE(knob, -7, "A knob");

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < 6; i++) {
        record(shared, "%d %s %d %d %d", i, "lap", 2, 3, 4);
        RECORD_FAST(own, "fast %d", i);
        record(wave, "%d %f", i, i / 2.0);
    }
    return unused;
}

void write_braces(recorder_info *to);

static void values(void)
{
    struct point {
        int x, y;
    } point = {1, 2};
    errno = ENOENT;
    record(MAIN, "%s %+s %ls %m", "copied", "permanent", L"wide");
    record(MAIN, "%*.*f %p %s %c", 8, 2, 0.1, &held, FLIGHTREC_VALUE(struct point, point), 'c');
    flightrec_record(flightrec_create("made", 4, "At run time", FLIGHTREC_DEFAULT), "%d", 1);
    flightrec_logf(RECORDER_INFO(MAIN), FLIGHTREC_LEVEL_WARNING, "log.c", 1, "%s %d", "logged", 2);
    flightrec_log_text(RECORDER_INFO(MAIN), FLIGHTREC_LEVEL_INFO, NULL, 0, "text", 4);
    record(MAIN, "%s", FLIGHTREC_SECRET("secret"));
    write_braces(RECORDER_INFO(MAIN));
}

static void spans(void)
{
    flightrec_record_stacks(RECORDER_INFO(MAIN), 2);
    flightrec_record_counters(RECORDER_INFO(MAIN), "task-clock");
    pthread_mutex_lock(&held);
    FLIGHTREC_SPAN(MAIN, "span %d", 1);
}

static void lanes(void)
{
    recorder_trace_set("recorder_export_size=8:wave=step,half");
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    record(own, "last");
}

static void *hold_a_while(void *unused)
{
    pthread_mutex_lock(&held);
    usleep(2000);
    pthread_mutex_unlock(&held);
    return unused;
}

// For a schedule, the kernel's events, and an incident at the end of the span.
static void watched(void)
{
    FLIGHTREC_SPAN(MAIN, "slow %d", 1);
    pthread_t thread;
    pthread_create(&thread, NULL, hold_a_while, NULL);
    hold_a_while(NULL);
    pthread_join(thread, NULL);
}

int main(int count, char **words)
{
    alarm(100);
    if (count < 2 || !strcmp(words[1], "spans"))
        spans();
    if (count < 2 || !strcmp(words[1], "values"))
        values();
    if (count < 2 || !strcmp(words[1], "lanes"))
        lanes();
    if (count == 2 && !strcmp(words[1], "watched"))
        watched();
    flightrec_await_incident();
    flightrec_save("own.snapshot");
    puts("ready");
    fflush(stdout);
    getchar();
    abort();
}
