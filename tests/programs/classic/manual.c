// What the original's README describes, in C or C++. The first argument picks the program.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(MAIN, 32, "Main events");
RECORDER(MOVES, 1024, "Moving pieces around");
RECORDER(TIMING, 32, "Timing");
RECORDER(MY_TIMING_2, 32, "More timing");
RECORDER(SpeedTest, 32, "As fast as possible");
RECORDER_TWEAK_DEFINE(loops, 600, "Number of iterations")

// ---------------------------------------------------------------- the towers of Hanoi

static const char *const posts[] = {"LEFT", "MIDDLE", "RIGHT"};

static void move(int disks, int from, int to, int spare)
{
    if (disks == 0)
        return;
    move(disks - 1, from, spare, to);
    record(MOVES, "Move disk from %+s to %+s\n", posts[from], posts[to]);
    move(disks - 1, spare, to, from);
}

static int hanoi(void)
{
    record(TIMING, "Begin");
    move(12, 0, 2, 1);
    record(MY_TIMING_2, "End");
    printf("%u\n", recorder_dump_for(".*timing.*"));
    printf("%u\n", recorder_dump_for("MOVES"));
    return 0;
}

// ---------------------------------------------------------------- a crash

static void on_fault(int number)
{
    printf("Signal handler for %d called\n", number);
    exit(0);
}

static int crash(void)
{
    volatile int *volatile nowhere = NULL;
    signal(SIGSEGV, on_fault);
    recorder_dump_on_common_signals(0, 0);
    record(MAIN, "About to write through %p", nowhere);
    *nowhere = 0;
    return 1;
}

// ---------------------------------------------------------------- threads and a background dump

static unsigned finished;

static void *speed(void *fast)
{
    for (intptr_t i = 0; i < RECORDER_TWEAK(loops); i++) {
        if (fast)
            RECORD_FAST(SpeedTest, "Fast %ld", i);
        else
            RECORD(SpeedTest, "Recording %ld", i);
    }
    recorder_ring_fetch_add(finished, 1);
    return NULL;
}

static unsigned shown;

static unsigned count_lines(const char *text, size_t length, void *output)
{
    fprintf((FILE *)output, "%.*s\n", (int)length, text);
    return recorder_ring_add_fetch(shown, 1);
}

static int threads(void)
{
    pthread_t workers[4];
    recorder_configure_output(stdout);
    recorder_configure_show(count_lines);
    recorder_dump_on_common_signals(0, 0);
    for (int i = 0; i < 4; i++)
        pthread_create(&workers[i], NULL, speed, i % 2 ? workers : NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(workers[i], NULL);
    record(MAIN, "%u threads took %ld records each", finished, RECORDER_TWEAK(loops));
    while (!recorder_ring_load(shown))
        usleep(1000);
    recorder_background_dump_stop();
    return 0;
}

// ---------------------------------------------------------------- strings, types and indentation

typedef struct person {
    const char *name;
    unsigned age;
} person_t;

static size_t render_person(intptr_t tracing, const char *format, char *buffer, size_t length,
                            uintptr_t data)
{
    const person_t *person = (const person_t *)data;
    (void)format;
    return (size_t)(tracing ? snprintf(buffer, length, "person(%s,%u)", person->name, person->age)
                            : snprintf(buffer, length, "person(?)"));
}

static int types(void)
{
    static person_t ada = {"Ada", 36};
    char *temporary = strdup("Hello");
    recorder_configure_type('P', render_person);
    recorder_trace_set(getenv("MY_APP_TRACES"));
    record(MAIN, ">Meeting %P and %+P", &ada, &ada);
    record(MAIN, "Saying %s", temporary);
    record(MAIN, "<Leaving");
    free(temporary);
    recorder_dump_for("MAIN");
    return 0;
}

// ---------------------------------------------------------------- a ring with blocking writers

enum { WRITERS = 3, MESSAGES = 300 };
static const char message[] = "a whole message\n";
static const size_t message_size = sizeof message - 1;

RECORDER_RING_DECLARE(letters, char, 100)
RECORDER_RING_DEFINE(letters, char, 100)

static bool wait_for_room(recorder_ring_p ring, ringidx_t from, ringidx_t to)
{
    (void)from;
    while ((intptr_t)(to - recorder_ring_load(ring->reader)) >= (intptr_t)ring->size)
        usleep(50);
    return true;
}

static bool wait_for_commit(recorder_ring_p ring, ringidx_t from, ringidx_t to)
{
    (void)from;
    while ((intptr_t)(recorder_ring_load(ring->commit) - to) < 0)
        usleep(50);
    return true;
}

static bool read_anyway(recorder_ring_p ring, ringidx_t from, ringidx_t to)
{
    (void)ring, (void)from, (void)to;
    return true;
}

static void *write_messages(void *unused)
{
    for (int i = 0; i < MESSAGES; i++) {
        ringidx_t start;
        letters_block_write(message, message_size, wait_for_room, wait_for_commit, &start);
        record(SpeedTest, "Wrote at %lu, number %lu", start,
               recorder_ring_fetch_add(recorder_order, 1));
    }
    return unused;
}

static int ring(void)
{
    pthread_t writers[WRITERS];
    int whole = 0;
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&writers[i], NULL, write_messages, NULL);
    for (int i = 0; i < WRITERS * MESSAGES; i++) {
        char text[sizeof message] = "";
        letters_block_read(text, message_size, NULL, wait_for_commit, read_anyway);
        whole += !strcmp(text, message);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    printf("%d\n", whole);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } programs[] = {
        {"hanoi", hanoi}, {"crash", crash}, {"threads", threads}, {"types", types}, {"ring", ring},
    };
    alarm(20);
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++)
        if (!strcmp(argv[1], programs[i].name))
            return programs[i].run();
    return 2;
}
