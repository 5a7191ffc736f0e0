// The counter that records carry, and the table that turns it into wall-clock time.
#ifndef FLIGHTREC_CLOCK_H
#define FLIGHTREC_CLOCK_H

#include "../base/compiler.h"
#include "../include/flightrec.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

uint64_t frec_monotonic_ns(void);

#if defined(RECORDER_STANDALONE) || defined(recorder_tick)
#define FREC_CLIENT_CLOCK 1
#define FREC_LONGEST_TICK_NS (1000000000 / RECORDER_HZ + 1)
#define FREC_ORDER_SHIFT 0
#elif defined(__x86_64__) || defined(__i386__)
#define FREC_LONGEST_TICK_NS 8
#define FREC_ORDER_SHIFT 4
#elif defined(__aarch64__)
#define FREC_LONGEST_TICK_NS 1024
#define FREC_ORDER_SHIFT 0
#else
#define FREC_LONGEST_TICK_NS 2
#define FREC_ORDER_SHIFT 3
#endif

// The cheapest counter there is. Where it proves unfit, every thread's clock_span stays 0.
FREC_INLINE uint64_t frec_fast_counter(void)
{
#if defined(FREC_CLIENT_CLOCK)
    return recorder_tick();
#elif defined(__x86_64__) || defined(__i386__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t counter;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(counter));
    return counter;
#else
    return frec_monotonic_ns();
#endif
}

bool frec_clock_start(struct frec_store *store);
// Each instance calls this once.
void frec_clock_join(void);
void frec_clock_forked(void);
// Turns to the monotonic clock for good if the calling thread may not read the counter.
void frec_check_counter_access(void);
// Lets others compare the clocks again, if this thread was doing so and will not go on.
void frec_abandon_comparison(uint32_t thread_id);
// The present, with the thread's window moved to cover it.
uint64_t frec_thread_ticks(struct frec_thread *thread);
uint64_t frec_read_counter(void);
uint64_t frec_start_ticks(void);

// (amount * rate) >> 32, without a 128-bit type.
FREC_INLINE uint64_t frec_scale(uint64_t amount, uint64_t rate)
{
    uint64_t low = amount & UINT32_MAX;
    return (amount >> 32) * rate + low * (rate >> 32) + (low * (rate & UINT32_MAX) >> 32);
}

// (above << 32) / below. Integers only: recording must not touch the floating-point flags.
static inline uint64_t frec_ratio(uint64_t above, uint64_t below)
{
    while (above >> 32) {
        above >>= 1;
        below >>= 1;
    }
    return below ? (above << 32) / below : 0;
}

FREC_INLINE int64_t frec_wall_at(const struct frec_segment *segment, uint64_t ticks)
{
    uint64_t wall = (uint64_t)segment->wall_ns;
    return (int64_t)(ticks >= segment->ticks
                         ? wall + frec_scale(ticks - segment->ticks, segment->rate)
                         : wall - frec_scale(segment->ticks - ticks, segment->rate));
}

struct frec_time {
    int64_t wall_ns;
    int64_t elapsed_ns;
};
// The present, with the clock table extended to cover it.
uint64_t frec_ticks_now(void);
// Compares the clocks now, so that a step of the system's clock since the last comparison shows.
void frec_close_clock_window(void);
// `hint` starts as null, and makes the next lookup of a nearby time quick.
struct frec_time frec_time_of(uint64_t ticks, const struct frec_segment **hint);

#pragma GCC visibility pop

#endif
