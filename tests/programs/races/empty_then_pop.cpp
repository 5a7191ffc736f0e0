// A container whose every method is thread-safe, but not two of them in a row.
#include "recorder.h"

#include <mutex>
#include <thread>
#include <vector>

RECORDER(tasks, 64, "Tasks taken");

class Tasks {
    std::mutex mutex;
    std::vector<int> items{1, 2, 3, 4, 5, 6};

  public:
    bool empty()
    {
        std::lock_guard<std::mutex> guard(mutex);
        return items.empty();
    }

    int pop()
    {
        std::lock_guard<std::mutex> guard(mutex);
#ifdef CORRECTED
        if (items.empty())
            return 0;
#endif
        int item = items.at(items.size() - 1);
        items.pop_back();
        return item;
    }
};

int main()
{
    Tasks pending;
    auto drain = [&] {
        while (!pending.empty()) {
            int task = pending.pop();
            record(tasks, "doing task %d", task);
        }
    };
    std::thread first(drain), second(drain);
    first.join();
    second.join();
}
