// An event goes after the last record that read the clock before it. A record takes its number
// after that reading, and may be interrupted in between; so the first record that read the clock
// after the event has the last word.
#include "kernel_numbers.h"
#include "../base/atomics.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/lanes.h"
#include "../store/slots.h"
#include "slow_path.h"
#include "suborders.h"

// Writers reach a shared lane a little out of order.
enum { SHARED_REACH = 8 };

struct placing {
    struct frec_event *events;
    uint64_t *ceilings;
    size_t count;
    uint64_t newest; // higher numbers were taken after the events were read
};

struct slot_moment {
    uint64_t order, ticks;
    uint32_t suborder;
};

// All zeros for a slot that is not whole, or that a writer has come round to.
FREC_RACES static struct slot_moment moment_at(const struct frec_lane *lane, uint64_t index)
{
    const struct frec_slot *slot = &lane->slots[index % lane->capacity];
    // These acquires pair with (D) and frec_finish_slot, and keep the last look at `head` last.
    bool is_whole = !lane->shared || FREC_LOAD(slot->state, ACQUIRE) >= FREC_SLOT_DONE;
    bool is_aside = FREC_LOAD(slot->site, ACQUIRE) & FREC_SLOT_ASIDE;
    struct slot_moment moment = {FREC_LOAD(slot->order, ACQUIRE), FREC_LOAD(slot->ticks, ACQUIRE),
                                 is_aside ? FREC_LOAD(slot->extra, ACQUIRE) : 0};
    uint64_t reached = FREC_LOAD(lane->head, RELAXED) + (lane->shared ? 0 : FREC_MAX_PARTS);
    return is_whole && index + lane->capacity >= reached ? moment : (struct slot_moment){0};
}

