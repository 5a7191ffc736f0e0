// peer_spdlog - THREADS COUNT: debug messages that go only to the backtrace ring.
#include "timing.h"

#include <spdlog/spdlog.h>

TIMED_LOOP(to_backtrace, spdlog::debug("{} of {}", i, count))

int main(int, char **argv)
{
    spdlog::enable_backtrace(1024);
    printf("%f\n", in_threads(to_backtrace, atoi(argv[2]), atol(argv[3])));
}
