// A sink for glog, from its version 0.6 on. docs/reference/adapters.md is the manual.
#ifndef FLIGHTREC_GLOG_HPP
#define FLIGHTREC_GLOG_HPP

#include <glog/logging.h>

#include "flightrec_sink.hpp"

namespace flightrec
{

// Give it to google::AddLogSink, or to LOG_TO_SINK.
class glog_sink final : public google::LogSink
{
  public:
    explicit glog_sink(recorder_info *recorder)
        : recorder_(detail::with_room_for_messages(recorder))
    {
    }

    glog_sink(const glog_sink &) = delete;
    glog_sink &operator=(const glog_sink &) = delete;

    // Else glog would call it after its end.
    ~glog_sink() override
    {
        google::RemoveLogSink(this);
    }

    using google::LogSink::send;
    void send(google::LogSeverity severity, const char *path, const char *, int line,
              const google::LogMessageTime &, const char *text, size_t length) override
    {
        flightrec_log_text(recorder_, level_of(severity), path, line, text, length);
    }

  private:
    static flightrec_level level_of(google::LogSeverity severity)
    {
        return severity >= google::GLOG_FATAL     ? FLIGHTREC_LEVEL_CRITICAL
               : severity == google::GLOG_ERROR   ? FLIGHTREC_LEVEL_ERROR
               : severity == google::GLOG_WARNING ? FLIGHTREC_LEVEL_WARNING
                                                  : FLIGHTREC_LEVEL_INFO;
    }

    recorder_info *recorder_;
};

} // namespace flightrec

#endif
