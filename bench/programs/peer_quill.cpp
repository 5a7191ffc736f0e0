// peer_quill burst|sustained THREADS COUNT, or silence MICROSECONDS COUNT.
// It has the default queue and a file sink.
#include "silence.h"

#include <quill/Backend.h>
#include <quill/Frontend.h>
#include <quill/LogMacros.h>
#include <quill/Logger.h>
#include <quill/sinks/FileSink.h>

static quill::Logger *logger;

TIMED_LOOP(log_only, LOG_INFO(logger, "{} of {}", i, count))
AFTER_SILENCES(after_silences, LOG_INFO(logger, "{} of {}", i, count))

// Only the logging thread's own time counts; the backend catches up between bursts.
static double bursts(long count)
{
    enum { BURST = 2000 };
    quill::Frontend::preallocate();
    double taken = 0;
    for (long done = 0; done < count; done += BURST) {
        double start = now_ns();
        for (long i = 0; i < BURST; i++)
            LOG_INFO(logger, "{} of {}", i, count);
        taken += now_ns() - start;
        logger->flush_log();
    }
    return taken;
}

// Until the last line is written, as the queue would otherwise only grow.
static double sustained(long count)
{
    double start = now_ns();
    log_only(count);
    logger->flush_log();
    return now_ns() - start;
}

int main(int, char **argv)
{
    // A backend that spins would take one of the two processors from the threads being measured.
    quill::BackendOptions options;
    options.sleep_duration = std::chrono::microseconds(500);
    options.error_notifier = [](const std::string &) {};
    quill::Backend::start(options);
    logger = quill::Frontend::create_or_get_logger(
        "bench", quill::Frontend::create_or_get_sink<quill::FileSink>("quill.log"));
    if (strcmp(argv[1], "silence") == 0) {
        after_silences(atol(argv[2]), atol(argv[3]));
        return pause();
    }
    timed_loop *loop = strcmp(argv[1], "burst") == 0 ? bursts : sustained;
    printf("%f\n", in_threads(loop, atoi(argv[2]), atol(argv[3])));
}
