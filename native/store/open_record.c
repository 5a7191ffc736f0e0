#include "open_record.h"
#include "../base/atomics.h"
#include "../base/memory.h"
#include "clock.h"
#include "lanes.h"
#include "layout.h"
#include "shared_slots.h"
#include "slots.h"
#include "thread_state.h"

enum {
    LESS_THAN_A_SIGNAL_FRAME = 768,
    SMALLEST_PAGE = 4096,
    DOUBTS_PER_QUESTION = 64, // few handlers take so many records, and asking is a system call
};

#if defined(__x86_64__) && defined(__LP64__)

static uintptr_t frame_address(uintptr_t frame)
{
    return frame & ((UINT64_C(1) << FREC_FRAME_ADDRESS_BITS) - 1);
}

// The frame may have been on a coroutine's stack that is gone.
__attribute__((no_sanitize("address"))) static bool is_overwritten(uintptr_t frame, uintptr_t here,
                                                                   bool may_ask)
{
    uintptr_t place = frame_address(frame) - sizeof(void *);
    if (place / SMALLEST_PAGE != here / SMALLEST_PAGE) {
        if (!may_ask)
            return false;
        if (!frec_can_read(place))
            return true;
    }
    return *(const volatile uint16_t *)place != frame >> FREC_FRAME_ADDRESS_BITS;
}

#else

static uintptr_t frame_address(uintptr_t frame)
{
    return frame;
}

static bool is_overwritten(uintptr_t frame, uintptr_t here, bool may_ask)
{
    (void)frame, (void)here, (void)may_ask;
    return false;
}

#endif

static bool was_left(const struct frec_open_record *open, uintptr_t frame, bool may_ask)
{
    uintptr_t there = frame_address(open->frame), here = frame_address(frame);
    return (there < here ? here - there : there - here) < LESS_THAN_A_SIGNAL_FRAME ||
           is_overwritten(open->frame, here, may_ask);
}

static void give_back_slots(struct frec_open_record *open, uint16_t claimant)
{
    const struct frec_lane *lane = open->lane;
    struct frec_slot *slot = lane ? open->slot : NULL;
    for (unsigned part = 0; slot && part < FREC_MAX_PARTS; part++) {
        uint32_t claimed = frec_claim_word(claimant, FREC_SLOT_BUSY);
        // Pairs with the swap in frec_claim_slot.
        FREC_SWAP_IF(slot->claim, claimed, frec_claim_word(0, FREC_SLOT_EMPTY));
        slot = frec_slot_after(lane, slot);
    }
    open->lane = NULL;
}

static void end_nested_record(struct frec_thread *thread, struct frec_thread_state *state,
                              unsigned level)
{
    give_back_slots(&state->nested[level - 1], frec_claimant(thread, level));
    frec_close_record(&state->nested[level - 1]);
}

void frec_abandon_records(struct frec_thread *thread)
{
    if (!thread->open.frame)
        return;
    struct frec_thread_state *state = frec_state_of(thread);
    for (unsigned level = 1; state && level <= FREC_NESTED_RECORDS; level++)
        end_nested_record(thread, state, level);
    if (state)
        state->collects_extras = false;
    give_back_slots(&thread->open, frec_claimant(thread, 0));
    frec_abandon_comparison(thread->id);
    if (frec_abandon_lane(thread)) {
        // Pairs with hold_writers in ring_file.c.
        FREC_STORE(thread->on_slow_path, 0, RELEASE);
        frec_close_record(&thread->open);
    }
}

static bool may_ask_kernel(const struct frec_thread *thread, struct frec_thread_state *state)
{
    const struct frec_lane *lane = thread->writing ? thread->writing : thread->open.lane;
    uintptr_t doubted = thread->open.frame ^ (uintptr_t)thread->open.slot ^
                        (lane && !lane->shared ? (uintptr_t)lane->head : 0);
    state->doubts = state->doubted == doubted ? state->doubts + 1 : 1;
    state->doubted = doubted;
    return state->doubts % DOUBTS_PER_QUESTION == 0 && thread->preparation != FREC_PREPARED_BY_CALL;
}

struct frec_open_record *frec_find_open_level(struct frec_thread *thread, uintptr_t frame,
                                              unsigned *level)
{
    struct frec_thread_state *state = frec_state_of(thread);
    bool may_ask = state && may_ask_kernel(thread, state);
    if (thread->open.frame && was_left(&thread->open, frame, may_ask)) {
        // A handler that comes now must not find it left as well, and start a record of its own.
        frec_open_record(&thread->open);
        frec_abandon_records(thread);
    }
    *level = 0;
    if (!thread->open.frame)
        return &thread->open;
    for (unsigned i = FREC_NESTED_RECORDS; state && i > 0; i--) {
        const struct frec_open_record *open = &state->nested[i - 1];
        if (open->frame && was_left(open, frame, may_ask))
            end_nested_record(thread, state, i);
        *level = open->frame ? *level : i;
    }
    return *level ? &state->nested[*level - 1] : NULL;
}
