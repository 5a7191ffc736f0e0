// stepped CASE: a writer and a rival, each of which runs only when soak/inside_gdb.py lets it.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "checked.h"
#include "slow_path/registry.h"
#include "store/threads.h"

enum { WRITER, RIVAL, HANDLER, SIZE = 8, LAP = 240 };

RECORDER(stepped, SIZE, "");

uint64_t finished[3];
static struct frec_thread *rival;

#define MARK(name)                                                                                 \
    __attribute__((noipa)) void name(void)                                                         \
    {                                                                                              \
    }
MARK(before)
MARK(after)
MARK(lapped)
MARK(handled)

static void write_one(unsigned writer, enum shape shape, bool marked)
{
    char text[TEXT_ROOM];
    text_of(seal_of(writer, finished[writer] + 1, 0), text);
    if (marked)
        before();
    write_shaped(RECORDER_INFO(stepped), shape, writer, finished[writer] + 1, 0, text);
    finished[writer]++;
    if (marked)
        after();
}

// Enough to go round the slots and the copied bytes of any lane.
static void *lap_for_ever(void *unused)
{
    for (;; lapped()) {
        for (int i = 0; i < LAP; i++)
            write_one(RIVAL, i % 8 ? STRING : LONG, false);
        rival = frec_listed_thread();
    }
    return unused;
}

static void on_signal(int number)
{
    (void)number;
    write_one(HANDLER, PLAIN, false);
    write_one(HANDLER, LONG, false);
    handled();
}

static void *write_for_ever(void *name)
{
    enum shape shape = strstr(name, "long")     ? LONG
                       : strstr(name, "string") ? STRING
                       : strstr(name, "logged") ? LOGGED
                       : strstr(name, "fast")   ? FAST
                                                : PLAIN;
    for (unsigned trial = 0;; trial++) {
        // A different number each time, so that the end of the ring is met everywhere.
        for (unsigned i = 0; i < SIZE + trial % 5; i++)
            write_one(WRITER, i ? PLAIN : shape, false);
        // Stepping takes so long that every record would otherwise compare the clocks.
        struct frec_thread *self = frec_listed_thread();
        self->clock_span = self->clock_window = strstr(name, "clock") ? 0 : UINT64_MAX / 2;
        if (strstr(name, "takeover"))
            for (struct frec_lane *lane = frec_entry_of(RECORDER_INFO(stepped))->lanes; lane;
                 lane = lane->next)
                lane->owner = rival;
        write_one(WRITER, shape, true);
    }
    return NULL;
}

static pthread_barrier_t both;

static void *start_rival(void *unused)
{
    pthread_barrier_wait(&both);
    return lap_for_ever(unused);
}

int main(int count, char **words)
{
    REQUIRE(count == 2);
    signal(SIGUSR1, on_signal);
    pthread_t thread;
    pthread_barrier_init(&both, NULL, 2);
    pthread_create(&thread, NULL, start_rival, NULL);
    pthread_barrier_wait(&both);
    write_for_ever(words[1]);
}
