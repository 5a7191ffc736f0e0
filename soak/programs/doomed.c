// doomed LEDGER PAUSE: three threads record until they are killed, resting PAUSE microseconds after
// each record. LEDGER is a file with each one's count of finished records.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "checked.h"

enum { THREADS = 3 };

#ifndef SIZE
#define SIZE 200
#endif
RECORDER(doomed, SIZE, "");

static uint64_t *ledger;
static unsigned pause_us;

static void *write_for_ever(void *number)
{
    uintptr_t writer = (uintptr_t)number;
    for (uint64_t count = 1;; count++) {
        write_checked(RECORDER_INFO(doomed), writer, count, 0);
        __atomic_store_n(&ledger[writer], count, __ATOMIC_RELEASE);
        if (pause_us)
            usleep(pause_us);
    }
    return NULL;
}

int main(int count, char **words)
{
    REQUIRE(count == 3);
    alarm(600);
    pause_us = (unsigned)atoi(words[2]);
    ledger = mmap(NULL, THREADS * sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED,
                  open(words[1], O_RDWR), 0);
    REQUIRE(ledger != MAP_FAILED);
    dprintf(1, "ready\n");
    pthread_t thread;
    for (uintptr_t i = 1; i < THREADS; i++)
        pthread_create(&thread, NULL, write_for_ever, (void *)i);
    write_for_ever(0);
}
