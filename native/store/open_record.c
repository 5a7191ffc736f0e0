#include "open_record.h"
#include "../base/atomics.h"
#include "clock.h"
#include "common.h"
#include "lanes.h"
#include "layout.h"
#include "shared_slots.h"
#include "slots.h"
#include "stack_evidence.h"
#include "thread_state.h"
#include "threads.h"

// Few handlers take so many records in the middle of another.
enum { DOUBTS_PER_SEARCH = 16, DOUBTS_PER_SYSTEM_CALL = 64 };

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

// Nothing noted where these records were, so every shared slot has to be looked at.
static void give_back_untracked_slots(const struct frec_thread *thread)
{
    uint32_t own = frec_claim_word(frec_claimant(thread, FREC_UNTRACKED_LEVEL), FREC_SLOT_BUSY);
    // The acquiring loads pair with the publication of a recorder and of its shared lane.
    FREC_FOR_EACH_RECORDER (recorder, frec_store()) {
        const struct frec_lane *lane = FREC_LOAD(recorder->shared_lane, ACQUIRE);
        uint64_t head = lane ? FREC_LOAD(lane->head, RELAXED) : 0;
        for (uint64_t i = 0; i < head && i < lane->capacity; i++)
            if (FREC_LOAD(lane->slots[i].claim, RELAXED) == own)
                frec_finish_slot(&lane->slots[i], 0, FREC_SLOT_EMPTY);
    }
}

static void end_nested_records(struct frec_thread *thread, struct frec_thread_state *state)
{
    for (unsigned level = 1; level <= FREC_NESTED_RECORDS; level++)
        end_nested_record(thread, state, level);
    if (state->untracked_frame)
        give_back_untracked_slots(thread);
    state->untracked_frame = 0;
    state->collects_extras = false;
}

void frec_abandon_records(struct frec_thread *thread)
{
    if (!thread->open.frame)
        return;
    struct frec_thread_state *state = frec_state_of(thread);
    if (state)
        end_nested_records(thread, state);
    give_back_slots(&thread->open, frec_claimant(thread, 0));
    frec_abandon_comparison(thread->id);
    if (frec_abandon_lane(thread)) {
        // Pairs with hold_writers in ring_file.c.
        FREC_STORE(thread->on_slow_path, 0, RELEASE);
        frec_close_record(&thread->open);
    }
}

void frec_abandon_own_records(void)
{
    struct frec_thread *thread = frec_listed_thread();
    if (thread)
        frec_abandon_records(thread);
}

// How many records in a row have found the same one open beneath them.
static uint32_t count_doubt(const struct frec_thread *thread, struct frec_thread_state *state)
{
    const struct frec_lane *lane = thread->writing ? thread->writing : thread->open.lane;
    // Relaxed: an announced lane may be another thread's, and this is only a hint.
    uintptr_t doubted = thread->open.frame ^ (uintptr_t)thread->open.slot ^
                        (lane && !lane->shared ? (uintptr_t)FREC_LOAD(lane->head, RELAXED) : 0);
    state->doubts = state->doubted == doubted ? state->doubts + 1 : 1;
    state->doubted = doubted;
    return state->doubts;
}

struct frec_open_record *frec_find_open_level(struct frec_thread *thread, uintptr_t frame,
                                              unsigned *level)
{
    struct frec_thread_state *state = frec_state_of(thread);
    *level = FREC_UNTRACKED_LEVEL;
    if (!state)
        return NULL;
    uint32_t doubts = count_doubt(thread, state);
    struct frec_stack_question question = {.stack = state->stack,
                                           .asker = frame,
                                           .may_search = doubts % DOUBTS_PER_SEARCH == 1,
                                           .may_ask_kernel =
                                               doubts % DOUBTS_PER_SYSTEM_CALL == 0 &&
                                               thread->preparation != FREC_PREPARED_BY_CALL};
    bool any_goes_on =
        state->untracked_frame && !frec_frame_was_left(state->untracked_frame, &question);
    for (unsigned i = FREC_NESTED_RECORDS; i > 0; i--) {
        const struct frec_open_record *open = &state->nested[i - 1];
        if (open->frame && frec_frame_was_left(open->frame, &question))
            end_nested_record(thread, state, i);
        any_goes_on |= open->frame != 0;
        *level = open->frame ? *level : i;
    }
    // A record that was taken for nested may still go on although the outermost was left.
    if (!any_goes_on && thread->open.frame && frec_frame_was_left(thread->open.frame, &question)) {
        // A handler that comes now must not find it left as well, and start a record of its own.
        frec_open_record(&thread->open);
        frec_abandon_records(thread);
    }
    if (!thread->open.frame) {
        *level = 0;
        return &thread->open;
    }
    if (*level != FREC_UNTRACKED_LEVEL)
        return &state->nested[*level - 1];
    state->untracked_frame = frame;
    return NULL;
}
