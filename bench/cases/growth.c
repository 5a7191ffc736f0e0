// growth THREADS RECORDERS RECORDS [wide | idle]: each thread fills each recorder once.
// "wide" gives every record an absurd width, and "idle" waits for the end of its input.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flightrec.h"

static int recorder_count, record_count, width;
static recorder_info **recorders;
static pthread_barrier_t finished;

static void *fill(void *unused)
{
    for (int step = 0; step < record_count; step++) {
        for (int index = 0; index < recorder_count; index++) {
            if (width)
                flightrec_record(recorders[index], "step %*d", width, step);
            else
                flightrec_record(recorders[index], "step %d of %s", step, "many");
        }
    }
    pthread_barrier_wait(&finished); // a thread that ended would hand its rings on
    return unused;
}

int main(int count, char **words)
{
    if (count < 4)
        return 2;
    const char *mode = count > 4 ? words[4] : "";
    int thread_count = atoi(words[1]);
    recorder_count = atoi(words[2]);
    record_count = atoi(words[3]);
    width = strcmp(mode, "wide") == 0 ? 1 << 30 : 0;
    recorders = calloc((size_t)recorder_count, sizeof(recorder_info *));
    for (int index = 0; index < recorder_count; index++) {
        char name[16];
        snprintf(name, sizeof name, "r%d", index);
        recorders[index] = flightrec_create(name, (size_t)record_count, "", FLIGHTREC_PER_THREAD);
    }
    pthread_barrier_init(&finished, NULL, (unsigned)thread_count + 1);
    for (int index = 0; index < thread_count; index++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, fill, NULL) != 0)
            return 1;
    }
    pthread_barrier_wait(&finished);
    puts("ready");
    fflush(stdout);
    return strcmp(mode, "idle") == 0 && getchar() != EOF;
}