static size_t first_event_from(const struct placing *placing, uint64_t ticks)
{
    size_t low = 0, high = placing->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (placing->events[middle].ticks < ticks)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// In a shared lane, a preempted writer leaves its slot unfinished, or fills it with an old time.
// The latest time of the slots up to there still rises, as a search needs.
static uint64_t ticks_up_to(const struct frec_lane *lane, uint64_t index)
{
    uint64_t latest = 0, reach = lane->shared ? SHARED_REACH : 1;
    for (uint64_t back = 0; back < reach && back <= index; back++) {
        uint64_t ticks = moment_at(lane, index - back).ticks;
        latest = ticks > latest ? ticks : latest;
    }
    return latest;
}

// From the newest slot backwards, in growing strides: the events are recent.
static uint64_t first_slot_after(const struct frec_lane *lane, uint64_t ticks, uint64_t low,
                                 uint64_t high)
{
    for (uint64_t stride = 1; low < high; stride *= stride < lane->capacity ? 4 : 1) {
        uint64_t probe = high - 1 - (stride < (high - low) / 2 ? stride - 1 : (high - low) / 2);
        if (ticks_up_to(lane, probe) > ticks)
            high = probe;
        else
            low = probe + 1;
    }
    return low;
}

static void weigh_record(struct placing *placing, struct slot_moment record)
{
    if (!record.order || record.suborder || record.order > placing->newest)
        return;
    size_t after = first_event_from(placing, record.ticks);
    if (after < placing->count && placing->events[after].order < record.order)
        placing->events[after].order = record.order;
    if (after && placing->ceilings[after - 1] > record.order)
        placing->ceilings[after - 1] = record.order;
}

static bool is_behind(struct slot_moment newest, uint64_t floor)
{
    return newest.ticks && newest.order <= floor;
}

// Looks only at the records on both sides of an event, however many lie between two events.
static void weigh_lane(struct placing *placing, const struct frec_lane *lane, uint64_t floor)
{
    // Pairs with (D).
    uint64_t end = FREC_LOAD(lane->head, ACQUIRE), reach = lane->shared ? SHARED_REACH : 1;
    if (!end || (!lane->shared && is_behind(moment_at(lane, end - 1), floor)))
        return;
    uint64_t oldest = end > lane->capacity ? end - lane->capacity : 0, from = oldest;
    for (size_t next = 0; next < placing->count;) {
        from = first_slot_after(lane, placing->events[next].ticks, from, end);
        for (uint64_t i = from - oldest > reach ? from - reach : oldest;
             i < from + reach && i < end; i++)
            weigh_record(placing, moment_at(lane, i));
        if (from == end)
            return;
        size_t later = first_event_from(placing, ticks_up_to(lane, from));
        next = later > next ? later : next + 1;
    }
}

static bool holds_only_asides(const struct frec_recorder *recorder)
{
    return FREC_LOAD(recorder->flags, RELAXED) & FREC_RECORDER_BUILTIN &&
           recorder->scheme == FLIGHTREC_SHARED;
}

static void weigh_recorders(struct placing *placing, uint64_t floor)
{
    const struct frec_store *store = frec_store();
    FREC_FOR_EACH_RECORDER (recorder, store) {
        if (holds_only_asides(recorder))
            continue;
        FREC_FOR_EACH_LANE (lane, recorder->lanes)
            weigh_lane(placing, lane, floor);
        FREC_FOR_EACH_LANE (lane, recorder->shared_lane)
            weigh_lane(placing, lane, floor);
    }
}

void frec_place_events(struct frec_event_numbers *numbers, struct frec_event *events, size_t count)
{
    bool by_clock = frec_store()->flags & FREC_ORDER_FROM_CLOCK;
    struct placing placing = {events, numbers->ceilings, count, frec_next_order() - 1};
    for (size_t i = 0; i < count; i++) {
        uint64_t ticks = events[i].ticks - frec_start_ticks();
        events[i].order = by_clock ? frec_order_at(ticks, FREC_MAX_THREADS - 1) : 0;
        placing.ceilings[i] = UINT64_MAX;
    }
    if (count && !by_clock && placing.newest > numbers->floor)
        weigh_recorders(&placing, numbers->floor);
    for (size_t i = count; i > 1; i--)
        if (placing.ceilings[i - 2] > placing.ceilings[i - 1])
            placing.ceilings[i - 2] = placing.ceilings[i - 1];
    uint64_t before = 0;
    for (size_t i = 0; i < count; i++) {
        before = events[i].order > before ? events[i].order : before;
        uint64_t order = before < placing.ceilings[i] ? before : placing.ceilings[i] - 1;
        events[i].order = numbers->floor = order > numbers->floor ? order : numbers->floor;
    }
}

static uint32_t highest_suborder(uint64_t order)
{
    uint32_t highest = 0;
    FREC_FOR_EACH_RECORDER (recorder, frec_store()) {
        const struct frec_lane *lane = FREC_LOAD(recorder->shared_lane, ACQUIRE);
        if (!lane || !holds_only_asides(recorder))
            continue;
        uint64_t end = FREC_LOAD(lane->head, ACQUIRE);
        for (uint64_t index = end; index && end - index < lane->capacity; index--) {
            struct slot_moment aside = moment_at(lane, index - 1);
            if (aside.order == order && aside.suborder > highest)
                highest = aside.suborder;
            if (aside.ticks && aside.order < order && end - index > SHARED_REACH)
                break;
        }
    }
    return highest;
}

uint32_t frec_number_event(struct frec_event_numbers *numbers, uint64_t order)
{
    if (order != numbers->order) {
        numbers->order = order;
        numbers->suborder = 0;
        numbers->knows_asides = false;
    }
    uint32_t suborder = numbers->knows_asides ? 0 : frec_suborder_after(order);
    if (suborder)
        return numbers->suborder = suborder;
    if (!numbers->knows_asides) {
        uint32_t taken = highest_suborder(order);
        numbers->suborder = taken > numbers->suborder ? taken : numbers->suborder;
        numbers->knows_asides = true;
    }
    return ++numbers->suborder;
}
