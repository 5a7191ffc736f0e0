// A lane as a reader in the same process sees it while writers go on.
#ifndef FLIGHTREC_LANE_VIEW_H
#define FLIGHTREC_LANE_VIEW_H

#include "../base/compiler.h"
#include "../base/racing.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// Slots [first, end) of `lane`, rising in order. The lane is the real one, or a still:
// a duplicate that no writer changes.
struct frec_lane_view {
    const struct frec_lane *lane;
    uint64_t first, end;
};

// The oldest slot of an owned lane that a write in progress cannot have touched.
static inline uint64_t frec_first_intact(const struct frec_lane *lane, uint64_t head)
{
    return head + FREC_MAX_PARTS > lane->capacity ? head + FREC_MAX_PARTS - lane->capacity : 0;
}

static inline const struct frec_slot *frec_slot_at(const struct frec_lane *lane, uint64_t index)
{
    return &lane->slots[index % lane->capacity];
}

static inline uint32_t frec_suborder_of(const struct frec_slot *slot)
{
    return slot->site & FREC_SLOT_ASIDE ? slot->extra : 0;
}

// By order number, and within one record by part.
static inline bool frec_slot_comes_before(const struct frec_slot *a, const struct frec_slot *b)
{
    if (a->order != b->order)
        return a->order < b->order;
    uint32_t a_suborder = frec_suborder_of(a), b_suborder = frec_suborder_of(b);
    return a_suborder != b_suborder ? a_suborder < b_suborder : a->site < b->site;
}

struct frec_lane_view frec_view_in_place(const struct frec_lane *owned);
// How much memory frec_view_still needs.
size_t frec_still_size(const struct frec_lane *lane);
// Makes that memory an empty lane of the same size.
void frec_shape_still(struct frec_lane *still, const struct frec_lane *lane);
// Copies an owned lane from slot `from` on, or a shared lane's whole records, sorted. With
// `mark_printed`, the still of a shared slot has the state that the slot had before.
struct frec_lane_view frec_view_still(struct frec_lane *lane, void *memory, uint64_t from,
                                      bool mark_printed);
// The first slot of the view whose order is at least this.
uint64_t frec_view_search(const struct frec_lane_view *view, uint64_t order);
// False if a writer has come round to the slot.
bool frec_read_slot(const struct frec_lane *lane, uint64_t index, struct frec_slot *slot);
// False if the bytes have been overwritten. `out` has room for them and FREC_CHECK_SIZE more.
bool frec_read_bytes(const struct frec_lane *lane, uint64_t position, size_t size,
                     unsigned char *out);

#pragma GCC visibility pop

#endif
