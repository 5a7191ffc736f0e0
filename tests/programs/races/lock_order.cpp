// A lock-order deadlock: opposite transfers take the same two mutexes in opposite orders.
#include <mutex>
#include <thread>

struct Account {
    std::mutex mutex;
    int balance = 100;
};

static void transfer(Account &from, Account &to, int amount)
{
#ifdef CORRECTED
    std::scoped_lock both(from.mutex, to.mutex);
#else
    std::lock_guard<std::mutex> first(from.mutex);
    std::lock_guard<std::mutex> second(to.mutex);
#endif
    from.balance -= amount;
    to.balance += amount;
}

int main()
{
    Account checking, savings;
    std::thread saver([&] { transfer(checking, savings, 10); });
    std::thread spender([&] { transfer(savings, checking, 30); });
    saver.join();
    spender.join();
    return checking.balance + savings.balance != 200;
}
