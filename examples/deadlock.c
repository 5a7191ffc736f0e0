// A bank that hangs. It knows nothing of flightrec:
//
//     cc -g -O2 -pthread deadlock.c -o deadlock
//     ulimit -c unlimited
//     flightrec run --threads -- ./deadlock
//     flightrec locks core
//
// Two tellers move money between the same accounts, in opposite directions, and each locks the
// source first. A watchdog aborts the program once the money has stopped moving.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct account {
    pthread_mutex_t lock;
    long balance;
};

static struct account checking = {PTHREAD_MUTEX_INITIALIZER, 1000};
static struct account savings = {PTHREAD_MUTEX_INITIALIZER, 1000};
static atomic_long transfers;

static void transfer(struct account *from, struct account *to, long amount)
{
    pthread_mutex_lock(&from->lock);
    usleep(200); // the fraud check
    pthread_mutex_lock(&to->lock);
    from->balance -= amount;
    to->balance += amount;
    pthread_mutex_unlock(&to->lock);
    pthread_mutex_unlock(&from->lock);
    transfers++;
}

static void *save(void *unused)
{
    pthread_setname_np(pthread_self(), "alice");
    for (;; usleep(1100))
        transfer(&checking, &savings, 10);
    return unused;
}

static void *spend(void *unused)
{
    pthread_setname_np(pthread_self(), "bob");
    for (usleep(5000);; usleep(1700))
        transfer(&savings, &checking, 10);
    return unused;
}

int main(void)
{
    pthread_t alice, bob;
    pthread_create(&alice, NULL, save, NULL);
    pthread_create(&bob, NULL, spend, NULL);
    for (long seen = -1; seen != transfers; usleep(500000))
        seen = transfers;
    fprintf(stderr, "stuck after %ld transfers\n", transfers);
    abort();
}
