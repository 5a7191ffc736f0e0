// Keeps the table that turns counter values into wall-clock time.
//
// A record whose counter lies beyond the current window first compares the counter with the
// system's clock. So each record is at most 10 ms past a comparison, however long the silence
// before it. While the last segment still predicts the clock, it is only extended. That is the
// usual case, and it comes with cold caches, so it has a short way of its own: clock_window.h.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "clock.h"
#include "../base/atomics.h"
#include "../base/waiting.h"
#include "../include/flightrec.h"
#include "arena.h"
#include "clock_source.h"
#include "clock_window.h"
#include "common.h"
#include "layout.h"
#include "open_record.h"
#include "ring_file.h"
#include "thread_place.h"
#include "values.h"

enum {
    SHORTEST_WINDOW_NS = 10000,
    LONGEST_WINDOW_NS = 10000000,
    SLEW_IN_WINDOW_NS = 5000, // 500 ppm, the most that the kernel's own adjustment applies
    UPSET_NS = 20000,         // more than this is a step or a suspend, not drift
    TRUSTED_BASELINE_NS = 50000,
    LONGEST_HORIZON_SHIFT = 42, // ticks; some twenty minutes
    COUNTER_RESET_TICKS = 1 << 22,
};

// One to four seconds. A thread that has only lost the processor must not be taken for stuck, as it
// will go on with its comparison.
#define STUCK_TICKS (INT64_C(1) << 32)

static const struct {
    uint32_t segments;
    int64_t tolerance_ns;
} clock_levels[FREC_CLOCK_LEVELS] = {
    {1024, FREC_FINEST_TOLERANCE_NS}, {8192, 15000}, {1024, 5000000}};

struct frec_clock_way frec_clock_way = {.read = clock_gettime};

static struct frec_clock_state *clock_state(void)
{
    return frec_clock_way.state;
}

uint64_t frec_monotonic_ns(void)
{
    const struct frec_clock_state *state = clock_state();
    return (uint64_t)frec_read_clock(CLOCK_MONOTONIC, state && state->by_system_call);
}

uint64_t frec_read_counter(void)
{
    return frec_counter_of(clock_state());
}

uint64_t frec_start_ticks(void)
{
    return clock_state()->start_ticks;
}

// Outside a record we may wait a little. A holder that has not finished by then never will.
static void seize_comparison(struct frec_clock_state *state)
{
    enum { PATIENCE = 500 };
    uint32_t idle = 0;
    // Pairs with the release of `updating`.
    for (unsigned attempt = 0; attempt < PATIENCE; attempt++, idle = 0) {
        if (FREC_SWAP_IF(state->updating, idle, frec_clock_updater(0)))
            return;
        frec_give_way(attempt);
    }
}

static void append_segment(struct frec_clock_level *level, struct frec_segment segment)
{
    level->segments[level->count % level->capacity] = segment;
    // Pairs with the acquire in frec_time_of: a segment that is counted is complete.
    FREC_STORE(level->count, level->count + 1, RELEASE);
}

#ifdef FREC_CLIENT_CLOCK

static void first_comparison(struct frec_store *store, struct frec_clock_state *state)
{
    store->start_ns = frec_read_clock(CLOCK_REALTIME, false);
    uint64_t rate = ((uint64_t)FREC_NS_PER_SECOND << 32) / RECORDER_HZ;
    // The client's ticks say nothing certain of the time of day.
    append_segment(&store->clock[0], (struct frec_segment){0, UINT64_MAX, store->start_ns,
                                                           store->start_ns, rate, UINT64_MAX});
    state->span = UINT64_MAX;
}

uint64_t frec_compare_clocks(void)
{
    return frec_fast_counter();
}

void frec_check_counter_access(void)
{
}

#else

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

