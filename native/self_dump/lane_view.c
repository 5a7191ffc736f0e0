#include "lane_view.h"
#include "../base/atomics.h"
#include "../base/racing.h"
#include "../slow_path/argument_copies.h"
#include "../store/layout.h"
#include "../store/slots.h"

#include <string.h>

struct frec_lane_view frec_view_in_place(const struct frec_lane *owned)
{
    // Pairs with (D).
    uint64_t head = FREC_LOAD(owned->head, ACQUIRE);
    return (struct frec_lane_view){owned, frec_first_intact(owned, head), head};
}

bool frec_read_slot(const struct frec_lane *lane, uint64_t index, struct frec_slot *slot)
{
    frec_copy_racing(slot, frec_slot_at(lane, index), sizeof *slot);
    frec_finish_copying();
    return lane->shared || index >= frec_first_intact(lane, FREC_LOAD(lane->head, RELAXED));
}

bool frec_read_bytes(const struct frec_lane *lane, uint64_t position, size_t size,
                     unsigned char *out)
{
    if (!size) // nothing can overwrite an empty copy
        return true;
    size_t offset = (size_t)(position & (lane->byte_capacity - 1));
    size_t stored = size + (lane->shared ? FREC_CHECK_SIZE : 0);
    if (offset + stored > lane->byte_capacity)
        return false;
    frec_copy_racing(out, lane->bytes + offset, stored);
    frec_finish_copying();
    // Pairs with (F).
    if (((FREC_LOAD(lane->bytes_head, RELAXED) - position) & FREC_COPY_POSITION) >
        lane->byte_capacity)
        return false;
    uint32_t check = 0;
    for (size_t i = stored; i > size; i--)
        check = check << 8 | out[i - 1];
    return !lane->shared || check == frec_check_of(out, size);
}

FREC_RACES uint64_t frec_view_search(const struct frec_lane_view *view, uint64_t order)
{
    uint64_t low = view->first, high = view->end;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct frec_slot slot;
        if (!frec_read_slot(view->lane, middle, &slot) || slot.order < order)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t frec_still_size(const struct frec_lane *lane)
{
    return sizeof *lane + (size_t)(lane->capacity * sizeof(struct frec_slot) + lane->byte_capacity);
}

void frec_shape_still(struct frec_lane *still, const struct frec_lane *lane)
{
    *still = (struct frec_lane){.slots = (struct frec_slot *)(still + 1),
                                .capacity = lane->capacity,
                                .byte_capacity = lane->byte_capacity,
                                .shared = lane->shared};
    still->bytes = (unsigned char *)(still->slots + lane->capacity);
}

// Shell sort: it needs no memory, and the slots are nearly sorted already.
static void sort_slots(struct frec_slot *slots, size_t count)
{
    for (size_t gap = count / 64 + 1;; gap = gap / 3 + 1) {
        for (size_t i = gap; i < count; i++) {
            if (!frec_slot_comes_before(&slots[i], &slots[i - gap]))
                continue;
            struct frec_slot moving = slots[i];
            size_t place = i;
            for (; place >= gap && frec_slot_comes_before(&moving, &slots[place - gap]);
                 place -= gap)
                slots[place] = slots[place - gap];
            slots[place] = moving;
        }
        if (gap == 1)
            return;
    }
}

FREC_RACES static bool copy_shared_slot(struct frec_slot *slot, struct frec_slot *still,
                                        bool mark_printed)
{
    // Pairs with the release of `state` in write_shared.
    uint16_t state = FREC_LOAD(slot->state, ACQUIRE);
    if (state == FREC_SLOT_DONE && mark_printed)
        FREC_SWAP_IF(slot->state, state, FREC_SLOT_PRINTED);
    struct frec_slot again;
    frec_copy_racing(still, slot, sizeof *slot);
    frec_finish_copying();
    bool finished = FREC_LOAD(slot->state, ACQUIRE) >= FREC_SLOT_DONE;
    frec_copy_racing(&again, slot, sizeof *slot);
    still->state = again.state = state;
    return state >= FREC_SLOT_DONE && finished && memcmp(still, &again, sizeof again) == 0;
}

// Later parts without their first would take the place of a record that can be shown.
static uint64_t drop_stray_parts(struct frec_slot *sorted, uint64_t count)
{
    uint64_t kept = 0;
    for (uint64_t i = 0; i < count; i++)
        if (!(sorted[i].site >> FREC_SLOT_PART_SHIFT) ||
            (kept && sorted[kept - 1].order == sorted[i].order))
            sorted[kept++] = sorted[i];
    return kept;
}

static uint64_t copy_shared_slots(struct frec_lane *lane, struct frec_slot *stills,
                                  bool mark_printed)
{
    uint64_t head = FREC_LOAD(lane->head, ACQUIRE), count = 0;
    for (uint64_t index = head > lane->capacity ? head - lane->capacity : 0; index < head;
         index++) {
        if (!copy_shared_slot(&lane->slots[index % lane->capacity], &stills[count], mark_printed))
            continue;
        if (index < lane->printed) // inherited at a fork
            stills[count].state = FREC_SLOT_PRINTED;
        count++;
    }
    sort_slots(stills, (size_t)count);
    uint64_t kept = drop_stray_parts(stills, count);
    // A snapshot stores all slots, so none may remain that was dropped or torn while it was copied.
    uint64_t used = count < lane->capacity ? count + 1 : count;
    memset(stills + kept, 0, (size_t)(used - kept) * sizeof *stills);
    return kept;
}

FREC_RACES struct frec_lane_view frec_view_still(struct frec_lane *lane, void *memory,
                                                 uint64_t from, bool mark_printed)
{
    struct frec_lane *still = memory;
    frec_shape_still(still, lane);
    struct frec_lane_view view = {still, 0, 0};
    if (lane->shared) {
        view.end = copy_shared_slots(lane, still->slots, mark_printed);
    } else {
        view = frec_view_in_place(lane);
        view.lane = still;
        from = from > view.first ? from : view.first;
        // Newest first: what a busy writer takes from us is then only the oldest.
        for (view.first = view.end; view.first > from; view.first--)
            if (!frec_read_slot(lane, view.first - 1,
                                &still->slots[(view.first - 1) % lane->capacity]))
                break;
    }
    still->head = view.end;
    uint64_t bytes = FREC_LOAD(lane->bytes_head, ACQUIRE);
    if (view.first < view.end)
        frec_copy_racing(still->bytes, lane->bytes,
                         (size_t)(bytes < lane->byte_capacity ? bytes : lane->byte_capacity));
    frec_finish_copying();
    still->bytes_head = FREC_LOAD(lane->bytes_head, RELAXED);
    return view;
}
