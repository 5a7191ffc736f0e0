// A pool that counts as idle when its queue is empty, though a worker has a task in its hands.
#include <condition_variable>
#include <mutex>
#include <thread>

static std::mutex mutex;
static std::condition_variable changed;
static int queued = 3, in_progress, results;

static void work()
{
    std::unique_lock<std::mutex> lock(mutex);
    while (queued) {
        queued--;
        in_progress++;
        lock.unlock();
        int result = 7;
        lock.lock();
        results += result;
        in_progress--;
    }
    changed.notify_all();
}

static int wait_for_results()
{
    std::unique_lock<std::mutex> lock(mutex);
#ifdef CORRECTED
    changed.wait(lock, [] { return !queued && !in_progress; });
#else
    changed.wait(lock, [] { return !queued; });
#endif
    return results;
}

int main()
{
    std::thread worker(work);
    int total = wait_for_results();
    worker.join();
    return total == 21 ? 0 : 2;
}
