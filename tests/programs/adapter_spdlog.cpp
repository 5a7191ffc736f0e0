// Logs through spdlog, and saves the history.
#include <spdlog/async.h>
#include <spdlog/spdlog.h>

#include "flightrec_spdlog.hpp"

RECORDER(levels, 16, "");
RECORDER(full, 1000, "");
RECORDER(queued, 8, "");
FLIGHTREC_RECORDER_WITHOUT_STRINGS(discreet, 8, "");

int main()
{
    record(levels, "before any sink"); // so the recorders have their lanes already
    spdlog::logger log("log", std::make_shared<flightrec::spdlog_sink>(RECORDER_INFO(levels)));
    log.set_pattern("[%l] %v");
    log.set_level(spdlog::level::trace);
    for (int level = 0; level < 6; level++)
        log.log(spdlog::source_loc("net/peer.cpp", 10 + level, "send"),
                spdlog::level::level_enum(level), "> {} 100%s", level);
    log.info(std::string("two\nlines\0and more", 18));
    log.info(std::string(60000, 'x'));

    spdlog::logger full("full", std::make_shared<flightrec::spdlog_sink>(RECORDER_INFO(full)));
    for (int number = 0; number < 3500; number++)
        full.info("{:0200}", number);

    auto wordless = std::make_shared<flightrec::spdlog_sink>(RECORDER_INFO(discreet));
    spdlog::logger("discreet", wordless).error("password {}", "opensesame");

    auto pool = std::make_shared<spdlog::details::thread_pool>(16, 1);
    auto sink = std::make_shared<flightrec::spdlog_sink>(RECORDER_INFO(queued));
    std::make_shared<spdlog::async_logger>("queued", sink, pool)->warn("from the queue");
    pool.reset();
    return flightrec_save("saved");
}
