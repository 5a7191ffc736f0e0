// Prints the records of each test of GoogleTest that fails. docs/reference/adapters.md is the
// manual.
#ifndef FLIGHTREC_GTEST_HPP
#define FLIGHTREC_GTEST_HPP

#include <gtest/gtest.h>

#include <cstdio>
#include <string>
#include <unistd.h>
#include <utility>

#include "flightrec.h"

namespace flightrec
{

class gtest_listener : public testing::EmptyTestEventListener
{
  public:
    explicit gtest_listener(std::string pattern = "all") : pattern_(std::move(pattern))
    {
    }

    void OnTestStart(const testing::TestInfo &) override
    {
        first_order_ = flightrec_next_order();
    }

    // Listeners hear of an end in reverse, so the records come before the line that says FAILED.
    void OnTestEnd(const testing::TestInfo &test) override
    {
        if (!test.result()->Failed())
            return;
        std::printf("[ RECORDS  ] %s.%s\n", test.test_suite_name(), test.name());
        std::fflush(stdout);
        if (!flightrec_dump_since(STDOUT_FILENO, pattern_.c_str(), first_order_))
            std::puts("(none)");
    }

  private:
    std::string pattern_;
    uint64_t first_order_ = 0;
};

// GoogleTest owns the listener. This works before main too, for those who link gtest_main.
inline gtest_listener *add_gtest_listener(std::string pattern = "all")
{
    auto *listener = new gtest_listener(std::move(pattern));
    testing::UnitTest::GetInstance()->listeners().Append(listener);
    return listener;
}

} // namespace flightrec

#endif
