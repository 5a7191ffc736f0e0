// Installs the signal handlers, and withdraws them when their code is unloaded.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "signals.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../include/flightrec.h"
#include "../slow_path/asides.h"
#include "../slow_path/modules.h"
#include "../store/arena.h"
#include "../store/builtins.h"
#include "../store/common.h"
#include "spec.h"

#include <errno.h>
#include <string.h>

// Null until this instance has started.
static struct frec_signal_state *signals_joined;

void frec_signals_start(void)
{
    struct frec_signal_state *state = frec_signal_state();
    for (size_t i = 0; state && i < FREC_SIGNAL_INSTANCES; i++) {
        frec_signal_handler vacant = NULL;
        if (FREC_SWAP_IF(state->handlers[i], vacant, frec_handle_signal))
            break;
    }
    signals_joined = state;
}

#ifndef RECORDER_STANDALONE
static bool signals_is_ours(struct frec_signal_state *state, const struct sigaction *action)
{
    for (size_t i = 0; action->sa_handler != SIG_DFL && i < FREC_SIGNAL_INSTANCES; i++)
        if (action->sa_sigaction == FREC_LOAD(state->handlers[i], RELAXED))
            return true;
    return action->sa_sigaction == frec_handle_signal;
}

static bool signals_hook(struct frec_signal_state *state, int number)
{
    struct sigaction earlier;
    if (number <= 0 || number >= FREC_SIGNAL_LIMIT || sigaction(number, NULL, &earlier) != 0 ||
        signals_is_ours(state, &earlier))
        return false;
    frec_see_past_collecting(&earlier);
    // The program wants its writes to fail instead, and so may the programs that it executes.
    if (earlier.sa_handler == SIG_IGN && (number == SIGPIPE || number == SIGXFSZ))
        return false;

    // Channels put a handler of their own in front of ours, which passes the signal on.
    struct frec_signal_hook *hook = &state->hooks[number];
    bool handled = earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN;
    if (number == SIGBUS && handled && hook->description)
        return false;
    hook->earlier = earlier;
    if (!hook->description)
        hook->description = frec_keep_text(strsignal(number));

    // Interrupted calls restart, unless the program's own handler is there to interrupt them.
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK};
    action.sa_sigaction = frec_handle_signal;
    action.sa_flags |= handled ? earlier.sa_flags & SA_RESTART : SA_RESTART;
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGPIPE);
    sigaddset(&action.sa_mask, SIGXFSZ);
    for (int other = 1; other < FREC_SIGNAL_LIMIT; other++)
        if (frec_signal_is_in(other, FREC_TWEAK(recorder_signals_repeating)))
            sigaddset(&action.sa_mask, other);
    return sigaction(number, &action, NULL) == 0;
}

void frec_signals_hook(uint64_t wanted)
{
    int saved_errno = errno;
    struct frec_signal_state *state = frec_signal_state();
    uint64_t hooked = 0;
    if (state) {
        frec_lock(&state->installer);
        for (int number = 1; number < FREC_SIGNAL_LIMIT; number++)
            if (wanted >> (number - 1) & 1 && signals_hook(state, number))
                hooked |= UINT64_C(1) << (number - 1);
        if (hooked)
            frec_stacks_begin(state);
        frec_unlock(&state->installer);
    }
    if (hooked & (hooked - 1))
        FREC_ASIDE(recorder_signals, "Recorder dump handler for signal mask 0x%llX", hooked << 1);
    else if (hooked)
        FREC_ASIDE(recorder_signals, "Recorder dump handler for signal %d",
                   __builtin_ctzll(hooked) + 1);
    errno = saved_errno;
}

void recorder_dump_on_signal(int signal)
{
    if (signal > 0 && signal < FREC_SIGNAL_LIMIT)
        frec_signals_hook(UINT64_C(1) << (signal - 1));
}

void recorder_dump_on_common_signals(unsigned add, unsigned remove)
{
    frec_control(); // a constructor may come here before this instance has started
    frec_apply_environment();
    const char *pattern = frec_getenv("RECORDER_DUMP");
    if (pattern)
        recorder_background_dump(pattern);
    frec_signals_hook((((unsigned)FREC_TWEAK(recorder_signals_mask) | add) & ~remove) >> 1);
}
#endif

// Another instance takes over, or the earlier dispositions come back. An executable's
// handlers stay, for crashes during exit.
__attribute__((destructor(101))) static void signals_unload(void)
{
    struct frec_signal_state *state = signals_joined;
    if (!state || frec_is_in_program(&signals_joined))
        return;
    frec_lock(&state->installer);
    frec_signal_handler heir = NULL;
    for (size_t i = 0; i < FREC_SIGNAL_INSTANCES; i++) {
        frec_signal_handler handler = FREC_LOAD(state->handlers[i], RELAXED);
        if (handler == frec_handle_signal)
            FREC_STORE(state->handlers[i], NULL, RELAXED);
        else if (!heir)
            heir = handler;
    }
    for (int number = 1; state->has_hooked && number < FREC_SIGNAL_LIMIT; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) != 0 || action.sa_sigaction != frec_handle_signal)
            continue;
        action.sa_sigaction = heir;
        sigaction(number, heir ? &action : &state->hooks[number].earlier, NULL);
    }
    frec_stacks_unload(state);
    frec_unlock(&state->installer);
}
