// A program that logs with spdlog, to which flightrec was added afterwards.
// docs/guides/existing-logging.md shows which lines are new.
#include <flightrec_spdlog.hpp>
#include <spdlog/spdlog.h>

#include <vector>

RECORDER(app, 4096, "Everything that is logged");

int main()
{
    auto logger = spdlog::default_logger();
    logger->sinks().front()->set_level(logger->level());
    logger->sinks().push_back(std::make_shared<flightrec::spdlog_sink>(RECORDER_INFO(app)));
    logger->set_level(spdlog::level::trace);

    std::vector<int> prices = {120, 80, 45};
    spdlog::info("{} items in the basket", prices.size());
    int total = 0;
    for (size_t item = 0; item <= prices.size(); item++) {
        spdlog::debug("adding item {} to a total of {}", item, total);
        total += prices.at(item);
    }
}
