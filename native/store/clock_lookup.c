// Turns ticks into times. py/flightrec/stores/layout/own/clock.py must choose the same segment.
#include "../base/atomics.h"
#include "clock.h"
#include "common.h"
#include "layout.h"

static const struct frec_segment *segment_at(const struct frec_clock_level *level, uint64_t index)
{
    return &level->segments[index % level->capacity];
}

// Ticks up to a window past `until` are a segment's own. Later ones were taken while another thread
// was making the next segment, which then knows them better.
static uint64_t handover(const struct frec_segment *segment, const struct frec_segment *next)
{
    uint64_t window = segment->rate ? (UINT64_C(10000000) << 32) / segment->rate : 0;
    uint64_t end = FREC_LOAD(segment->until, RELAXED) + window + 1;
    return end < next->ticks ? end : next->ticks;
}

static const struct frec_segment *find_segment(const struct frec_store *store, uint64_t ticks)
{
    for (unsigned depth = 0;; depth++) {
        const struct frec_clock_level *level = &store->clock[depth];
        // Pairs with the release in append_segment.
        uint64_t end = FREC_LOAD(level->count, ACQUIRE);
        // The oldest place in a full ring is the next to be written.
        uint64_t low = end < level->capacity ? 0 : end - level->capacity + 1, high = end - 1;
        if (low && ticks < segment_at(level, low)->ticks && depth + 1 < FREC_CLOCK_LEVELS)
            continue;
        while (low < high) {
            uint64_t middle = low + (high - low) / 2;
            if (ticks < handover(segment_at(level, middle), segment_at(level, middle + 1)))
                high = middle;
            else
                low = middle + 1;
        }
        return segment_at(level, low);
    }
}

struct frec_time frec_time_of(uint64_t ticks, const struct frec_segment **hint)
{
    const struct frec_segment *segment = *hint;
    const struct frec_store *store = frec_store();
    if (!store)
        return (struct frec_time){0, 0};
    // Only the finest level is remembered: a coarser segment also spans times that it should not
    // give.
    const struct frec_clock_level *finest = &store->clock[0];
    if (!segment || ticks < segment->ticks || ticks >= FREC_LOAD(segment->until, RELAXED)) {
        segment = find_segment(store, ticks);
        bool fine = segment >= finest->segments && segment < finest->segments + finest->capacity;
        *hint = fine ? segment : NULL;
    }
    int64_t wall_ns = frec_wall_at(segment, ticks);
    int64_t elapsed_ns = wall_ns - segment->origin_ns;
    return (struct frec_time){wall_ns, elapsed_ns > 0 ? elapsed_ns : 0};
}
