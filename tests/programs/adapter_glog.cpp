// Logs through glog, up to a failed check.
#include "flightrec_glog.hpp"

RECORDER(levels, 16, "");
RECORDER(full, 1000, "");

int main(int count, char **words)
{
    google::InitGoogleLogging(words[0]);
    FLAGS_logtostderr = true;
    {
        flightrec::glog_sink full(RECORDER_INFO(full));
        google::AddLogSink(&full);
        for (int number = 0; number < 3500; number++)
            LOG(INFO) << std::string(196, '0') << 1000 + number;
    }
    flightrec::glog_sink sink(RECORDER_INFO(levels));
    google::AddLogSink(&sink);
#line 10 "net/peer.cpp"
    LOG(INFO) << "> 100%s";
    LOG(WARNING) << "two\nlines";
    LOG(ERROR) << std::string(20000, 'x');
    CHECK_EQ(count, 2) << "no argument";
}
