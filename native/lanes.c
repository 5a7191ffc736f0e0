// Gives a thread a lane to write to, as its recorder's scheme has it.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "slots.h"

#include <sched.h>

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
    PROBES_PER_LANE_WANTED = 64,
    PATIENCE = 32,
};

// The owner of a lane while someone finds out whether it can be taken over.
#define BEING_CLAIMED ((struct frec_thread *)1)

#define FOR_EACH_LANE(lane, recorder)                                                              \
    for (struct frec_lane *lane = FREC_LOAD((recorder)->lanes, ACQUIRE); lane; lane = lane->next)

static uint64_t power_of_two_from(uint64_t least)
{
    return least <= 1 ? 1 : UINT64_C(1) << (64 - __builtin_clzll(least - 1));
}

static struct frec_lane *new_lane(struct frec_recorder *recorder, bool shared)
{
    // A recorder made at run time hands its lanes on to others of its size class.
    uint64_t size = recorder->flags & FREC_RECORDER_DYNAMIC ? power_of_two_from(recorder->size)
                                                            : recorder->size;
    if (size > SIZE_MAX / 4 / sizeof(struct frec_slot))
        return NULL;
    uint64_t capacity = size + (shared ? SHARED_SPARE_SLOTS : OWNED_SPARE_SLOTS);
    uint64_t bytes = power_of_two_from(size * BYTES_PER_SLOT);
    bytes = bytes < FEWEST_BYTES ? FEWEST_BYTES : bytes > MOST_BYTES ? MOST_BYTES : bytes;

    struct frec_slot *slots = frec_allocate_ring((size_t)(capacity * sizeof *slots + bytes));
    struct frec_lane *lane = slots ? frec_allocate_aligned(sizeof *lane, 128) : NULL;
    if (!lane)
        return NULL;
    lane->cursor = lane->slots = slots;
    lane->end = slots + capacity;
    lane->capacity = capacity;
    lane->bytes = (unsigned char *)lane->end;
    lane->byte_capacity = bytes;
    lane->recorder = recorder;
    lane->shared = shared;
    return lane;
}

// A null thread adds a lane without an owner.
static struct frec_lane *add_lane(struct frec_recorder *recorder, struct frec_thread *thread,
                                  uint32_t most, uint32_t home)
{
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
    if (lane)
        return lane;
    struct frec_lane *made = new_lane(recorder, true);
    // A loser's lane is never touched, so it costs only addresses.
    return !made || FREC_SWAP_IF(recorder->shared_lane, lane, made) ? made : lane;
}

static bool is_in_use(const struct frec_lane *lane, const struct frec_thread *owner)
{
    // Pairs with (A) and (E).
    return owner == BEING_CLAIMED || (owner && FREC_LOAD(owner->writing, SEQ_CST) == lane);
}

// Makes the lane this thread's, announced, unless someone is writing to it.
static bool claim_lane(struct frec_lane *lane, struct frec_thread *thread)
{
    frec_announce(thread, lane);
    struct frec_thread *owner = FREC_LOAD(lane->owner, RELAXED);
    if (owner == thread)
        return true;
    // The swap pairs with (B): either the owner sees it at (C), or we see the owner's (A).
    if (!is_in_use(lane, owner) && FREC_SWAP_IF(lane->owner, owner, BEING_CLAIMED)) {
        bool taken = !is_in_use(lane, owner);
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
    FOR_EACH_LANE(lane, recorder)
    if (FREC_LOAD(lane->owner, RELAXED) == thread && claim_lane(lane, thread))
        return lane;
    if (thread->patience) {
        thread->patience--;
        return NULL;
    }
    struct frec_lane *stalest = NULL;
    FOR_EACH_LANE(lane, recorder)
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
    FOR_EACH_LANE(lane, recorder)
    if (lane->home == processor)
        return claim_lane(lane, thread) ? lane : NULL;
    return add_lane(recorder, thread, CPU_SETSIZE, processor);
}

// Asking the kernel about every lane's thread would make a new thread's first record slow.
static void release_ended_lanes(struct frec_recorder *recorder)
{
    uint32_t count = FREC_LOAD(recorder->lane_count, RELAXED);
    // Each call goes on where the last one ended. Relaxed: any value is only a place to start.
    static uint32_t next_turn;
    uint32_t start = FREC_LOAD(next_turn, RELAXED);
    uint32_t turn = count ? start % count : 0;
    FREC_STORE(next_turn, turn + PROBES_PER_LANE_WANTED, RELAXED);
    FOR_EACH_LANE(lane, recorder)
    {
        uint32_t home = FREC_LOAD(lane->home, RELAXED);
        if (count && turn++ % count < PROBES_PER_LANE_WANTED && home &&
            frec_thread_id_has_ended(home))
            FREC_SWAP_IF(lane->home, home, 0);
    }
}

static struct frec_lane *thread_lane(struct frec_thread *thread, struct frec_recorder *recorder)
{
    FOR_EACH_LANE(lane, recorder)
    if (FREC_LOAD(lane->home, RELAXED) == thread->id)
        return claim_lane(lane, thread) ? lane : NULL;
    if (thread->patience) {
        thread->patience--;
        return NULL;
    }
    release_ended_lanes(recorder);
    unsigned homeless = 0;
    struct frec_lane *stalest = NULL;
    FOR_EACH_LANE(lane, recorder)
    {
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
    if (recorder->scheme == FLIGHTREC_PER_CPU)
        return processor_lane(thread, recorder);

    struct frec_lane **cached =
        &thread->cache[FREC_LOAD(info->flightrec_cache_index, RELAXED)].lane;
    struct frec_lane *lane = *cached;
    if (!lane || lane->recorder != recorder || FREC_LOAD(lane->owner, RELAXED) != thread ||
        !claim_lane(lane, thread))
        lane = recorder->scheme == FLIGHTREC_PER_THREAD ? thread_lane(thread, recorder)
                                                        : adaptive_lane(thread, recorder);
    if (lane) {
        *cached = lane;
        FREC_STORE(lane->hot_for, FREC_LOAD(recorder->extras, RELAXED) ? NULL : info, RELAXED);
    }
    return lane;
}

void frec_prepare_lane(struct frec_recorder *recorder)
{
    if (recorder->scheme == FLIGHTREC_SHARED)
        frec_shared_lane(recorder);
    else
        add_lane(recorder, NULL, 1, 0);
}

void frec_cool_lanes(struct frec_recorder *recorder)
{
    FOR_EACH_LANE(lane, recorder)
    FREC_STORE(lane->hot_for, NULL, RELAXED);
}

void frec_release_lanes(struct frec_recorder *recorder)
{
    FOR_EACH_LANE(lane, recorder)
    FREC_STORE(lane->owner, NULL, SEQ_CST);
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
    frec_release_lanes(recorder);
    FOR_EACH_LANE(lane, recorder)
    empty_lane(lane);
    if (recorder->shared_lane)
        empty_lane(recorder->shared_lane);
}

// The parent's other threads stopped wherever they were, and its dumps are its own business.
void frec_lanes_forked(struct frec_recorder *recorder)
{
    FOR_EACH_LANE(lane, recorder)
    {
        lane->printed = lane->head;
        if (frec_placed_thread() && frec_placed_thread()->writing == lane)
            continue; // a signal handler forked in the middle of this record
        lane->owner = NULL;
        lane->cursor = &lane->slots[lane->head % lane->capacity];
    }
    if (recorder->shared_lane)
        recorder->shared_lane->printed = recorder->shared_lane->head;
}
