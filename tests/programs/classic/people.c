// Custom conversions and copied objects, for a debugger to show.
#include <stdio.h>
#include <stdlib.h>

#include "flightrec.h"

RECORDER(MAIN, 16, "Main events");

enum mood { CALM, CROSS };
struct point {
    int x, y;
};
typedef struct person {
    unsigned age;
    struct point home;
    enum mood mood;
    short scores[2];
} person_t;

static person_t ada = {36, {1, 2}, CROSS, {8, 9}};

static size_t show(intptr_t trace, const char *format, char *buffer, size_t length, uintptr_t data)
{
    (void)trace, (void)format, (void)data;
    return (size_t)snprintf(buffer, length, "callback");
}

int main(void)
{
    person_t copy = ada;
    struct point path[] = {{1, 2}, {3, 4}};
    recorder_configure_type('t', show);
    recorder_configure_type('M', show);
    record(MAIN, "met %td then %d", &ada, 5);
    record(MAIN, "mood %M nobody %t lost %t", CROSS, NULL, (void *)16);
    record(MAIN, "copy %s", FLIGHTREC_VALUE(person_t, copy));
    record(MAIN, "path %s", FLIGHTREC_ARRAY(struct point, path, 2));
    record(MAIN, "scores %s", FLIGHTREC_ARRAY(short, copy.scores, 2));
    recorder_trace_set("recorder_blob_size=12");
    record(MAIN, "cut %s", FLIGHTREC_ARRAY(struct point, path, 2));
    copy.age = path[0].x = 0;
    abort();
}
