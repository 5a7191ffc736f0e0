// A program with a log function of its own, to which flightrec was added afterwards.
// docs/guides/existing-logging.md shows which lines are new.
#include <flightrec.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

RECORDER(app, 4096, "Everything that is logged");

enum level { LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR };
static enum level verbosity = LEVEL_WARNING;

#define LOG(level, ...) log_message(level, __FILE__, __LINE__, __VA_ARGS__)

static void print_line(const char *format, va_list arguments)
{
    struct timespec now;
    char time_of_day[16];
    timespec_get(&now, TIME_UTC);
    strftime(time_of_day, sizeof time_of_day, "%T", gmtime(&now.tv_sec));
    printf("%s.%06ld ", time_of_day, now.tv_nsec / 1000);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
}

__attribute__((format(printf, 4, 5))) static void log_message(enum level level, const char *file,
                                                              int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flightrec_logv(RECORDER_INFO(app), FLIGHTREC_LEVEL_DEBUG + level, file, line, format,
                   arguments);
    if (level >= verbosity)
        print_line(format, arguments);
    va_end(arguments);
}

static int free_buffers = 3;

static void serve(int request, const char *path)
{
    if (!free_buffers) {
        LOG(LEVEL_ERROR, "no buffer for request %d", request);
        abort();
    }
    free_buffers--;
    if (path[1] == '\0') {
        LOG(LEVEL_DEBUG, "request %d is redirected from %s", request, path);
        return;
    }
    free_buffers++;
    LOG(LEVEL_DEBUG, "request %d got %s, %d buffers free", request, path, free_buffers);
}

int main(void)
{
    LOG(LEVEL_INFO, "starting with %d buffers", free_buffers);
    for (int request = 1; request <= 100; request++)
        serve(request, request % 20 ? "/index.html" : "/");
}
