// Counts the threads that are using the store, so that nothing is moved or unloaded under them.
#include "store_users.h"
#include "../base/atomics.h"
#include "../base/waiting.h"
#include "common.h"
#include "fork_guard.h"

#include <pthread.h>

enum { MOST_FORKS_AWAITED = 16, USERS_NAMED = 128 };

// One place for each use under way, holding its thread. A thread must not wait for its own uses.
// Relaxed: a thread only looks for what it has written itself.
static uintptr_t named_users[USERS_NAMED];

static void rename_user(uintptr_t from, uintptr_t to)
{
    size_t start = (size_t)((from | to) >> 12);
    for (size_t i = 0; i < USERS_NAMED; i++) {
        uintptr_t *place = &named_users[(start + i) % USERS_NAMED], expected = from;
        if (FREC_LOAD(*place, RELAXED) == from && FREC_SWAP_IF(*place, expected, to))
            return;
    }
}

static uint32_t own_store_uses(void)
{
    uint32_t uses = 0;
    for (size_t i = 0; i < USERS_NAMED; i++)
        uses += FREC_LOAD(named_users[i], RELAXED) == (uintptr_t)pthread_self();
    return uses;
}

bool frec_enter_store(void)
{
    rename_user(0, (uintptr_t)pthread_self());
    // Pairs with frec_await_store_users: it sees this user, or this user sees the pause.
    FREC_ADD(*frec_store_user_count(), 1, SEQ_CST);
    if (!FREC_LOAD(frec_control()->attention.paused, SEQ_CST))
        return true;
    frec_leave_store();
    return false;
}

void frec_leave_store(void)
{
    FREC_ADD(*frec_store_user_count(), -1, RELEASE);
    rename_user((uintptr_t)pthread_self(), 0);
}

bool frec_await_store(void)
{
    if (!frec_control())
        return false;
    for (int forks = 0;; forks++) {
        for (unsigned attempt = 0; !frec_enter_store(); attempt++)
            frec_give_way(attempt);
        if (forks == MOST_FORKS_AWAITED || !frec_another_thread_forks() || own_store_uses() > 1)
            return true;
        frec_leave_store();
        frec_await_fork();
    }
}

bool frec_await_store_users(void)
{
    for (int wait = 0; wait < 10000; wait++) {
        if (FREC_LOAD(*frec_store_user_count(), SEQ_CST) <= own_store_uses())
            return true;
        frec_sleep(100 * FREC_MICROSECOND);
    }
    return false;
}

void frec_store_users_forked(void)
{
    for (size_t i = 0; i < USERS_NAMED; i++)
        if (named_users[i] != (uintptr_t)pthread_self())
            named_users[i] = 0;
    *frec_store_user_count() = own_store_uses();
}
