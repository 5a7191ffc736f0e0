// Gives a thread a lane to write to, as its recorder's scheme has it.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "lanes.h"
#include "../base/atomics.h"
#include "../base/memory.h"
#include "../include/flightrec.h"
#include "arena.h"
#include "clock.h"
#include "common.h"
#include "layout.h"
#include "slots.h"
#include "thread_place.h"
#include "threads.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

enum {
    // A long record at the old end stays whole, while another is being written.
    OWNED_SPARE_SLOTS = 2 * FREC_MAX_PARTS - 1,
    // Writers reach a shared lane a little out of order.
    SHARED_SPARE_SLOTS = 64,
    BYTES_PER_SLOT = 32,
    FEWEST_BYTES = 4096,
    MOST_BYTES = 1 << 30,
    FEWEST_LANES = 4,
    MOST_LANES = 64,
    ENDED_THREADS_KEPT = 16,
    PATIENCE = 32,
};

// The owner of a lane while someone finds out whether it can be taken over.
#define BEING_CLAIMED ((struct frec_thread *)1)

#define FOR_EACH_LANE(lane, recorder) FREC_FOR_EACH_LANE (lane, (recorder)->lanes)
#define FOR_EACH_ROOMY_LANE(lane, recorder)                                                        \
    FOR_EACH_LANE (lane, recorder)                                                                 \
        if (!is_outgrown(lane))

// Relaxed: a writer that sees an older room takes one more record in a lane that readers still
// read.
static uint32_t recorder_flags(const struct frec_recorder *recorder)
{
    return FREC_LOAD(recorder->flags, RELAXED);
}

static uint64_t stated_room(const struct frec_recorder *recorder)
{
    return UINT64_C(1) << ((recorder_flags(recorder) & FREC_RECORDER_ROOM) >>
                           FREC_RECORDER_ROOM_SHIFT);
}

// Readers rely on a lane's size, so one that has become too small is left with its records.
static bool is_outgrown(const struct frec_lane *lane)
{
    return lane->byte_capacity < stated_room(lane->recorder);
}

static uint64_t power_of_two_from(uint64_t least)
{
    return least <= 1 ? 1 : UINT64_C(1) << (64 - __builtin_clzll(least - 1));
}

// A recorder made at run time hands its lanes on to others of its size class.
static uint64_t slots_kept(const struct frec_recorder *recorder)
{
    return recorder_flags(recorder) & FREC_RECORDER_DYNAMIC ? power_of_two_from(recorder->size)
                                                            : recorder->size;
}

static uint64_t slot_capacity(const struct frec_recorder *recorder, bool shared)
{
    return slots_kept(recorder) + (shared ? SHARED_SPARE_SLOTS : OWNED_SPARE_SLOTS);
}

static uint64_t byte_capacity(const struct frec_recorder *recorder)
{
    uint64_t bytes = power_of_two_from(slots_kept(recorder) * BYTES_PER_SLOT);
    bytes = bytes < stated_room(recorder) ? stated_room(recorder) : bytes;
    return bytes < FEWEST_BYTES ? FEWEST_BYTES : bytes > MOST_BYTES ? MOST_BYTES : bytes;
}

size_t frec_ring_size(const struct frec_recorder *recorder, bool shared)
{
    if (recorder->size > SIZE_MAX / 8 / sizeof(struct frec_slot))
        return 0;
    uint64_t slots = (slot_capacity(recorder, shared) + 1) / 2 * 2; // rings begin on pairs of lines
    return (size_t)(slots * sizeof(struct frec_slot) + byte_capacity(recorder));
}

static struct frec_lane *new_lane(struct frec_recorder *recorder, bool shared)
{
    size_t size = frec_ring_size(recorder, shared);
    struct frec_slot *slots = size ? frec_allocate_ring(size) : NULL;
    struct frec_lane *lane = slots ? frec_allocate_aligned(sizeof *lane, 128) : NULL;
    if (!lane)
        return NULL;
    lane->cursor = lane->slots = slots;
    lane->capacity = slot_capacity(recorder, shared);
    lane->end = slots + lane->capacity;
    lane->bytes = (unsigned char *)lane->end;
    lane->byte_capacity = byte_capacity(recorder);
    lane->recorder = recorder;
    lane->shared = shared;
    return lane;
}

