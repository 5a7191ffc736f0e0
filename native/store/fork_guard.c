// With a ring file, a new child shares the store with its parent until it has copied it. For that
// long no signal handler runs in it, the forking thread waits, and no recorder comes or goes.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "fork_guard.h"
#include "../base/atomics.h"
#include "../base/descriptors.h"
#include "../base/manners.h"
#include "../base/waiting.h"
#include "common.h"
#include "ring_file.h"
#include "store_users.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

// A debugger may hold the child for ever.
enum { LONGEST_FORK_MS = 2000 };

struct fork_guard {
    uintptr_t forker; // pthread_self(), which is the same in the child; 0 for none
    int ends[2];      // a pipe, since the parent is not told whether there is a child
    int cancel_state;
    sigset_t mask;
};

static struct fork_guard *fork_guard(void)
{
    return frec_common(FREC_PART_FORK_GUARD, sizeof(struct fork_guard));
}

static bool is_forking(const struct fork_guard *guard)
{
    return guard && FREC_LOAD(guard->forker, RELAXED) == (uintptr_t)pthread_self();
}

bool frec_another_thread_forks(void)
{
    const struct fork_guard *guard = fork_guard();
    // Pairs with the swap below: the forking thread sees a user of the store, or that one sees it.
    return guard && FREC_LOAD(guard->forker, SEQ_CST) && !is_forking(guard);
}

void frec_await_fork(void)
{
    for (int waited = 0; waited < LONGEST_FORK_MS && frec_another_thread_forks(); waited++)
        frec_sleep(FREC_MILLISECOND);
}

bool frec_keep_forks_out(void)
{
    struct fork_guard *guard = fork_guard();
    if (!guard || is_forking(guard))
        return false;
    for (uintptr_t nobody = 0; !FREC_SWAP_IF(guard->forker, nobody, (uintptr_t)pthread_self());
         nobody = 0)
        frec_sleep(FREC_MILLISECOND);
    return true;
}

void frec_let_forks_in(void)
{
    // Pairs with the swap of the next thread to take the turn.
    FREC_STORE(fork_guard()->forker, 0, RELEASE);
}

static void open_fork_pipe(struct fork_guard *guard)
{
    if (pipe2(guard->ends, O_CLOEXEC) != 0) {
        guard->ends[0] = guard->ends[1] = -1;
        return;
    }
    frec_mark_descriptor(guard->ends[0], FREC_MARK_FORK_PIPE);
    frec_mark_descriptor(guard->ends[1], FREC_MARK_FORK_PIPE);
}

// The program's own fork handlers run between ours, and may close every descriptor.
static bool has_pipe_end(const struct fork_guard *guard, int end)
{
    return frec_has_mark(guard->ends[end], FREC_MARK_FORK_PIPE);
}

static void close_pipe_end(const struct fork_guard *guard, int end)
{
    if (has_pipe_end(guard, end))
        close(guard->ends[end]);
}

// Each instance hears of a fork; the first to do so acts for all.
void frec_guard_fork(void)
{
    struct fork_guard *guard = fork_guard();
    if (!(frec_ring_file_is_due() || frec_has_ring_file()) || !guard || is_forking(guard))
        return;
    int error = errno;
    sigset_t mask;
    frec_hold_signals(&mask);
    frec_keep_forks_out();
    guard->mask = mask;
    guard->cancel_state = frec_hold_cancellation();
    open_fork_pipe(guard);
    frec_await_store_users();
    frec_ring_file_before_fork();
    errno = error;
}

static void lift_guard(struct fork_guard *guard)
{
    sigset_t mask = guard->mask;
    int cancel_state = guard->cancel_state;
    frec_let_forks_in();
    frec_allow_cancellation(cancel_state);
    frec_allow_signals(&mask);
}

void frec_end_fork_in_parent(void)
{
    struct fork_guard *guard = fork_guard();
    if (!is_forking(guard))
        return;
    int error = errno;
    close_pipe_end(guard, 1);
    if (has_pipe_end(guard, 0))
        poll(&(struct pollfd){.fd = guard->ends[0], .events = POLLIN}, 1, LONGEST_FORK_MS);
    close_pipe_end(guard, 0);
    lift_guard(guard);
    errno = error;
}

void frec_release_parent(void)
{
    const struct fork_guard *guard = fork_guard();
    if (!is_forking(guard))
        return;
    // Closing is not enough while a child of posix_spawn has the pipe too.
    while (has_pipe_end(guard, 1) && write(guard->ends[1], "", 1) < 0 && errno == EINTR) {
    }
    close_pipe_end(guard, 0);
    close_pipe_end(guard, 1);
}

void frec_end_fork_in_child(void)
{
    struct fork_guard *guard = fork_guard();
    if (is_forking(guard))
        lift_guard(guard);
    else if (guard)
        guard->forker = 0;
}
