// What the signal handlers, their stacks and their installation share.
#ifndef FLIGHTREC_SIGNALS_H
#define FLIGHTREC_SIGNALS_H

#include <pthread.h>
#include <signal.h>

#include "../store/common.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

enum { FREC_SIGNAL_LIMIT = 65, FREC_SIGNAL_INSTANCES = 64 };

typedef void (*frec_signal_handler)(int, siginfo_t *, void *);

struct frec_signal_hook {
    struct sigaction earlier;
    const char *description;
};

struct frec_signal_stack {
    char *mapping; // starts with a guard page
    size_t size;
};

struct frec_signal_state {
    uint32_t installer;     // a lock, which neither records nor handlers take
    uint32_t has_hooked;    // threads get stacks from then on
    uint32_t crash_thread;  // the last one to handle a fatal signal
    uint32_t crash_dumping; // it is still at it
    uint64_t crash_order;   // the next order number when it had finished
    pthread_key_t stack_key;
    void (*stack_releaser)(void *); // the key's destructor; null while there is no key
    frec_signal_handler handlers[FREC_SIGNAL_INSTANCES]; // each loaded instance's handler
    struct frec_signal_hook hooks[FREC_SIGNAL_LIMIT];
    struct frec_signal_stack stacks[FREC_MAX_THREADS]; // by thread index
};

static inline struct frec_signal_state *frec_signal_state(void)
{
    return frec_common(FREC_PART_SIGNALS, sizeof(struct frec_signal_state));
}

static inline bool frec_signal_is_in(int number, intptr_t mask)
{
    return number < (int)(8 * sizeof mask) && ((uintptr_t)mask >> number & 1);
}

// signals.c: this instance can take over the handlers of one that is unloaded.
void frec_signals_start(void);

#ifndef RECORDER_STANDALONE
// Bit n of `wanted` is signal n + 1, so that the last real-time signal fits.
void frec_signals_hook(uint64_t wanted);
#endif

// signals_last_words.c: prints the tail that the program has asked for. False if it has not.
bool frec_say_last_words(void);

// signals_handler.c
void frec_handle_signal(int number, siginfo_t *info, void *context);
// Whether returning from the handler raises the signal again.
bool frec_fault_recurs(int number, const siginfo_t *info);

// Has the signal strike again with its default action. `info` and `context` may be null.
void frec_die_of_signal(int number, siginfo_t *info, void *context, bool may_be_mended);

// signals_unhandled.c: crashes that have no handler get one, which collects the kernel's events and
// waits for an incident to be saved.
void frec_collect_at_crashes(void);
void frec_stop_collecting_at_crashes(void);
// Turns that handler into the default action, for which it stands.
void frec_see_past_collecting(struct sigaction *action);

// signals_redelivery.c: true if the handler must return now, for `earlier` to get another stack.
bool frec_redeliver(const struct sigaction *earlier, int number, const siginfo_t *info,
                    void *context);
// True if this is such a second delivery. `info` and `context` are then as at the first.
bool frec_resume_delivery(int number, siginfo_t *info, void *context);

// signals_stacks.c: from now on, each thread that records gets a stack, the calling one at once.
void frec_stacks_begin(struct frec_signal_state *state);
bool frec_stack_is_ours(const stack_t *stack);
// This instance's code is about to go away.
void frec_stacks_unload(struct frec_signal_state *state);
// For a handler that is about to return: the thread has no alternate stack from now on.
void frec_stacks_give_up(ucontext_t *interrupted);
// Runs `work` on a stack that is large enough for a dump.
void frec_stacks_run(void (*work)(void *), void *argument);

// Gives the calling thread a signal stack, if handlers are installed and it has none.
void frec_signals_visit_thread(struct frec_thread *thread);

#pragma GCC visibility pop

#endif
