// Does what daemons and thread pools do while it is traced. The first argument names the way.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(MAIN, 8, "Main events");

enum { DESCRIPTORS = 300 };

static void close_all(void)
{
    for (int descriptor = 3; descriptor < DESCRIPTORS; descriptor++)
        close(descriptor);
}

// Under every number that the library may have had.
static void open_own_file(void)
{
    assert(open("own", O_WRONLY | O_CREAT | O_APPEND, 0600) == 3);
    for (int descriptor = 4; descriptor < DESCRIPTORS; descriptor++)
        assert(dup(3) == descriptor);
}

static void write_own_file(void)
{
    for (int descriptor = 3; descriptor < DESCRIPTORS; descriptor++)
        assert(write(descriptor, ".", 1) == 1);
}

static void become_daemon(const char *way)
{
    recorder_trace_set("MAIN:@output=log");
    record(MAIN, "before");
    close_all();
    if (!strcmp(way, "removed")) // its inode is free for the next file
        unlink("log");
    open_own_file();
    if (!strcmp(way, "redirected"))
        recorder_trace_set("@output_append=log");
    assert(chdir("/") == 0);
    record(MAIN, "after");
    write_own_file();
    recorder_configure_output(NULL);
    recorder_dump_for("recorder_warning");
}

static void replace_stream(void)
{
    recorder_trace_set("MAIN:@output=log");
    fclose(recorder_configure_output(NULL));
    recorder_configure_output(fopen("own", "w"));
    record(MAIN, "in the program's stream");
}

static unsigned show(const char *text, size_t length, void *output)
{
    (void)output;
    return (unsigned)write(STDERR_FILENO, text, length);
}

static void *work_while_cancelled(void *way)
{
    pthread_cancel(pthread_self());
    if (!strcmp(way, "hook"))
        recorder_configure_show(show);
    recorder_trace_set(strcmp(way, "file") ? "MAIN" : "MAIN=a:MAIN:@output=log");
    record(MAIN, "traced %d", 1);
    recorder_dump();
    if (!strcmp(way, "crash"))
        *(volatile int *)way = *(volatile int *)16;
    *(char *)way = '\0';
    pthread_testcancel();
    return NULL;
}

static void cancel(char *way)
{
    pthread_t thread;
    void *result = NULL;
    recorder_dump_on_signal(SIGSEGV);
    pthread_create(&thread, NULL, work_while_cancelled, way);
    pthread_join(thread, &result);
    printf("%s, %s\n", *way ? "cut short" : "finished",
           result == PTHREAD_CANCELED ? "cancelled" : "not cancelled");
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "daemon"))
        become_daemon(argv[argc - 1]);
    else if (!strcmp(argv[1], "stream"))
        replace_stream();
    else
        cancel(argv[argc - 1]);
    return 0;
}
