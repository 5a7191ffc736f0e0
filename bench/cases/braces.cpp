// braces MODE COUNT: a {} statement or `record` with the same arguments. It prints the cost, and
// dumps its records.
#include "../programs/timing.h"
#include "flightrec.h"
#include "flightrec.hpp"

RECORDER(MAIN, 1024, "Fits the cache");

static std::string peer = "thirty-two bytes of text to copy";
static std::string_view view = peer;

TIMED_LOOP(record_integers, record(MAIN, "%ld of %ld", i, count))
TIMED_LOOP(braces_integers, FLIGHTREC_INFO(MAIN, "{} of {}", i, count))
TIMED_LOOP(record_string, record(MAIN, "%ld to %s in %.1f", i, peer, 0.5))
TIMED_LOOP(braces_string, FLIGHTREC_INFO(MAIN, "{} to {} in {:.1f}", i, peer, 0.5))
TIMED_LOOP(record_view, record(MAIN, "%ld to %.*s", i, static_cast<int>(view.size()), view.data()))
TIMED_LOOP(braces_view, FLIGHTREC_INFO(MAIN, "{} to {}", i, view))
TIMED_LOOP(record_eight, record(MAIN, "%ld %ld %ld %ld %ld %ld %ld %ld", i, i, i, i, i, i, i, i))
TIMED_LOOP(braces_eight, FLIGHTREC_INFO(MAIN, "{} {} {} {} {} {} {} {}", i, i, i, i, i, i, i, i))

int main(int argc, char **argv)
{
    static const struct {
        std::string_view name;
        timed_loop *loop;
    } modes[] = {{"record integers", record_integers}, {"braces integers", braces_integers},
                 {"record string", record_string},     {"braces string", braces_string},
                 {"record view", record_view},         {"braces view", braces_view},
                 {"record eight", record_eight},       {"braces eight", braces_eight}};
    for (const auto &mode : modes)
        if (argc == 3 && mode.name == argv[1])
            printf("%f\n", in_threads(mode.loop, 1, atol(argv[2])));
    recorder_dump_for("MAIN");
}