// Tries again when an interrupt came between the readings.
static struct frec_clock_sample take_sample(struct frec_clock_state *state)
{
    bool stepped = frec_is_single_stepped(state);
    struct frec_clock_sample best = {.width = UINT64_MAX};
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = frec_read_counter();
        int64_t wall_ns = frec_read_clock(CLOCK_REALTIME, stepped || state->by_system_call);
        uint64_t middle = frec_read_counter();
        int64_t boot_ns = frec_read_clock(CLOCK_BOOTTIME, stepped || state->by_system_call);
        uint64_t width = frec_read_counter() - before;
        if (width <= best.width)
            best =
                (struct frec_clock_sample){before + (middle - before) / 2, width, wall_ns, boot_ns};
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

static uint64_t rate_since(const struct frec_clock_state *state,
                           const struct frec_clock_sample *then,
                           const struct frec_clock_sample *now)
{
    if (then->ticks < state->smooth_since.ticks)
        then = &state->smooth_since;
    int64_t baseline_ns = now->wall_ns - then->wall_ns;
    uint64_t ticks = now->ticks - then->ticks;
    bool settled = state->rate && now->ticks - state->start_ticks > 4 * ticks;
    bool too_short = baseline_ns < TRUSTED_BASELINE_NS || ticks < 16 * (now->width + then->width);
    if (baseline_ns <= 0 || (settled && too_short))
        return state->rate;
    return frec_ratio((uint64_t)baseline_ns, ticks);
}

static struct frec_segment new_segment(const struct frec_clock_state *state, unsigned depth,
                                       const struct frec_clock_sample *now)
{
    uint64_t rate = rate_since(state, &state->began[depth], now);
    uint64_t off_ns =
        2 * ((uint64_t)clock_levels[depth].tolerance_ns + frec_scale(now->width, rate));
    uint64_t error_ns =
        (off_ns > FREC_CONFIRMED_WITHIN_NS ? off_ns : FREC_CONFIRMED_WITHIN_NS) + SLEW_IN_WINDOW_NS;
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
    uint64_t share = frec_ratio((uint64_t)ahead_ns, window_ns + 2 * (uint64_t)ahead_ns);
    segment->wall_ns = given_ns;
    segment->rate -= frec_scale(segment->rate, share);
    segment->error_ns += 2 * (uint64_t)ahead_ns;
}

static uint64_t window_ns_at(const struct frec_clock_state *state,
                             const struct frec_clock_sample *now)
{
    int64_t smooth_ns = now->wall_ns - state->smooth_since.wall_ns;
    if (smooth_ns > LONGEST_WINDOW_NS)
        return LONGEST_WINDOW_NS;
    if (smooth_ns < SHORTEST_WINDOW_NS && state->smooth_since.ticks != state->start_ticks)
        return SHORTEST_WINDOW_NS;
    return smooth_ns > 0 ? (uint64_t)smooth_ns : 0;
}

// True if the wall clock was set. Elapsed time is kept clear of that.
static bool follow_step(struct frec_clock_state *state, const struct frec_clock_sample *now)
{
    int64_t step_ns = now->wall_ns - now->boot_ns - state->boot_wall_ns;
    if (!state->rate || magnitude(step_ns) <= UPSET_NS + frec_scale(now->width, state->rate))
        return false;
    state->boot_wall_ns += step_ns;
    state->origin_ns += step_ns;
    return true;
}

static bool coarser_levels_hold(struct frec_store *store, uint64_t ticks)
{
    int64_t wall_ns = frec_wall_at(last_segment(&store->clock[0]), ticks);
    for (unsigned depth = 1; depth < FREC_CLOCK_LEVELS; depth++)
        if (magnitude(frec_wall_at(last_segment(&store->clock[depth]), ticks) - wall_ns) >
            (uint64_t)clock_levels[depth].tolerance_ns)
            return false;
    return true;
}

// Straight lines that are close at both ends are close in between.
static uint64_t horizon_from(struct frec_store *store, uint64_t ticks)
{
    uint64_t reach = coarser_levels_hold(store, ticks) ? UINT64_C(1) << LONGEST_HORIZON_SHIFT : 0;
    while (reach && !coarser_levels_hold(store, ticks + reach))
        reach /= 4;
    return ticks + reach;
}

uint64_t frec_compare_clocks(void)
{
    struct frec_store *store = frec_store();
    struct frec_clock_state *state = clock_state();
    struct frec_clock_sample now = take_sample(state);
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

    uint64_t confirmed = last_segment(&store->clock[0])->until;
    for (unsigned depth = 0; depth < FREC_CLOCK_LEVELS; depth++) {
        struct frec_segment *last = last_segment(&store->clock[depth]);
        FREC_STORE(last->until, confirmed, RELAXED);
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
    FREC_STORE(state->span, frec_ratio(window_ns, state->rate), RELAXED);
    // Pairs with the acquire in frec_current_window: whoever sees the window sees its segments.
    FREC_STORE(state->counter, counter, RELEASE);
    FREC_STORE(frec_clock_way.segment, last_segment(&store->clock[0]), RELAXED);
    frec_clock_way.counter = counter;
    frec_clock_way.horizon = window_ns == LONGEST_WINDOW_NS ? horizon_from(store, now.ticks) : 0;
    frec_clock_way.mirrors_tweaks = frec_has_ring_file();
    if (frec_clock_way.mirrors_tweaks)
        frec_mirror_builtin_tweaks();
    return counter;
}

static void first_comparison(struct frec_store *store, struct frec_clock_state *state)
{
    uint32_t objection = frec_counter_objection();
    state->counter_is_clock = objection != 0;
    state->by_system_call = objection == FREC_COUNTER_FORBIDDEN;
    if (objection)
        store->flags |= FREC_COUNTER_IS_CLOCK | objection;
    struct frec_clock_sample now = take_sample(state);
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

// The ticks go on after all that the table has covered, as nanoseconds.
static void turn_to_clock(struct frec_store *store, struct frec_clock_state *state)
{
    const struct frec_segment *last = last_segment(&store->clock[0]);
    uint64_t ahead = frec_ratio(LONGEST_WINDOW_NS, last->rate);
    uint64_t covered = state->counter + state->bias + ahead;
    FREC_STORE(state->span, 0, RELAXED);
    FREC_STORE(state->counter_is_clock, true, SEQ_CST);
    struct frec_clock_sample now = take_sample(state);
    FREC_STORE(state->bias, covered + 1 - now.ticks, RELAXED);
    FREC_STORE(state->counter, now.ticks, RELEASE);
    now.ticks = covered + 1;
    follow_step(state, &now);
    state->rate = UINT64_C(1) << 32;
    state->smooth_since = now;
    for (unsigned depth = 0; depth < FREC_CLOCK_LEVELS; depth++) {
        state->began[depth] = now;
        append_segment(&store->clock[depth], new_segment(state, depth, &now));
    }
}

// This is no part of a prepared record, and it happens once, so it may wait a little.
void frec_check_counter_access(void)
{
    struct frec_clock_state *state = clock_state();
    if (FREC_LOAD(state->by_system_call, RELAXED) || !frec_counter_is_forbidden())
        return;
    seize_comparison(state);
    FREC_STORE(state->by_system_call, true, RELAXED);
    __atomic_fetch_or(&frec_store()->flags, FREC_COUNTER_IS_CLOCK | FREC_COUNTER_FORBIDDEN,
                      __ATOMIC_RELAXED);
    if (!state->counter_is_clock)
        turn_to_clock(frec_store(), state);
    // Pairs with the swap in frec_current_window.
    FREC_STORE(state->updating, 0, RELEASE);
}

#endif

void frec_clock_join(void)
{
    if (!frec_clock_way.state) {
        frec_clock_way.state = frec_common(FREC_PART_CLOCK, sizeof(struct frec_clock_state));
        frec_clock_way.read = frec_quickest_clock_reader();
        frec_guess_kernel_clock_data(frec_clock_way.kernel_data);
    }
}

bool frec_clock_start(struct frec_store *store)
{
    frec_clock_join();
    struct frec_clock_state *state = clock_state();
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

// The release of `window_seen` pairs with its acquire: `seen_at` is then no older than it.
bool frec_comparison_is_stuck(uint64_t counter)
{
    static _Alignas(8) uint64_t window_seen, seen_at;
    uint64_t window = FREC_LOAD(clock_state()->counter, RELAXED);
    if (FREC_LOAD(window_seen, ACQUIRE) == window)
        return (int64_t)(counter - FREC_LOAD(seen_at, RELAXED)) > STUCK_TICKS;
    FREC_STORE(seen_at, counter, RELAXED);
    FREC_STORE(window_seen, window, RELEASE);
    return false;
}

void frec_abandon_comparison(uint32_t thread_id)
{
    uint32_t own = frec_clock_updater(thread_id);
    // Pairs with the swap in frec_current_window.
    FREC_SWAP_IF(clock_state()->updating, own, 0);
}

uint64_t frec_thread_ticks(struct frec_thread *thread)
{
    frec_prefetch_clock();
    return frec_move_window(thread);
}

uint64_t frec_ticks_now(void)
{
    if (!frec_control())
        return 0;
    // As an open record, so that a jump out of a comparison is noticed.
    struct frec_thread *thread = frec_placed_thread();
    bool opens = thread && !thread->open.frame;
    if (opens)
        frec_open_record(&thread->open);
    struct frec_clock_window window = frec_current_window(thread ? thread->id : 0);
    if (opens)
        frec_close_record(&thread->open);
    return window.counter + window.bias;
}

void frec_close_clock_window(void)
{
    frec_check_counter_access();
    seize_comparison(clock_state());
    frec_compare_clocks();
    // Pairs with the swap in frec_current_window.
    FREC_STORE(clock_state()->updating, 0, RELEASE);
}

#ifndef FREC_CLIENT_CLOCK
uintptr_t recorder_tick(void)
{
    const struct frec_segment *hint = NULL;
    return (uintptr_t)(frec_time_of(frec_ticks_now(), &hint).elapsed_ns /
                       (FREC_NS_PER_SECOND / RECORDER_HZ));
}
#endif
