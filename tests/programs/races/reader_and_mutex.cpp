// A deadlock of a shared lock and a mutex: a reader logs, while the logger wants to write.
#include <mutex>
#include <shared_mutex>
#include <thread>

static std::shared_mutex settings_lock;
static std::mutex log_lock;
static int log_file = 1, lines;

static void handle_request()
{
    std::shared_lock<std::shared_mutex> reading(settings_lock);
    std::lock_guard<std::mutex> logging(log_lock);
    lines += log_file > 0;
}

static void rotate_log()
{
#ifdef CORRECTED
    std::unique_lock<std::shared_mutex> writing(settings_lock);
    std::lock_guard<std::mutex> logging(log_lock);
#else
    std::lock_guard<std::mutex> logging(log_lock);
    std::unique_lock<std::shared_mutex> writing(settings_lock);
#endif
    log_file++;
}

int main()
{
    std::thread rotation(rotate_log);
    for (int i = 0; i < 5; i++)
        handle_request();
    rotation.join();
    return lines != 5;
}
