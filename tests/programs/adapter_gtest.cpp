// Tests for GoogleTest, of which some fail.
#include <thread>

#include "flightrec_gtest.hpp"

RECORDER(steps, 8, "");
RECORDER(ignored, 8, "");

static auto *listener = flightrec::add_gtest_listener("steps");

struct Fixture : testing::Test {
    void SetUp() override { record(steps, "set up"); }
    void TearDown() override { record(steps, "torn down"); }
};

TEST(Plain, Passes) { record(steps, "passed"); }

TEST_F(Fixture, Fails)
{
    record(ignored, "not asked for");
    std::thread([] { record(steps, "in a thread"); }).join();
    FAIL();
}

TEST(Plain, Skips)
{
    record(steps, "skipped");
    GTEST_SKIP();
}

TEST(Plain, Silent) { FAIL(); }

TEST(Plain, Overflows)
{
    for (int number = 0; number < 20; number++)
        record(steps, "step %d", number);
    throw 1;
}

TEST(Plain, Short)
{
    record(steps, "alone");
    ADD_FAILURE();
}
