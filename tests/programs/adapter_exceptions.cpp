// Reaches std::terminate in the way that its argument names.
#include <stdexcept>
#include <thread>

#include "flightrec_exceptions.hpp"

RECORDER(steps, 8, "");

namespace shop {
template <class T> struct sold_out : std::runtime_error {
    using std::runtime_error::runtime_error;
};
}

static void fail(const std::string &how)
{
    if (how == "number")
        throw 42;
    if (how == "text")
        throw "plain text";
    if (how == "none")
        std::terminate();
    throw shop::sold_out<int>("100%s " + std::string(300, 'x'));
}

static void promise_not_to(const std::string &how) noexcept { fail(how); }

int main(int, char **words)
{
    flightrec::record_uncaught_exceptions();
    flightrec::record_uncaught_exceptions();
    flightrec_dump_tail_on_failure(2, "steps|uncaught", 2);
    record(steps, "first");
    record(steps, "last");
    std::string how = words[1];
    if (how == "thread")
        std::thread(fail, how).join();
    if (how == "noexcept")
        promise_not_to(how);
    fail(how);
}
