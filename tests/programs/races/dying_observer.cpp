// A call into a half-destroyed object: only the base class's destructor unsubscribes.
#include <mutex>
#include <thread>

static std::mutex subscription;
static struct Observer *subscriber;

static void subscribe(Observer *observer)
{
    std::lock_guard<std::mutex> guard(subscription);
    subscriber = observer;
}

struct Observer {
    virtual void notify() = 0;
    virtual ~Observer()
    {
        subscribe(nullptr);
    }
};

struct Counter : Observer {
    int events = 0;
    void notify() override
    {
        events++;
    }
#ifdef CORRECTED
    ~Counter() override
    {
        subscribe(nullptr);
    }
#endif
};

static void publish()
{
    std::lock_guard<std::mutex> guard(subscription);
    if (subscriber)
        subscriber->notify();
}

int main()
{
    Observer *counter = new Counter;
    subscribe(counter);
    std::thread publisher(publish);
    delete counter;
    publisher.join();
}