// A null thread adds a lane without an owner.
static struct frec_lane *add_lane(struct frec_recorder *recorder, struct frec_thread *thread,
                                  uint32_t most, uint32_t home)
{
    FOR_EACH_LANE (lane, recorder)
        most += is_outgrown(lane);
    uint32_t count = FREC_LOAD(recorder->lane_count, RELAXED);
    do
        if (count >= most)
            return NULL;
    while (!FREC_SWAP_IF(recorder->lane_count, count, count + 1));
    struct frec_lane *lane = new_lane(recorder, false);
    if (!lane) {
        FREC_ADD(recorder->lane_count, -1, RELAXED);
        return NULL;
    }
    lane->owner = thread;
    lane->home = home;
    if (thread)
        frec_announce(thread, lane);
    FREC_PUSH(recorder->lanes, lane, next);
    return lane;
}

struct frec_lane *frec_shared_lane(struct frec_recorder *recorder)
{
    // Pairs with the swap below.
    struct frec_lane *lane = FREC_LOAD(recorder->shared_lane, ACQUIRE);
    struct frec_lane *made = lane && !is_outgrown(lane) ? NULL : new_lane(recorder, true);
    if (!made)
        return lane;
    made->next = lane;
    // A loser's lane is never touched, so it costs only addresses.
    return FREC_SWAP_IF(recorder->shared_lane, lane, made) ? made : lane;
}

size_t frec_lanes_at_most(const struct frec_recorder *recorder)
{
    size_t count = FREC_LOAD(recorder->lane_count, RELAXED) + 1;
    FREC_FOR_EACH_LANE (lane, recorder->shared_lane)
        count += lane->next != NULL;
    return count;
}

static bool is_in_use(const struct frec_lane *lane, const struct frec_thread *owner)
{
    // Pairs with (A) and (E).
    return owner == BEING_CLAIMED || (owner && FREC_LOAD(owner->writing, SEQ_CST) == lane);
}

// In a burst the owner has no fence at (B), so its (A) may be on its way for a moment. That moment
// is far shorter than this wait.
static bool may_be_in_burst(const struct frec_lane *lane, uint64_t now)
{
    return now && (int64_t)(now - FREC_LOAD(lane->last_ticks, SEQ_CST)) < FREC_BURST_OVER_TICKS;
}

// Makes the lane this thread's, announced, unless someone is writing to it.
static bool claim_lane(struct frec_lane *lane, struct frec_thread *thread)
{
    frec_announce(thread, lane);
    struct frec_thread *owner = FREC_LOAD(lane->owner, RELAXED);
    if (owner == thread)
        return true;
    bool has_bursts = FREC_HAS_BURSTS && thread->orders_by_clock && owner &&
                      lane->recorder->scheme != FLIGHTREC_PER_CPU;
    uint64_t now = has_bursts ? frec_thread_ticks(thread) : 0;
    // The swap pairs with (B): either the owner sees it at (C), or we see the owner's (A).
    if (!is_in_use(lane, owner) && !may_be_in_burst(lane, now) &&
        FREC_SWAP_IF(lane->owner, owner, BEING_CLAIMED)) {
        bool taken = !is_in_use(lane, owner) && !may_be_in_burst(lane, now);
        FREC_STORE(lane->owner, taken ? thread : owner, RELEASE);
        if (taken) {
            // Numbers from the clock must go on rising in the lane.
            uint64_t last = lane->head ? lane->slots[(lane->head - 1) % lane->capacity].order : 0;
            last = (last >> FREC_ORDER_THREAD_BITS << FREC_ORDER_THREAD_BITS) | thread->index;
            uint64_t own = FREC_LOAD(thread->last_order, RELAXED);
            while (own < last && !FREC_SWAP_IF(thread->last_order, own, last)) {
            }
            return true;
        }
    }
    frec_leave_lane(thread);
    return false;
}

static bool is_staler(const struct frec_lane *lane, const struct frec_lane *than)
{
    return !than || FREC_LOAD(lane->last_ticks, RELAXED) < FREC_LOAD(than->last_ticks, RELAXED);
}

// Threads that take turns share one lane. Another is added only when all are being written at once.
static struct frec_lane *adaptive_lane(struct frec_thread *thread, struct frec_recorder *recorder)
{
    FOR_EACH_ROOMY_LANE (lane, recorder)
        if (FREC_LOAD(lane->owner, RELAXED) == thread && claim_lane(lane, thread))
            return lane;
    if (thread->patience) {
        thread->patience--;
        return NULL;
    }
    struct frec_lane *stalest = NULL;
    FOR_EACH_ROOMY_LANE (lane, recorder)
        if (!is_in_use(lane, FREC_LOAD(lane->owner, ACQUIRE)) && is_staler(lane, stalest))
            stalest = lane;
    if (stalest && claim_lane(stalest, thread))
        return stalest;

    unsigned most = 2 * frec_processor_count();
    most = most < FEWEST_LANES ? FEWEST_LANES : most > MOST_LANES ? MOST_LANES : most;
    struct frec_lane *lane = add_lane(recorder, thread, most, 0);
    if (!lane)
        thread->patience = PATIENCE;
    return lane;
}

