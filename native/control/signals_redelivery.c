// Gives an earlier handler the stack that it would have had without us. Our handler returns with
// the alternate stack off and the signal pending again, so the kernel itself makes the new frame:
// backtraces lead through it, and the handler may change its context or jump out.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "../base/atomics.h"
#include "../channels/export.h"
#include "../store/common.h"
#include "signals.h"

enum { REDELIVERIES = 64, REDELIVERY_FIRST_QUEUED = 32 };

// What the second delivery has to put back. Only the thread that has taken it uses the rest.
struct redelivery {
    uint32_t thread;
    int number;
    bool was_blocked; // as around sigsuspend
    stack_t stack;
    siginfo_t info;
};

static struct redelivery *redeliveries(void)
{
    return frec_common(FREC_PART_REDELIVERIES, REDELIVERIES * sizeof(struct redelivery));
}

static struct redelivery *redelivery_take(uint32_t thread)
{
    struct redelivery *all = redeliveries();
    for (size_t i = 0; all && i < REDELIVERIES; i++) {
        uint32_t nobody = 0;
        if (FREC_SWAP_IF(all[i].thread, nobody, thread))
            return &all[i];
    }
    return NULL;
}

static void redelivery_release(struct redelivery *entry)
{
    entry->number = 0;
    FREC_STORE(entry->thread, 0, RELEASE); // pairs with the swap in redelivery_take
}

// A real-time signal may overtake another of its number, so it must carry its own details. Others
// go without, because emulators reject a forged fault.
static bool redelivery_send(uint32_t thread, int number, const siginfo_t *info)
{
    if (number >= REDELIVERY_FIRST_QUEUED)
        return syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, info) == 0;
    return syscall(SYS_tgkill, getpid(), thread, number) == 0;
}

bool frec_redeliver(const struct sigaction *earlier, int number, const siginfo_t *info,
                    void *context)
{
    ucontext_t *interrupted = context;
    if (!info || !context ||
        (uintptr_t)__builtin_frame_address(0) - (uintptr_t)interrupted->uc_stack.ss_sp >=
            interrupted->uc_stack.ss_size)
        return false;
    bool wants_alternate = earlier->sa_flags & SA_ONSTACK;
    struct sigaction current;
    if ((wants_alternate && !frec_stack_is_ours(&interrupted->uc_stack)) ||
        sigaction(number, NULL, &current) != 0)
        return false;
    // Another thread has crashed first and put it back: our fault will come again, straight to it.
    if (current.sa_handler == earlier->sa_handler)
        return !wants_alternate && frec_fault_recurs(number, info);
    // A later handler of the program's has called us, and must not run twice.
    if (current.sa_sigaction != frec_handle_signal && !frec_is_channel_guard(&current))
        return false;

    uint32_t thread = (uint32_t)syscall(SYS_gettid);
    struct redelivery *entry = redelivery_take(thread);
    if (!entry)
        return false;
    if (!redelivery_send(thread, number, info)) {
        redelivery_release(entry);
        return false;
    }
    entry->number = number;
    entry->was_blocked = sigismember(&interrupted->uc_sigmask, number) == 1;
    entry->stack = interrupted->uc_stack;
    entry->stack.ss_flags &= ~SS_ONSTACK;
    entry->info = *info;
    sigdelset(&interrupted->uc_sigmask, number);
    frec_stacks_give_up(interrupted);
    return true;
}

bool frec_resume_delivery(int number, siginfo_t *info, void *context)
{
    struct redelivery *all = info && context ? redeliveries() : NULL;
    uint32_t thread = (uint32_t)syscall(SYS_gettid);
    for (size_t i = 0; all && i < REDELIVERIES; i++) {
        struct redelivery *entry = &all[i];
        if (FREC_LOAD(entry->thread, RELAXED) != thread || entry->number != number)
            continue;
        ucontext_t *interrupted = context;
        sigaltstack(&entry->stack, NULL);
        interrupted->uc_stack = entry->stack;
        if (entry->was_blocked)
            sigaddset(&interrupted->uc_sigmask, number);
        if (number < REDELIVERY_FIRST_QUEUED)
            *info = entry->info;
        redelivery_release(entry);
        return true;
    }
    return false;
}
