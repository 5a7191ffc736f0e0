// The stretch of counter values that the clock table covers, and the short way to extend it.
//
// That way is taken with cold caches, where each page costs more than a whole record does in a
// loop. So it is inline, and finds all that it needs from one line.
#ifndef FLIGHTREC_CLOCK_WINDOW_H
#define FLIGHTREC_CLOCK_WINDOW_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "clock.h"
#include "clock_source.h"
#include "layout.h"
#include "values.h"

#pragma GCC visibility push(hidden)

enum {
    FREC_NS_PER_SECOND = 1000000000,
    FREC_FINEST_TOLERANCE_NS = 500,
    FREC_CONFIRMED_WITHIN_NS = 9000, // the most that a confirmed segment is off
    FREC_WANDER_SHIFT = 17,          // within that, it may wander by some millionths of a silence
    FREC_STEPPED_TICKS = 20000,      // between adjacent instructions, only under a debugger
};

// The table covers `span` counter values from `counter` on; ticks = counter + bias.
struct frec_clock_window {
    uint64_t counter, span, bias;
};

struct frec_clock_sample {
    uint64_t ticks, width; // the clocks were read within `width` ticks of `ticks`
    int64_t wall_ns, boot_ns;
};

struct frec_clock_state {
    _Alignas(8) uint64_t counter; // these three are the current window
    uint64_t span, bias;
    uint32_t updating; // 0, or frec_clock_updater()
    bool counter_is_clock, by_system_call;
    uint64_t start_ticks, rate, narrowest;
    int64_t origin_ns, boot_wall_ns;
    struct frec_clock_sample smooth_since, began[FREC_CLOCK_LEVELS];
};
_Static_assert(sizeof(struct frec_clock_state) == 200, "instances of the first release share it");

// Each instance has its own.
extern struct frec_clock_way {
    _Alignas(64) struct frec_clock_state *state;
    frec_clock_reader *read;
    uintptr_t kernel_data[2]; // where that function probably looks
    // The finest segment, as long as the window is the one this instance made last. Until the
    // horizon, the coarser levels hold wherever that segment does.
    struct frec_segment *segment;
    uint64_t counter, horizon;
    bool mirrors_tweaks;
} frec_clock_way;

// The long way: it makes new segments where they are needed. Returns the counter that it compared.
uint64_t frec_compare_clocks(void);

// For a thread that finds another comparing: true if that has been so for long, as when a signal
// handler has jumped out of the comparison and its thread has not recorded since.
bool frec_comparison_is_stuck(uint64_t counter);

FREC_INLINE uint32_t frec_clock_updater(uint32_t thread_id)
{
    return thread_id << 1 | 1;
}

FREC_INLINE int64_t frec_read_clock(clockid_t clock, bool by_system_call)
{
    struct timespec now = {0, 0};
    (by_system_call ? frec_read_clock_by_system_call : frec_clock_way.read)(clock, &now);
    return (int64_t)now.tv_sec * FREC_NS_PER_SECOND + now.tv_nsec;
}

FREC_INLINE uint64_t frec_counter_of(const struct frec_clock_state *state)
{
    return FREC_UNLIKELY(FREC_LOAD(state->counter_is_clock, RELAXED)) ? frec_monotonic_ns()
                                                                      : frec_fast_counter();
}

// GDB's `record full` cannot follow the vDSO, but it can follow a system call.
FREC_INLINE bool frec_is_single_stepped(const struct frec_clock_state *state)
{
    if (FREC_UNLIKELY(state->counter_is_clock))
        return false;
    uint64_t first = frec_fast_counter(), second = frec_fast_counter();
    return FREC_UNLIKELY(second - first > FREC_STEPPED_TICKS) &&
           frec_fast_counter() - second > FREC_STEPPED_TICKS;
}