static struct frec_lane *processor_lane(struct frec_thread *thread, struct frec_recorder *recorder)
{
    uint32_t processor = (uint32_t)sched_getcpu();
    FOR_EACH_ROOMY_LANE (lane, recorder)
        if (FREC_LOAD(lane->home, RELAXED) == processor)
            return claim_lane(lane, thread) ? lane : NULL;
    // The lane that was made ahead of time goes to the first processor that needs one.
    FOR_EACH_ROOMY_LANE (lane, recorder)
        if (!FREC_LOAD(lane->head, RELAXED) && !FREC_LOAD(lane->owner, RELAXED) &&
            claim_lane(lane, thread)) {
            FREC_STORE(lane->home, processor, RELAXED);
            return lane;
        }
    return add_lane(recorder, thread, CPU_SETSIZE, processor);
}

static void release_ended_lanes(struct frec_recorder *recorder)
{
    FOR_EACH_LANE (lane, recorder) {
        uint32_t home = FREC_LOAD(lane->home, RELAXED);
        const struct frec_thread *owner = FREC_LOAD(lane->owner, ACQUIRE);
        if (!home || owner == BEING_CLAIMED)
            continue;
        bool is_owners = owner && FREC_LOAD(owner->id, RELAXED) == home;
        if (frec_thread_is_known_gone(home, is_owners ? owner : NULL))
            FREC_SWAP_IF(lane->home, home, 0);
    }
}

static struct frec_lane *thread_lane(struct frec_thread *thread, struct frec_recorder *recorder)
{
    FOR_EACH_ROOMY_LANE (lane, recorder)
        if (FREC_LOAD(lane->home, RELAXED) == thread->id)
            return claim_lane(lane, thread) ? lane : NULL;
    if (thread->patience) {
        thread->patience--;
        return NULL;
    }
    release_ended_lanes(recorder);
    unsigned homeless = 0;
    struct frec_lane *stalest = NULL;
    FOR_EACH_ROOMY_LANE (lane, recorder) {
        if (FREC_LOAD(lane->home, RELAXED))
            continue;
        homeless++;
        stalest = is_staler(lane, stalest) ? lane : stalest;
    }
    uint32_t nobody = 0;
    if (stalest && (homeless > ENDED_THREADS_KEPT || !FREC_LOAD(stalest->head, RELAXED)) &&
        FREC_SWAP_IF(stalest->home, nobody, thread->id))
        return claim_lane(stalest, thread) ? stalest : NULL;
    struct frec_lane *lane = add_lane(recorder, thread, FREC_MAX_THREADS, thread->id);
    if (!lane)
        thread->patience = PATIENCE;
    return lane;
}

struct frec_lane *frec_enter_lane(struct frec_thread *thread, recorder_info *info,
                                  struct frec_recorder *recorder)
{
    if (recorder->scheme == FLIGHTREC_SHARED)
        return NULL;
    struct frec_lane **cached =
        &thread->cache[FREC_LOAD(info->flightrec_cache_index, RELAXED)].lane;
    struct frec_lane *lane = *cached;
    bool by_processor = recorder->scheme == FLIGHTREC_PER_CPU;
    if (by_processor)
        lane = processor_lane(thread, recorder);
    else if (!lane || lane->recorder != recorder || FREC_LOAD(lane->owner, RELAXED) != thread ||
             is_outgrown(lane) || !claim_lane(lane, thread))
        lane = recorder->scheme == FLIGHTREC_PER_THREAD ? thread_lane(thread, recorder)
                                                        : adaptive_lane(thread, recorder);
    if (lane) {
        *cached = lane;
        const void *key = by_processor ? frec_processor_key(info) : info;
        FREC_STORE(lane->hot_for, frec_needs_slow_path(recorder) ? NULL : key, RELAXED);
    }
    return lane;
}

// Whoever marks a lane as being claimed has announced it first.
static bool is_announced_by_another(const struct frec_lane *lane, const struct frec_thread *own)
{
    const struct frec_store *store = frec_store();
    for (uint32_t i = 0; i < FREC_LOAD(store->thread_count, SEQ_CST); i++) {
        const struct frec_thread *thread = FREC_LOAD(store->threads[i].thread, ACQUIRE);
        if (thread && thread != own && FREC_LOAD(thread->writing, SEQ_CST) == lane)
            return true;
    }
    return false;
}

