// The library's side of original_layout.h. Its clock stands still until the program moves it.
#include "original_layout.h"

#include <signal.h>
#include <string.h>

// 2026-04-29T16:23:26.897992Z, worked out at run time so that the binary does not hold it.
static volatile uint64_t start_seconds = 1777479806;

static struct original_node *volatile recorders, *volatile tweaks;
static volatile uintptr_t recorder_time_at_start, elapsed;
static void (*volatile recorder_types[256])(char);
uintptr_t recorder_order;
// A library with signal handlers keeps a table of the old ones among its variables.
__attribute__((used)) static struct sigaction old_actions[NSIG];

// Keeps the strings away from the pages that a core holds by accident.
const char original_library_padding[1 << 16] = {1};

ORIGINAL_RECORDER(recorder, 32, "The library's own")
ORIGINAL_RECORDER(recorder_error, 8, "Its complaints")
ORIGINAL_TWEAK(recorder_location, 0, "Show the location")
ORIGINAL_TWEAK(recorder_order, 1, "Show the order")
ORIGINAL_TWEAK(recorder_time_precision, sizeof(void *) == 8 ? 6 : 3, "Decimals")

static uintptr_t recorder_tick(void) {
    static volatile uintptr_t initialTick;
    if (!initialTick) {
        uint64_t microseconds = start_seconds * 1000000 + 897992;
        initialTick = (uintptr_t)(sizeof(void *) == 8 ? microseconds : microseconds / 1000);
        recorder_time_at_start = initialTick % (86400ULL * (sizeof(void *) == 8 ? 1000000 : 1000));
    }
    return elapsed;
}

void original_set_elapsed(uintptr_t ticks) { elapsed = ticks; }

void original_set_custom(char letter) {
    recorder_types[(unsigned char)letter] = original_set_custom;
}

void original_link_recorder(struct original_recorder *recorder) {
    if (!recorders) {
        ORIGINAL_RECORD(recorder, "Starting");
    }
    recorder->node.next = recorders;
    recorders = &recorder->node;
}

void original_link_tweak(struct original_node *tweak) {
    tweak->next = tweaks;
    tweaks = tweak;
}

uintptr_t original_real(double value) {
    float narrow = (float)value;
    uintptr_t word = 0;
    memcpy(&word, sizeof word == sizeof value ? (void *)&value : (void *)&narrow, sizeof word);
    return word;
}

void original_append(struct original_recorder *recorder, struct original_call call,
                     const uintptr_t *args) {
    struct original_slot *slots = (struct original_slot *)(recorder + 1);
    unsigned parts = call.count ? (call.count + 3) / 4 : 1;
    uintptr_t index = __atomic_fetch_add(&recorder->writer, parts, __ATOMIC_SEQ_CST);
    uintptr_t now = call.fast ? slots[(index - 1) % recorder->size].timestamp : recorder_tick();
    uintptr_t order = __atomic_fetch_add(&recorder_order, 1, __ATOMIC_SEQ_CST);
    for (unsigned part = 0; part < parts; part++) {
        struct original_slot *slot = &slots[(index + part) % recorder->size];
        slot->format = part ? 0 : call.format;
        slot->timestamp = now;
        slot->where = call.where;
        for (unsigned arg = 0; arg < 4; arg++) {
            slot->args[arg] = 4 * part + arg < call.count ? args[4 * part + arg] : 0;
        }
        if (part < call.finish) {
            __atomic_store_n(&slot->order, order, __ATOMIC_RELEASE);
        }
    }
#ifdef OLD_LAYOUT
    recorder->commit = recorder->writer;
#endif
}
