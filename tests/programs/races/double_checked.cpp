// Double-checked locking that publishes the object before it is complete.
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <thread>

struct Settings {
    int port = 0;
};

static std::atomic<Settings *> instance;
static std::mutex creation;

static Settings &settings()
{
    if (!instance.load()) {
        std::lock_guard<std::mutex> guard(creation);
        if (!instance.load()) {
            static Settings storage;
#ifdef CORRECTED
            storage.port = 8080;
            instance = &storage;
#else
            instance = &storage;
            storage.port = 8080;
#endif
        }
    }
    return *instance;
}

static void connect_to_server()
{
    if (settings().port != 8080)
        std::abort();
}

int main()
{
    std::thread first(connect_to_server), second(connect_to_server);
    first.join();
    second.join();
}
