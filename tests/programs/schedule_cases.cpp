// What the C++ library builds on futexes and clocks. It prints what the threads' order decided.
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <latch>
#include <thread>

using namespace std::chrono_literals;

static std::mutex mutex;
static unsigned digest;

static int note(int value)
{
    std::lock_guard guard(mutex);
    digest = digest * 31 + static_cast<unsigned>(value);
    return value;
}

extern "C" __attribute__((noinline)) void before_notifying()
{
    note(9);
}

int main()
{
    std::latch ready(2);
    std::atomic<int> stage = 0;
    std::promise<int> promise;
    std::condition_variable changed;
    auto work = [&](int me) {
        static int first = note(me);
        ready.arrive_and_wait();
        return note(first + me);
    };
    std::unique_lock lock(mutex, std::defer_lock);
    std::thread thread([&] {
        work(1);
        stage.wait(0);
        promise.set_value(note(5));
        stage.wait(1);
        before_notifying();
        changed.notify_one();
    });
    work(2);
    stage = 1;
    stage.notify_one();
    assert(promise.get_future().get() == 5);
    lock.lock();
    stage = 2;
    stage.notify_one();
    bool is_in_time = changed.wait_for(lock, 600ms) == std::cv_status::no_timeout;
    lock.unlock();
    thread.join();
    std::printf("%x %s\n", digest, is_in_time ? "in time" : "late");
}
