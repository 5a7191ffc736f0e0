// A test that fails once in thousands of runs. Every access is under the lock, so no race detector
// objects; but between the check and the withdrawal, another thread can take the money.
#include <assert.h>
#include <pthread.h>
#include <stdbool.h>

#include "recorder.h"

RECORDER(account, 64, "Checks and withdrawals");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int balance = 100;

static bool can_pay(const char *what, int amount)
{
    pthread_mutex_lock(&lock);
    bool enough = balance >= amount;
    record(account, "Checking %d for %s against %d", amount, what, balance);
    pthread_mutex_unlock(&lock);
    return enough;
}

static void withdraw(const char *what, int amount)
{
    pthread_mutex_lock(&lock);
    record(account, "Withdrawing %d for %s from %d", amount, what, balance);
    balance -= amount;
    pthread_mutex_unlock(&lock);
}

static void *pay_rent(void *unused)
{
    if (can_pay("rent", 80))
        withdraw("rent", 80);
    return unused;
}

int main(void)
{
    pthread_t landlord;
    record(account, "Opened with %d", balance);
    pthread_create(&landlord, NULL, pay_rent, NULL);
    if (can_pay("food", 30))
        withdraw("food", 30);
    pthread_join(landlord, NULL);
    assert(balance >= 0);
    return 0;
}
