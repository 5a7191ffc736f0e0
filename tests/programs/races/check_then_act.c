// An atomicity violation: the balance is checked under the lock, and used under it again later.
#include "recorder.h"

#include <assert.h>
#include <pthread.h>

RECORDER(account, 64, "Checks and withdrawals");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int balance = 100;

static int covers(int amount)
{
    pthread_mutex_lock(&lock);
    int enough = balance >= amount;
    record(account, "%d covers %d: %d", balance, amount, enough);
    pthread_mutex_unlock(&lock);
    return enough;
}

static void withdraw(int amount)
{
    pthread_mutex_lock(&lock);
#ifdef CORRECTED
    amount = balance >= amount ? amount : 0;
#endif
    balance -= amount;
    record(account, "withdrew %d, leaving %d", amount, balance);
    pthread_mutex_unlock(&lock);
}

static void *customer(void *unused)
{
    for (int i = 0; i < 4; i++)
        if (covers(20))
            withdraw(20);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, customer, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(balance >= 0);
    return 0;
}
