// Three threads record into a tiny recorder. With an argument they wait for the file "go" first.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(tiny, 4, "Overwritten at once");
RECORDER(rare, 16, "Each thread's end");

static void *spin(void *argument)
{
    long worker = (long)argument;
    for (long turn = 0; turn < 300000; turn++)
        record(tiny, "worker %ld turn %ld", worker, turn);
    record(rare, "worker %ld done", worker);
    return NULL;
}

int main(int count, char **words)
{
    (void)words;
    alarm(120);
    record(rare, "started");
    puts("ready");
    fflush(stdout);
    while (count > 1 && access("go", F_OK))
        usleep(2000);
    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, spin, (void *)i);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("finished at %lu\n", (unsigned long)recorder_order);
    fflush(stdout);
    while (count > 1 && !access("go", F_OK))
        usleep(2000);
    return 0;
}
