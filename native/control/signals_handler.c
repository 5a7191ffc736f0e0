// The signal handler: record the signal, dump, call the earlier handler, then die or go on.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "../base/atomics.h"
#include "../base/manners.h"
#include "../channels/export.h"
#include "../include/flightrec.h"
#include "../self_dump/dump.h"
#include "../slow_path/asides.h"
#include "../slow_path/kernel_events.h"
#include "../slow_path/slow_path.h"
#include "../store/builtins.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/ring_file.h"
#include "../store/thread_state.h"
#include "../store/threads.h"
#include "../store/values.h"
#include "signals.h"

enum {
    HANDLER_PAUSE_MS = 10,
    HANDLER_DUMP_PATIENCE_MS = 30000, // for another thread's crash dump to end
    HANDLER_DEATH_PATIENCE_MS = 1000, // for that thread to end the process afterwards
};

struct handler_delivery {
    struct frec_signal_state *state;
    int number;
    const siginfo_t *info;
    void *context;
    bool fatal;
};

// ---------------------------------------------------------------- dumping

static bool handler_is_fault(int number, const siginfo_t *info)
{
    return info && info->si_code > 0 &&
           (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
            number == SIGTRAP || number == SIGSYS);
}

bool frec_fault_recurs(int number, const siginfo_t *info)
{
    return handler_is_fault(number, info) && info->si_code != SI_KERNEL && number != SIGTRAP &&
           number != SIGSYS && !(number == SIGBUS && info->si_code == BUS_MCEERR_AO);
}

static void handler_dump_quietly(bool fatal, bool everything, uint64_t first_order)
{
    struct frec_quiet_output quiet;
    frec_begin_quiet_output(&quiet);
    if (first_order)
        frec_dump_since(first_order);
    else if (!fatal || !frec_say_last_words())
        frec_dump_after_signal(everything);
    frec_end_quiet_output(&quiet, true);
}

// Threads that crash together take turns, so that the first gets to dump and to end the process.
// The waits are bounded: it may be stuck on output, or its earlier handler may have jumped away.
static void handler_take_turn(struct frec_signal_state *state)
{
    uint32_t self = frec_thread_id();
    int dump_patience = HANDLER_DUMP_PATIENCE_MS;
    int death_patience = HANDLER_DEATH_PATIENCE_MS;
    for (;;) {
        uint32_t first = FREC_LOAD(state->crash_thread, SEQ_CST);
        if (first == 0 || first == self || dump_patience <= 0 || death_patience <= 0) {
            if (FREC_SWAP_IF(state->crash_thread, first, self))
                return;
            death_patience = HANDLER_DEATH_PATIENCE_MS;
        }
        poll(NULL, 0, HANDLER_PAUSE_MS);
        if (FREC_LOAD(state->crash_dumping, SEQ_CST))
            dump_patience -= HANDLER_PAUSE_MS;
        else
            death_patience -= HANDLER_PAUSE_MS;
    }
}

// Whether the earlier handler of this thread's crash has crashed itself, or answers with abort().
// One that has jumped away has unblocked the first signal.
static bool handler_is_aftershock(const struct handler_delivery *delivery)
{
    const ucontext_t *interrupted = delivery->context;
    int first = (int)frec_store()->fault_signal;
    uint64_t last_order = delivery->state->crash_order;
    return (interrupted && first && sigismember(&interrupted->uc_sigmask, first) == 1) ||
           (delivery->number == SIGABRT && last_order == frec_next_order());
}

