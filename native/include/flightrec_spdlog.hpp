// A sink for spdlog. docs/reference/adapters.md is the manual.
#ifndef FLIGHTREC_SPDLOG_HPP
#define FLIGHTREC_SPDLOG_HPP

#include <spdlog/sinks/sink.h>

#include <memory>
#include <string>

#include "flightrec_sink.hpp"

namespace flightrec
{

// Any number of threads and loggers may share one: it takes no lock.
class spdlog_sink final : public spdlog::sinks::sink
{
  public:
    explicit spdlog_sink(recorder_info *recorder)
        : recorder_(detail::with_room_for_messages(recorder))
    {
    }

    void log(const spdlog::details::log_msg &message) override
    {
        flightrec_log_text(recorder_, level_of(message.level), message.source.filename,
                           message.source.line, message.payload.data(), message.payload.size());
    }

    void flush() override
    {
    }

    // A record has its own time, thread and level, so a logger's pattern would only repeat them.
    void set_pattern(const std::string &) override
    {
    }

    void set_formatter(std::unique_ptr<spdlog::formatter>) override
    {
    }

  private:
    static flightrec_level level_of(spdlog::level::level_enum level)
    {
        static_assert(SPDLOG_LEVEL_TRACE == 0 && SPDLOG_LEVEL_CRITICAL == 5, "the same six levels");
        int number = level;
        return number >= SPDLOG_LEVEL_TRACE && number <= SPDLOG_LEVEL_CRITICAL
                   ? static_cast<flightrec_level>(FLIGHTREC_LEVEL_TRACE + number)
                   : FLIGHTREC_LEVEL_NONE;
    }

    recorder_info *recorder_;
};

} // namespace flightrec

#endif
