// Keeps the table that turns counter values into wall-clock time.
//
// A record whose counter lies beyond the current window first compares the counter with the
// system's clock. So each record is at most 10 ms past a comparison, however long the silence
// before it. While the last segment still predicts the clock, it is only extended.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "clock.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#if __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#endif
#endif

enum {
    NS_PER_SECOND = 1000000000,
    SHORTEST_WINDOW_NS = 10000,
    LONGEST_WINDOW_NS = 10000000,
    SLEW_IN_WINDOW_NS = 5000, // 500 ppm, the most that the kernel's own adjustment applies
    UPSET_NS = 20000,         // more than this is a step or a suspend, not drift
    TRUSTED_BASELINE_NS = 50000,
    STEPPED_TICKS = 20000, // between adjacent instructions, only under a debugger
    COUNTER_RESET_TICKS = 1 << 22,
};

static const struct {
    uint32_t segments;
    int64_t tolerance_ns;
} clock_levels[FREC_CLOCK_LEVELS] = {{1024, 500}, {8192, 15000}, {1024, 5000000}};

struct clock_sample {
    uint64_t ticks, width; // the clocks were read within `width` ticks of `ticks`
    int64_t wall_ns, boot_ns;
};

struct clock_state {
    _Alignas(8) uint64_t counter; // these three are the current window
    uint64_t span, bias;
    uint32_t updating;
    bool counter_is_clock;
    uint64_t start_ticks, rate, narrowest;
    int64_t origin_ns, boot_wall_ns;
    struct clock_sample smooth_since, began[FREC_CLOCK_LEVELS];
};

static struct clock_state *clock_state(void)
{
    return frec_common(FREC_PART_CLOCK, sizeof(struct clock_state));
}

static int64_t read_clock(clockid_t clock, bool by_system_call)
{
    struct timespec now = {0, 0};
    int error = errno;
    if (by_system_call && sizeof now.tv_sec == sizeof(long))
        syscall(SYS_clock_gettime, clock, &now);
    else
        clock_gettime(clock, &now);
    errno = error;
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

uint64_t frec_monotonic_ns(void)
{
    return (uint64_t)read_clock(CLOCK_MONOTONIC, false);
}

uint64_t frec_read_counter(void)
{
    return clock_state()->counter_is_clock ? frec_monotonic_ns() : frec_fast_counter();
}

uint64_t frec_start_ticks(void)
{
    return clock_state()->start_ticks;
}

static void append_segment(struct frec_clock_level *level, struct frec_segment segment)
{
    level->segments[level->count % level->capacity] = segment;
    // Pairs with the acquire in frec_time_of: a segment that is counted is complete.
    FREC_STORE(level->count, level->count + 1, RELEASE);
}

#ifdef FREC_CLIENT_CLOCK

static void first_comparison(struct frec_store *store, struct clock_state *state)
{
    store->start_ns = read_clock(CLOCK_REALTIME, false);
    uint64_t rate = ((uint64_t)NS_PER_SECOND << 32) / RECORDER_HZ;
    // The client's ticks say nothing certain of the time of day.
    append_segment(&store->clock[0], (struct frec_segment){0, UINT64_MAX, store->start_ns,
                                                           store->start_ns, rate, UINT64_MAX});
    state->span = UINT64_MAX;
}

static uint64_t compare_clocks(struct frec_store *store, struct clock_state *state)
{
    (void)store, (void)state;
    return frec_fast_counter();
}

#else

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

// (above << 32) / below. Integers only: recording must not touch the floating-point flags.
static uint64_t fixed_ratio(uint64_t above, uint64_t below)
{
    while (above >> 32) {
        above >>= 1;
        below >>= 1;
    }
    return below ? (above << 32) / below : 0;
}

static bool counter_is_fit(void)
{
    const char *choice = frec_getenv("FLIGHTREC_CLOCK");
    if (choice && strcmp(choice, "monotonic") == 0)
        return false;
#if defined(CPU_FEATURE_PRESENT)
    return CPU_FEATURE_PRESENT(INVARIANT_TSC); // libc has asked; in a virtual machine that is slow
#elif defined(__x86_64__) || defined(__i386__)
    enum { INVARIANT_COUNTER = 1 << 8 };
    unsigned a, b, c, d;
    return __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & INVARIANT_COUNTER);
#elif defined(__aarch64__)
    return true;
#else
    return false;
#endif
}