static void handler_report(void *argument)
{
    const struct handler_delivery *delivery = argument;
    struct frec_signal_state *state = delivery->state;
    struct frec_store *store = frec_store();
    bool fault = handler_is_fault(delivery->number, delivery->info);
    void *address = fault ? delivery->info->si_addr : NULL;

    if (delivery->fatal) {
        bool crashed_before = FREC_LOAD(state->crash_thread, SEQ_CST) == frec_thread_id();
        if (crashed_before && FREC_LOAD(state->crash_dumping, SEQ_CST))
            return; // a hook has crashed in the crash dump
        if (crashed_before && handler_is_aftershock(delivery)) {
            FREC_STORE(state->crash_dumping, 1, SEQ_CST);
            handler_dump_quietly(true, true, state->crash_order); // what that handler has recorded
            FREC_STORE(state->crash_dumping, 0, SEQ_CST);
            return;
        }
        handler_take_turn(state);
        FREC_STORE(state->crash_dumping, 1, SEQ_CST);
        frec_make_due_ring_file();
        store->fault_thread = frec_thread_id();
        store->fault_signal = (uint32_t)delivery->number;
        bool has_address = fault && delivery->info->si_code != SI_KERNEL;
        store->fault_address = has_address ? (uintptr_t)address : UINT64_MAX;
    }
    frec_refresh_thread_names();
    frec_close_clock_window();
    frec_collect_kernel_events();
    frec_mirror_values();
    FREC_ASIDE(
        recorder_signals, "Received signal %+s (%d) si_addr=%p, ucontext %p, dumping recorder",
        state->hooks[delivery->number].description, delivery->number, address, delivery->context);
    handler_dump_quietly(delivery->fatal, fault || delivery->fatal, 0);
    if (delivery->fatal) {
        flightrec_await_incident();
        state->crash_order = frec_next_order();
        FREC_STORE(state->crash_dumping, 0, SEQ_CST);
    }
}

// ---------------------------------------------------------------- passing the signal on

static bool handler_is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

// With the signals blocked that the kernel would have blocked for it. Returning from our handler
// restores the mask.
static void handler_call(const struct sigaction *earlier, int number, siginfo_t *info,
                         void *context)
{
    if (context) {
        sigset_t mask = earlier->sa_mask;
        for (int other = 1; other < FREC_SIGNAL_LIMIT; other++)
            if (sigismember(&((ucontext_t *)context)->uc_sigmask, other) == 1 ||
                (other == number && !(earlier->sa_flags & SA_NODEFER)))
                sigaddset(&mask, other);
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    }
    if (earlier->sa_flags & SA_SIGINFO)
        earlier->sa_sigaction(number, info, context);
    else
        earlier->sa_handler(number);
}

// The signal strikes again once the handler has returned, so that the core shows the frame and the
// details of the real fault.
void frec_die_of_signal(int number, siginfo_t *info, void *context, bool may_be_mended)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (context)
        sigdelset(&((ucontext_t *)context)->uc_sigmask, number);

    // Running the instruction again also works under emulators, which reject a forged fault.
    if (!may_be_mended && frec_fault_recurs(number, info))
        return;
    long thread = syscall(SYS_gettid);
    if (!info || syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, info) != 0)
        syscall(SYS_tgkill, getpid(), thread, number);
}

void frec_handle_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    struct frec_signal_state *state = frec_signal_state();
    bool dumped = frec_resume_delivery(number, info, context);
    const void *frame = __builtin_frame_address(0);
    // A handler that the program installed between two of ours may pass the signal back to us.
    struct frec_thread_state *own = frec_thread_state();
    bool passed_back =
        own->passing.frame && own->passing.frame != frame && own->passing.context == context;
    if (passed_back || (number == SIGBUS && info && frec_channel_absorb_fault(info))) {
        errno = saved_errno;
        return;
    }

    struct sigaction *kept = &state->hooks[number].earlier;
    struct sigaction earlier = *kept;
    bool handled = handler_is_function(&earlier);
    // A program that handles SIGPIPE, or ignores a signal, has chosen to survive it.
    bool survives = (handled && number == SIGPIPE) ||
                    (earlier.sa_handler == SIG_IGN && !handler_is_fault(number, info));
    bool exiting = frec_signal_is_in(number, FREC_TWEAK(recorder_signals_exiting));
    bool fatal = exiting && !survives;
    bool repeats =
        exiting ? survives : frec_signal_is_in(number, FREC_TWEAK(recorder_signals_repeating));

    if (!dumped) {
        int cancel_state = frec_hold_cancellation(); // or a crash would only end its thread
        frec_stacks_run(handler_report,
                        &(struct handler_delivery){state, number, info, context, fatal});
        frec_allow_cancellation(cancel_state);
        if (handled && frec_redeliver(&earlier, number, info, context)) {
            errno = saved_errno;
            return;
        }
    }

    if (handled && (unsigned)earlier.sa_flags & SA_RESETHAND)
        kept->sa_handler = SIG_DFL;
    if (!repeats)
        sigaction(number, kept, NULL);
    if (handled) {
        own->passing.context = context;
        own->passing.frame = frame;
        errno = saved_errno;
        handler_call(&earlier, number, info, context);
        own->passing.frame = NULL;
    }
    if (fatal)
        frec_die_of_signal(number, info, context, handled);
    errno = saved_errno;
}
