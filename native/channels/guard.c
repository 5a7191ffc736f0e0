// Mappings of channel files that cannot kill the program.
//
// Touching a page of a file that was cut short raises SIGBUS. Our handler puts zeros in place of
// the mapping and returns. Every other SIGBUS goes to whoever had it before.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/memory.h"
#include "../store/thread_state.h"
#include "channel.h"
#include "export.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
enum { GUARD_LAYERS = 4, GUARD_INTERVAL_MS = 100 };

bool frec_claim_role(uint32_t *holder)
{
    uint32_t seen = FREC_LOAD(*holder, ACQUIRE); // pairs with the store of 0 that gives it up
    // After fork, the holder may be a thread of the parent.
    if (seen && syscall(SYS_tgkill, getpid(), seen, 0) == 0)
        return false;
    return FREC_SWAP_IF(*holder, seen, (uint32_t)syscall(SYS_gettid));
}

int64_t frec_coarse_ms(void)
{
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// ---------------------------------------------------------------- windows

static void *guard_zeros(void *place, size_t length)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    void *start = mmap(place, length, PROT_READ | PROT_WRITE, flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static struct frec_window *guard_claim_window(bool *broken)
{
    struct frec_channel_state *state = frec_channel_state();
    struct frec_window *windows = state ? FREC_LOAD(state->windows, ACQUIRE) : NULL;
    if (state && !windows) {
        struct frec_window *made = frec_map(FREC_MAX_WINDOWS * sizeof *made);
        if (made && FREC_SWAP_IF(state->windows, windows, made))
            windows = made;
        else if (made)
            munmap(made, FREC_MAX_WINDOWS * sizeof *made);
    }
    for (size_t i = 0; windows && i < FREC_MAX_WINDOWS; i++) {
        bool *unused = NULL;
        if (!FREC_LOAD(windows[i].broken, RELAXED) &&
            FREC_SWAP_IF(windows[i].broken, unused, broken))
            return &windows[i];
    }
    errno = ENOMEM;
    return NULL;
}

static void guard_release_window(struct frec_window *window)
{
    FREC_STORE(window->start, NULL, RELAXED);
    FREC_STORE(window->broken, NULL, RELEASE); // pairs with the claim above
}

struct frec_window *frec_window_open(int file, off_t offset, size_t length, bool *broken,
                                     void **address)
{
    struct frec_window *window = guard_claim_window(broken);
    if (!window)
        return NULL;
    frec_guard_windows();
    size_t lead = (size_t)(offset % getpagesize());
    char *start =
        mmap(NULL, lead + length, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset - (off_t)lead);
    if (start == MAP_FAILED) {
        guard_release_window(window);
        return NULL;
    }
    FREC_STORE(window->length, lead + length, RELAXED);
    FREC_STORE(window->start, start, RELEASE); // pairs with frec_channel_absorb_fault
    *address = start + lead;
    return window;
}

void frec_window_close(struct frec_window *window)
{
    char *start = window->start;
    size_t length = window->length;
    guard_release_window(window);
    munmap(start, length);
}

void frec_window_retire(struct frec_window *window)
{
    // The entry stays: a thread may have faulted here and not have reached the handler yet.
    guard_zeros(window->start, window->length);
}

bool frec_channel_absorb_fault(const siginfo_t *fault)
{
    if (!fault || fault->si_signo != SIGBUS || fault->si_code <= 0)
        return false;
    struct frec_channel_state *state = frec_channel_state();
    struct frec_window *windows = state ? FREC_LOAD(state->windows, ACQUIRE) : NULL;
    for (size_t i = 0; windows && i < FREC_MAX_WINDOWS; i++) {
        char *start = FREC_LOAD(windows[i].start, ACQUIRE);
        size_t length = FREC_LOAD(windows[i].length, RELAXED);
        if (!start || (uintptr_t)fault->si_addr - (uintptr_t)start >= length)
            continue;
        int error = errno;
        FREC_STORE(*windows[i].broken, true, RELAXED);
        bool mended = guard_zeros(start, length) != NULL;
        errno = error;
        return mended;
    }
    return false;
}

// ---------------------------------------------------------------- the handler

// A program may put its handler in front of ours and call ours in turn. We then go in front again
// as another function, with a predecessor of its own, so that the chain never becomes a loop.
static struct sigaction guard_previous[GUARD_LAYERS];
static unsigned guard_layer_count;

static void guard_handle(const struct sigaction *previous, siginfo_t *fault, void *context)
{
    if (frec_channel_absorb_fault(fault))
        return;
    bool sent = !fault || fault->si_code <= 0;
    if (previous->sa_handler == SIG_IGN && sent)
        return;
    bool fatal = previous->sa_handler == SIG_DFL || previous->sa_handler == SIG_IGN;
    if (fatal || ((unsigned)previous->sa_flags & SA_RESETHAND))
        sigaction(SIGBUS, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (fatal) {
        if (sent) // a real fault comes again by itself, in the frame that caused it
            (void)raise(SIGBUS);
    } else if (previous->sa_flags & SA_SIGINFO) {
        previous->sa_sigaction(SIGBUS, fault, context);
    } else {
        previous->sa_handler(SIGBUS);
    }
}

#define GUARD_LAYER(n)                                                                             \
    static void guard_layer_##n(int number, siginfo_t *fault, void *context)                       \
    {                                                                                              \
        (void)number;                                                                              \
        guard_handle(&guard_previous[n], fault, context);                                          \
    }
GUARD_LAYER(0)
GUARD_LAYER(1)
GUARD_LAYER(2)
GUARD_LAYER(3)
static void (*const guard_layers[GUARD_LAYERS])(int, siginfo_t *, void *) = {
    guard_layer_0, guard_layer_1, guard_layer_2, guard_layer_3};

bool frec_is_channel_guard(const struct sigaction *action)
{
    const struct frec_channel_state *state = frec_channel_state();
    return state && state->guard && action->sa_sigaction == state->guard;
}

static void guard_go_in_front(struct frec_channel_state *state)
{
    struct sigaction current;
    if (sigaction(SIGBUS, NULL, &current) != 0 ||
        (current.sa_sigaction && current.sa_sigaction == state->guard))
        return;
    unsigned layer = 0;
    while (layer < guard_layer_count && guard_layers[layer] != current.sa_sigaction &&
           guard_previous[layer].sa_sigaction != current.sa_sigaction)
        layer++;
    if (layer == GUARD_LAYERS)
        return;
    state->guard = guard_layers[layer];
    if (current.sa_sigaction == state->guard)
        return;
    if (layer == guard_layer_count)
        guard_layer_count++;
    guard_previous[layer] = current;
    bool handled = current.sa_handler != SIG_DFL && current.sa_handler != SIG_IGN;
    current.sa_flags &= SA_ONSTACK | SA_RESTART | SA_NODEFER;
    current.sa_flags |= SA_SIGINFO | (handled ? 0 : SA_RESTART | SA_ONSTACK);
    current.sa_sigaction = guard_layers[layer];
    sigaction(SIGBUS, &current, NULL);
}

void frec_guard_windows(void)
{
    // The kernel answers a fault whose signal is blocked by killing the process.
    sigset_t bus;
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus, NULL);

    struct frec_channel_state *state = frec_channel_state();
    if (state && frec_claim_role(&state->arming_thread)) {
        guard_go_in_front(state);
        FREC_STORE(state->arming_thread, 0, RELEASE);
    }
}

void frec_keep_guard(void)
{
    struct frec_thread_state *own = frec_thread_state();
    int64_t now = frec_coarse_ms();
    if (now >= own->guard_due_ms) {
        own->guard_due_ms = now + GUARD_INTERVAL_MS;
        frec_guard_windows();
    }
}

// This code may be in a plugin that is being unloaded. It runs after the poller has been stopped.
__attribute__((destructor(101))) static void guard_step_aside(void)
{
    struct sigaction current;
    for (unsigned layer = guard_layer_count; layer-- > 0;)
        if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction == guard_layers[layer])
            sigaction(SIGBUS, &guard_previous[layer], NULL);
}
#endif