bool frec_abandon_lane(struct frec_thread *thread)
{
    struct frec_lane *lane = thread->writing;
    if (!lane)
        return true;
    struct frec_thread *owner = FREC_LOAD(lane->owner, SEQ_CST);
    if (owner == BEING_CLAIMED && is_announced_by_another(lane, thread))
        return false;
    // A claim that was under way at the first look has ended by the second, unless it is ours.
    if (owner == BEING_CLAIMED)
        owner = FREC_LOAD(lane->owner, SEQ_CST);
    if (owner == BEING_CLAIMED && is_announced_by_another(lane, thread))
        return false;
    if (owner == BEING_CLAIMED)
        FREC_SWAP_IF(lane->owner, owner, NULL);
    // The jump may have come between moving the cursor and moving the head. The announcement has
    // long been visible, so a lane that is this thread's has no other writer.
    if (owner == thread)
        lane->cursor = &lane->slots[lane->head % lane->capacity];
    frec_leave_lane(thread);
    return true;
}

void frec_prepare_lane(struct frec_recorder *recorder)
{
    if (recorder->scheme == FLIGHTREC_SHARED)
        frec_shared_lane(recorder);
    else
        add_lane(recorder, NULL, 1, 0);
}

static bool has_roomy_lane(struct frec_recorder *recorder)
{
    FOR_EACH_ROOMY_LANE (lane, recorder)
        return true;
    // Pairs with the swap in frec_shared_lane.
    const struct frec_lane *shared = FREC_LOAD(recorder->shared_lane, ACQUIRE);
    return shared && !is_outgrown(shared);
}

int frec_widen_lanes(struct frec_recorder *recorder, size_t bytes)
{
    if (bytes > MOST_BYTES)
        return EINVAL;
    if (bytes <= byte_capacity(recorder))
        return 0;
    uint32_t before = recorder_flags(recorder);
    uint32_t room = (uint32_t)__builtin_ctzll(power_of_two_from(bytes)) << FREC_RECORDER_ROOM_SHIFT;
    FREC_STORE(recorder->flags, (before & ~(uint32_t)FREC_RECORDER_ROOM) | room, SEQ_CST);
    frec_prepare_lane(recorder);
    if (FREC_LOAD(recorder->shared_lane, RELAXED)) // the fast path takes it as it finds it
        frec_shared_lane(recorder);
    if (!has_roomy_lane(recorder)) {
        FREC_STORE(recorder->flags, before, SEQ_CST);
        return ENOMEM;
    }
    frec_cool_lanes(recorder);
    return 0;
}

void frec_fault_in_lane(const struct frec_recorder *recorder)
{
    const struct frec_lane *lane = FREC_LOAD(recorder->lanes, ACQUIRE);
    lane = lane ? lane : FREC_LOAD(recorder->shared_lane, ACQUIRE);
    if (lane && !FREC_LOAD(lane->head, RELAXED)) {
        frec_fault_in(lane->slots, sizeof *lane->slots);
        frec_fault_in(lane->bytes, 1);
    }
}

void frec_take_thread_lane(struct frec_thread *thread, struct frec_recorder *recorder)
{
    const struct frec_lane *lane =
        recorder->scheme == FLIGHTREC_PER_THREAD ? thread_lane(thread, recorder) : NULL;
    if (lane) {
        frec_fault_in(lane->cursor, sizeof *lane->cursor);
        frec_leave_lane(thread);
    }
}

void frec_cool_lanes(struct frec_recorder *recorder)
{
    FOR_EACH_LANE (lane, recorder)
        FREC_STORE(lane->hot_for, NULL, RELAXED);
}

static void empty_lane(struct frec_lane *lane)
{
    uint64_t used = lane->head < lane->capacity ? lane->head : lane->capacity;
    FREC_STORE(lane->head, 0, RELEASE);
    memset(lane->slots, 0, (size_t)used * sizeof *lane->slots);
    lane->spent = lane->printed = lane->last_ticks = 0;
    lane->home = 0;
    lane->cursor = lane->slots;
}

void frec_empty_lanes(struct frec_recorder *recorder)
{
    FOR_EACH_LANE (lane, recorder)
        FREC_STORE(lane->owner, NULL, SEQ_CST);
    FOR_EACH_LANE (lane, recorder)
        empty_lane(lane);
    FREC_FOR_EACH_LANE (lane, recorder->shared_lane)
        empty_lane(lane);
}

// The parent's other threads stopped wherever they were, and its dumps are its own business.
void frec_lanes_forked(struct frec_recorder *recorder)
{
    FOR_EACH_LANE (lane, recorder) {
        lane->printed = lane->head;
        if (frec_placed_thread() && frec_placed_thread()->writing == lane)
            continue; // a signal handler forked in the middle of this record
        lane->owner = NULL;
        lane->cursor = &lane->slots[lane->head % lane->capacity];
    }
    FREC_FOR_EACH_LANE (lane, recorder->shared_lane)
        lane->printed = lane->head;
}
