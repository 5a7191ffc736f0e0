// Prints the nanoseconds of one call of a log function: `log_function logv|vsnprintf SHAPE`.
#define _GNU_SOURCE
#include "../programs/timing.h"
#include "flightrec.h"

RECORDER(server_log, 4096, "");

static bool formats;
static char text[1024], changeable[] = "Sent %ld bytes to client %d\n";
static const char *volatile peer = "203.0.113.7:51234", *volatile key = "user:1000:profile";

__attribute__((noinline, format(printf, 3, 4))) static void log_at(const char *file, int line,
                                                                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (formats)
        vsnprintf(text, sizeof text, format, arguments);
    else
        flightrec_logv(RECORDER_INFO(server_log), FLIGHTREC_LEVEL_INFO, file, line, format,
                       arguments);
    va_end(arguments);
}
#define LOG(...) log_at("src/networking.c", __LINE__, __VA_ARGS__)

TIMED_LOOP(integers, LOG("Sent %ld bytes to client %d\n", i, 17))
TIMED_LOOP(string, LOG("Accepted %s as client %ld\n", peer, i))
TIMED_LOOP(buffer, LOG(changeable, i, 17))
TIMED_LOOP(mixed, LOG("%s read %s: %ld bytes in %.3f ms, flags %#x\n", peer, key, i, 0.125, 6U))

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    formats = strcmp(argv[1], "vsnprintf") == 0;
    timed_loop *loop = strcmp(argv[2], "integers") == 0 ? integers
                       : strcmp(argv[2], "string") == 0 ? string
                       : strcmp(argv[2], "buffer") == 0 ? buffer
                                                        : mixed;
    printf("%f\n", in_threads(loop, 1, 1000000));
    if (formats)
        fputs(text, stderr);
    else
        recorder_dump_for("server_log");
    return 0;
}
