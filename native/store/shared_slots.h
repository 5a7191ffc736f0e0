// Claims and finishes slots in a shared lane, where any thread may write at any time.
#ifndef FLIGHTREC_SHARED_SLOTS_H
#define FLIGHTREC_SHARED_SLOTS_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "freeze.h"
#include "layout.h"
#include "slots.h"

#pragma GCC visibility push(hidden)

enum { FREC_SHARED_ATTEMPTS = 64 };

#define FREC_NOT_RECORDED UINTPTR_MAX

FREC_INLINE uint32_t frec_claim_word(uint16_t error, uint16_t state)
{
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? (uint32_t)error << 16 | state
                                                  : (uint32_t)state << 16 | error;
}

// Pairs with the swap in frec_claim_slot, and with readers of `state`.
FREC_INLINE void frec_finish_slot(struct frec_slot *slot, uint16_t error, uint16_t state)
{
    FREC_STORE(slot->claim, frec_claim_word(error, state), RELEASE);
}

// Fails when a lapped writer is still in the slot, or when this one has been lapped itself and the
// slot holds a newer record.
FREC_INLINE bool frec_claim_slot(struct frec_lane *lane, struct frec_slot *slot, uint64_t index,
                                 uint16_t claimant)
{
    uint32_t before = FREC_LOAD(slot->claim, RELAXED);
    if ((before & frec_claim_word(0, UINT16_MAX)) == frec_claim_word(0, FREC_SLOT_BUSY) ||
        !FREC_SWAP_IF(slot->claim, before, frec_claim_word(claimant, FREC_SLOT_BUSY)))
        return false;
    if (FREC_LOAD(lane->head, SEQ_CST) - index <= lane->capacity)
        return true;
    FREC_STORE(slot->claim, before, RELEASE);
    return false;
}

// Claims `parts` slots in a row, of which open->slot is then the first, and returns its index.
FREC_INLINE uintptr_t frec_claim_slots(struct frec_lane *lane, struct frec_open_record *open,
                                       uint16_t claimant, unsigned parts, bool is_frozen)
{
    for (int attempt = 0; attempt < FREC_SHARED_ATTEMPTS; attempt++) {
        uint64_t index = FREC_ADD(lane->head, parts, SEQ_CST);
        if (is_frozen)
            frec_preserve_slots(lane, index, parts);
        struct frec_slot *first = &lane->slots[index % lane->capacity], *slot = first;
        open->slot = first;
        FREC_COMPILER_FENCE();
        open->lane = lane;
        unsigned claimed = 0;
        for (; claimed < parts && frec_claim_slot(lane, slot, index + claimed, claimant); claimed++)
            slot = frec_slot_after(lane, slot);
        bool whole = claimed == parts;
        if (!whole || parts > 1)
            FREC_ADD(lane->spent, parts - whole, RELAXED);
        if (FREC_LIKELY(whole))
            return (uintptr_t)index;
        for (slot = first; claimed--; slot = frec_slot_after(lane, slot))
            frec_finish_slot(slot, 0, FREC_SLOT_EMPTY);
    }
    open->lane = NULL;
    return FREC_NOT_RECORDED;
}

// The first slot is finished last, so a record that has one has them all.
FREC_INLINE void frec_finish_record(struct frec_open_record *open, uint16_t error)
{
    frec_finish_slot(open->slot, error, FREC_SLOT_DONE);
    FREC_COMPILER_FENCE();
    open->lane = NULL;
}

#pragma GCC visibility pop

#endif
