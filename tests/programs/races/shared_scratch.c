// A function that returns a static buffer, in a program that has no lock at all: only its records
// let a scheduler in.
#include "recorder.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

RECORDER(files, 64, "Names made and used");

static const char *name_of(int number)
{
#ifdef CORRECTED
    static _Thread_local char name[16];
#else
    static char name[16];
#endif
    snprintf(name, sizeof name, "%d.part", number);
    return name;
}

static void *store(void *argument)
{
    int number = (int)(intptr_t)argument;
    record(files, "part %d has come", number);
    const char *name = name_of(number);
    record(files, "storing part %d", number);
    if (strtol(name, NULL, 10) != number)
        abort();
    return NULL;
}

int main(void)
{
    pthread_t helper;
    record(files, "storing 2 parts");
    pthread_create(&helper, NULL, store, (void *)2);
    store((void *)1);
    return pthread_join(helper, NULL);
}
