// Trace specifications that viewers send through the channel file, and the thread that takes them.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../base/waiting.h"
#include "../include/flightrec.h"
#include "../store/builtins.h"
#include "../store/events.h"
#include "channel.h"
#include "export.h"

#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
enum { COMMANDS_MAX_SLEEP_MS = 60000, COMMANDS_SEND_TRIES = 1000 };

bool recorder_chans_configure(recorder_chans_p set, const char *specification)
{
    if (!specification || !recorder_chans_valid(set))
        return false;
    size_t length = strlen(specification);
    // Messages have no framing, so each ends with a separator.
    size_t total = length + (length && specification[length - 1] != ':');
    recorder_ring_t *ring = &set->header->commands;
    for (int tries = 0; tries < COMMANDS_SEND_TRIES; tries++) {
        ringidx_t reader = FREC_LOAD(ring->reader, ACQUIRE); // pairs with commands_take
        ringidx_t first = FREC_LOAD(ring->writer, RELAXED);
        if (first - reader >= FREC_COMMAND_BYTES || total >= FREC_COMMAND_BYTES - (first - reader))
            return false;
        if (!FREC_SWAP_IF(ring->writer, first, first + total))
            continue;
        for (size_t i = 0; i < total; i++)
            set->header->command_bytes[(first + i) % FREC_COMMAND_BYTES] =
                (char)(i < length ? specification[i] : ':');
        FREC_ADD(ring->commit, total, RELEASE); // pairs with commands_take
        return true;
    }
    return false;
}

// Copies the waiting bytes. The cursor is private, so that both sides of a fork get every command.
static size_t commands_take(struct recorder_chans *set, char *text)
{
    recorder_ring_t *ring = &set->header->commands;
    ringidx_t from = set->command_cursor, end = FREC_LOAD(ring->commit, ACQUIRE);
    if (end == from || FREC_LOAD(ring->writer, RELAXED) != end) // a viewer is still writing
        return 0;
    if (end - from >= FREC_COMMAND_BYTES) // the other side of a fork has let them be overwritten
        from = FREC_LOAD(ring->reader, RELAXED);
    size_t length = end - from < FREC_COMMAND_BYTES ? end - from : 0;
    for (size_t i = 0; i < length; i++)
        text[i] = set->header->command_bytes[(from + i) % FREC_COMMAND_BYTES];
    set->command_cursor = end;
    FREC_STORE(ring->reader, end, RELEASE);
    return frec_channels_current(set) ? length : 0;
}

// The original's sliders send "a=5" and "b=6" with nothing between them. No valid item has a second
// '=' after a number, so the item at `text` can be ended where its digits end.
static size_t commands_item_length(const char *text)
{
    size_t length = strcspn(text, ": ");
    const char *end = text + length, *value = memchr(text, '=', length);
    if (!value)
        return length;
    value += value[1] == '-' ? 2 : 1;
    const char *rest = value + strspn(value, "0123456789.");
    bool fused = rest > value && memchr(rest, '=', (size_t)(end - rest));
    return fused ? (size_t)(rest - text) : length;
}

static void commands_apply(char *text)
{
    while (*(text += strspn(text, ": "))) {
        char *end = text + commands_item_length(text);
        char kept = *end;
        *end = 0;
        frec_events.apply_spec(text);
        *end = kept;
        text = end;
    }
}

static void commands_poll(struct frec_channel_state *state)
{
    if (!frec_claim_role(&state->polling_thread))
        return;
    int cancel_state = frec_hold_cancellation();
    char text[FREC_COMMAND_BYTES];
    struct recorder_chans *set = frec_export_check_file();
    text[set ? commands_take(set, text) : 0] = 0;
    commands_apply(text);
    FREC_STORE(state->polling_thread, 0, RELEASE); // pairs with frec_claim_role
    frec_allow_cancellation(cancel_state);
}

int64_t frec_poll_interval_ms(void)
{
    intptr_t wanted = FREC_TWEAK(recorder_configuration_sleep);
    if (wanted < 1)
        return 1;
    return wanted < COMMANDS_MAX_SLEEP_MS ? wanted : COMMANDS_MAX_SLEEP_MS;
}

void frec_poll_without_thread(void)
{
    struct frec_channel_state *state = frec_channel_state();
    if (state && FREC_LOAD(state->poller_process, RELAXED) != getpid())
        commands_poll(state);
}

// ---------------------------------------------------------------- the thread

static pthread_t commands_thread;
static pid_t commands_thread_process; // where this instance started it
static uint32_t commands_stopping;

static void *commands_run(void *state)
{
    pthread_setname_np(pthread_self(), "flightrec-scope");
    while (!FREC_LOAD(commands_stopping, RELAXED)) {
        frec_guard_windows();
        commands_poll(state);
        frec_sleep_on(&commands_stopping, 0, frec_poll_interval_ms() * FREC_MILLISECOND);
    }
    return NULL;
}

void frec_export_start_poller(void)
{
    struct frec_channel_state *state = frec_channel_state();
    if (!state || !FREC_LOAD(state->exports, RELAXED) || FREC_LOAD(commands_stopping, RELAXED))
        return;
    pid_t process = getpid(), polled = FREC_LOAD(state->poller_process, RELAXED);
    if (polled == process || !FREC_SWAP_IF(state->poller_process, polled, process))
        return;
    // The thread inherits this mask, and so takes none of the program's signals.
    sigset_t saved;
    frec_hold_signals(&saved);
    if (pthread_create(&commands_thread, NULL, commands_run, state) == 0)
        commands_thread_process = process;
    else
        FREC_STORE(state->poller_process, 0, RELAXED);
    frec_allow_signals(&saved);
}

// In a new pid namespace, the ids of the parent and its threads may be this child's own.
void frec_channels_forked(void)
{
    struct frec_channel_state *state = frec_channel_state();
    if (!state)
        return;
    state->poller_process = 0;
    state->changing_thread = state->arming_thread = state->polling_thread = 0;
}

// The thread must not outlive its code, which may be in a plugin. Records then poll again.
__attribute__((destructor(103))) static void commands_stop(void)
{
    if (!commands_thread_process || commands_thread_process != getpid() ||
        !FREC_LOAD(frec_channel_state()->poller_process, RELAXED))
        return;
    FREC_STORE(commands_stopping, 1, RELAXED);
    frec_wake_sleepers(&commands_stopping);
    struct timespec deadline = {0, 0}; // it may be stuck in a dump that a viewer asked for
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    pthread_timedjoin_np(commands_thread, NULL, &deadline);
    FREC_STORE(frec_channel_state()->poller_process, 0, RELAXED);
}
#endif