// GDB's `record full` cannot follow the vDSO, but it can follow a system call.
static bool is_single_stepped(const struct clock_state *state)
{
    if (state->counter_is_clock)
        return false;
    uint64_t first = frec_fast_counter(), second = frec_fast_counter();
    return second - first > STEPPED_TICKS && frec_fast_counter() - second > STEPPED_TICKS;
}

// Tries again when an interrupt came between the readings.
static struct clock_sample take_sample(struct clock_state *state)
{
    bool stepped = is_single_stepped(state);
    struct clock_sample best = {.width = UINT64_MAX};
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = frec_read_counter();
        int64_t wall_ns = read_clock(CLOCK_REALTIME, stepped);
        uint64_t middle = frec_read_counter();
        int64_t boot_ns = read_clock(CLOCK_BOOTTIME, stepped);
        uint64_t width = frec_read_counter() - before;
        if (width <= best.width)
            best = (struct clock_sample){before + (middle - before) / 2, width, wall_ns, boot_ns};
        if (stepped || best.width <= 2 * state->narrowest)
            break;
    }
    if (!state->narrowest || best.width < state->narrowest)
        state->narrowest = best.width;
    return best;
}

static struct frec_segment *last_segment(struct frec_clock_level *level)
{
    return &level->segments[(level->count - 1) % level->capacity];
}

static uint64_t rate_since(const struct clock_state *state, const struct clock_sample *then,
                           const struct clock_sample *now)
{
    if (then->ticks < state->smooth_since.ticks)
        then = &state->smooth_since;
    int64_t baseline_ns = now->wall_ns - then->wall_ns;
    uint64_t ticks = now->ticks - then->ticks;
    bool settled = state->rate && now->ticks - state->start_ticks > 4 * ticks;
    bool too_short = baseline_ns < TRUSTED_BASELINE_NS || ticks < 16 * (now->width + then->width);
    if (baseline_ns <= 0 || (settled && too_short))
        return state->rate;
    return fixed_ratio((uint64_t)baseline_ns, ticks);
}

static struct frec_segment new_segment(const struct clock_state *state, unsigned depth,
                                       const struct clock_sample *now)
{
    uint64_t rate = rate_since(state, &state->began[depth], now);
    uint64_t error_ns = 2 * (uint64_t)clock_levels[depth].tolerance_ns + SLEW_IN_WINDOW_NS +
                        2 * frec_scale(now->width, rate);
    return (struct frec_segment){now->ticks,       now->ticks, now->wall_ns,
                                 state->origin_ns, rate,       error_ns};
}

// Times that were given out a little ahead are caught up with slowly, so that none runs backwards.
static void stay_ahead_of(struct frec_segment *segment, int64_t given_ns, uint64_t window_ns,
                          int64_t tolerance_ns)
{
    int64_t ahead_ns = given_ns - segment->wall_ns;
    if (ahead_ns <= 0 || ahead_ns > UPSET_NS / 2 + tolerance_ns)
        return;
    uint64_t share = fixed_ratio((uint64_t)ahead_ns, window_ns + 2 * (uint64_t)ahead_ns);
    segment->wall_ns = given_ns;
    segment->rate -= frec_scale(segment->rate, share);
    segment->error_ns += 2 * (uint64_t)ahead_ns;
}

static uint64_t window_ns_at(const struct clock_state *state, const struct clock_sample *now)
{
    int64_t smooth_ns = now->wall_ns - state->smooth_since.wall_ns;
    if (smooth_ns > LONGEST_WINDOW_NS)
        return LONGEST_WINDOW_NS;
    if (smooth_ns < SHORTEST_WINDOW_NS && state->smooth_since.ticks != state->start_ticks)
        return SHORTEST_WINDOW_NS;
    return smooth_ns > 0 ? (uint64_t)smooth_ns : 0;
}

// True if the wall clock was set. Elapsed time is kept clear of that.
static bool follow_step(struct clock_state *state, const struct clock_sample *now)
{
    int64_t step_ns = now->wall_ns - now->boot_ns - state->boot_wall_ns;
    if (!state->rate || magnitude(step_ns) <= UPSET_NS + frec_scale(now->width, state->rate))
        return false;
    state->boot_wall_ns += step_ns;
    state->origin_ns += step_ns;
    return true;
}