// Extends the finest segment if one reading of the system's clock agrees with it. The reading is
// taken somewhere between `counter` and the next look at the counter.
FREC_INLINE bool frec_confirm_segment(struct frec_clock_state *state, uint64_t counter)
{
    struct frec_segment *segment = frec_clock_way.segment;
    uint64_t ticks = counter + state->bias;
    if (FREC_UNLIKELY((frec_clock_way.counter != state->counter) | (counter < state->counter) |
                      (ticks >= frec_clock_way.horizon)) ||
        FREC_UNLIKELY(frec_is_single_stepped(state)))
        return false;
    int64_t wall_ns = frec_read_clock(CLOCK_REALTIME, state->by_system_call);
    uint64_t width = frec_counter_of(state) - counter;
    int64_t early_ns =
        segment->wall_ns - wall_ns + (int64_t)frec_scale(ticks - segment->ticks, segment->rate);
    int64_t late_ns = early_ns + (int64_t)frec_scale(width, segment->rate);
    int64_t tolerance_ns =
        FREC_FINEST_TOLERANCE_NS + (int64_t)((counter - state->counter) >> FREC_WANDER_SHIFT);
    if (FREC_UNLIKELY((early_ns > tolerance_ns) | (late_ns < -tolerance_ns) |
                      (early_ns < -FREC_CONFIRMED_WITHIN_NS) |
                      (late_ns > FREC_CONFIRMED_WITHIN_NS)))
        return false;
    FREC_STORE(segment->until, ticks, RELAXED);
    // Pairs with the acquire in frec_current_window: whoever sees the window sees its segments.
    FREC_STORE(state->counter, counter, RELEASE);
    frec_clock_way.counter = counter;
    if (FREC_UNLIKELY(frec_clock_way.mirrors_tweaks))
        frec_mirror_builtin_tweaks();
    return true;
}

FREC_INLINE struct frec_clock_window frec_current_window(uint32_t thread_id)
{
    struct frec_clock_state *state = frec_clock_way.state;
    uint64_t base = FREC_LOAD(state->counter, ACQUIRE), span = FREC_LOAD(state->span, RELAXED);
    uint64_t bias = FREC_LOAD(state->bias, RELAXED), counter = frec_counter_of(state);
    if (FREC_UNLIKELY(counter - base < span))
        return (struct frec_clock_window){counter, base + span - counter, bias};

    // Nobody waits here: readers time a loser's record by the winner's segment.
    uint32_t holder = 0, own = frec_clock_updater(thread_id);
    if (FREC_UNLIKELY(!FREC_SWAP_IF(state->updating, holder, own)) &&
        !(frec_comparison_is_stuck(counter) && FREC_SWAP_IF(state->updating, holder, own)))
        return (struct frec_clock_window){counter, 0, FREC_LOAD(state->bias, RELAXED)};
    if (FREC_UNLIKELY(!frec_confirm_segment(state, counter)))
        counter = frec_compare_clocks();
    struct frec_clock_window window = {counter, state->span, state->bias};
    // Pairs with the swap above, in the next thread to compare.
    FREC_STORE(state->updating, 0, RELEASE);
    return window;
}

// The processor then fetches these side by side, and not each when it comes to need it.
FREC_INLINE void frec_prefetch_clock(void)
{
    const char *code = (const char *)(uintptr_t)frec_clock_way.read;
    __builtin_prefetch(frec_clock_way.state, 1);
    __builtin_prefetch(code);
    __builtin_prefetch((const void *)frec_clock_way.kernel_data[0]);
    __builtin_prefetch((const void *)frec_clock_way.kernel_data[1]);
    __builtin_prefetch(FREC_LOAD(frec_clock_way.segment, RELAXED), 1); // any will do
}

// The present, with the thread's window moved to cover it.
FREC_INLINE uint64_t frec_move_window(struct frec_thread *thread)
{
    struct frec_clock_window window = frec_current_window(thread->id);
    thread->clock_span = thread->clock_window = 0;
    FREC_COMPILER_FENCE();
    thread->clock_base = window.counter;
    thread->clock_bias = window.bias;
    FREC_COMPILER_FENCE();
    bool may_read_counter =
        !FREC_LOAD(frec_clock_way.state->counter_is_clock, RELAXED) && thread->preparation;
    thread->clock_span = thread->clock_window = may_read_counter ? window.span : 0;
    return window.counter + window.bias;
}

#pragma GCC visibility pop

#endif