// Returns the counter value that it compared.
static uint64_t compare_clocks(struct frec_store *store, struct clock_state *state)
{
    struct clock_sample now = take_sample(state);
    uint64_t counter = now.ticks, covered = state->counter + state->bias + state->span;
    if (counter < state->counter && state->counter - counter > COUNTER_RESET_TICKS)
        FREC_STORE(state->bias, covered + 1 - counter, RELAXED);
    else if (counter < state->counter)
        counter = state->counter;
    now.ticks = counter + state->bias;

    bool stepped = follow_step(state, &now);
    uint64_t noise_ns = frec_scale(now.width, state->rate);
    int64_t miss_ns = frec_wall_at(last_segment(&store->clock[0]), now.ticks) - now.wall_ns;
    if (state->rate && (stepped || magnitude(miss_ns) > UPSET_NS + noise_ns))
        state->smooth_since = now;
    uint64_t window_ns = window_ns_at(state, &now);

    for (unsigned depth = 0; depth < FREC_CLOCK_LEVELS; depth++) {
        struct frec_segment *last = last_segment(&store->clock[depth]);
        int64_t tolerance_ns = clock_levels[depth].tolerance_ns;
        if (last->rate && !stepped && 2 * noise_ns <= last->error_ns &&
            magnitude(frec_wall_at(last, now.ticks) - now.wall_ns) <= (uint64_t)tolerance_ns) {
            FREC_STORE(last->until, now.ticks, RELAXED);
            continue;
        }
        struct frec_segment segment = new_segment(state, depth, &now);
        if (depth == 0)
            state->rate = segment.rate;
        if (!stepped)
            stay_ahead_of(&segment, frec_wall_at(last, covered < now.ticks ? covered : now.ticks),
                          window_ns, tolerance_ns);
        append_segment(&store->clock[depth], segment);
        state->began[depth] = now;
    }
    FREC_STORE(state->span, fixed_ratio(window_ns, state->rate), RELAXED);
    // Pairs with the acquire in frec_clock_window: whoever sees the window sees its segments.
    FREC_STORE(state->counter, counter, RELEASE);
    if (frec_has_ring_file())
        frec_mirror_builtin_tweaks();
    return counter;
}

static void first_comparison(struct frec_store *store, struct clock_state *state)
{
    state->counter_is_clock = !counter_is_fit();
    if (state->counter_is_clock)
        store->flags |= FREC_COUNTER_IS_CLOCK;
    struct clock_sample now = take_sample(state);
    store->start_ns = state->origin_ns = now.wall_ns;
    state->boot_wall_ns = now.wall_ns - now.boot_ns;
    store->uptime_ns = now.boot_ns;
    state->counter = state->start_ticks = now.ticks;
    state->smooth_since = now;
    for (unsigned depth = 0; depth < FREC_CLOCK_LEVELS; depth++) {
        state->began[depth] = now;
        append_segment(&store->clock[depth], new_segment(state, depth, &now));
    }
}

#endif

bool frec_clock_start(struct frec_store *store)
{
    struct clock_state *state = clock_state();
    for (unsigned depth = 0; depth < FREC_CLOCK_LEVELS; depth++) {
        struct frec_clock_level *level = &store->clock[depth];
        level->capacity = clock_levels[depth].segments;
        level->segments = frec_allocate(level->capacity * sizeof(struct frec_segment));
        if (!level->segments || !state)
            return false;
    }
    first_comparison(store, state);
    return true;
}

void frec_clock_forked(void)
{
    clock_state()->updating = 0;
}

struct frec_clock_window frec_clock_window(void)
{
    struct clock_state *state = clock_state();
    uint64_t base = FREC_LOAD(state->counter, ACQUIRE), span = FREC_LOAD(state->span, RELAXED);
    uint64_t counter = frec_read_counter();
    if (counter - base < span)
        return (struct frec_clock_window){counter, base + span - counter,
                                          FREC_LOAD(state->bias, RELAXED)};

    // Nobody waits here: readers time a loser's record by the winner's segment.
    uint32_t idle = 0;
    if (!FREC_SWAP_IF(state->updating, idle, 1))
        return (struct frec_clock_window){counter, 0, FREC_LOAD(state->bias, RELAXED)};
    counter = compare_clocks(frec_store(), state);
    struct frec_clock_window window = {counter, state->span, state->bias};
    // Pairs with the swap above, in the next thread to compare.
    FREC_STORE(state->updating, 0, RELEASE);
    return window;
}

uint64_t frec_ticks_now(void)
{
    if (!frec_control())
        return 0;
    struct frec_clock_window window = frec_clock_window();
    return window.counter + window.bias;
}

#ifndef FREC_CLIENT_CLOCK
uintptr_t recorder_tick(void)
{
    const struct frec_segment *hint = NULL;
    return (uintptr_t)(frec_time_of(frec_ticks_now(), &hint).elapsed_ns /
                       (NS_PER_SECOND / RECORDER_HZ));
}
#endif
