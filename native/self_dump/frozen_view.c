#include "frozen_view.h"
#include "../base/atomics.h"
#include "../store/common.h"
#include "../store/freeze.h"
#include "../store/instances.h"
#include "../store/layout.h"
#include "lane_view.h"

static void copy_frozen(const struct frec_lane *lane, struct frec_lane *still)
{
    struct frec_lane header;
    frec_read_frozen_lane(lane, &header);
    frec_shape_still(still, lane);
    still->head = header.head;
    still->spent = header.spent;
    frec_read_frozen_slots(lane, header.head < lane->capacity ? header.head : lane->capacity,
                           still->slots);
    uint64_t bytes = header.bytes_head;
    frec_read_frozen_copies(
        lane, (size_t)(bytes < lane->byte_capacity ? bytes : lane->byte_capacity), still->bytes);
    // Pairs with (F). Where a writer may have preserved nothing, only the present is sure.
    frec_read_frozen_lane(lane, &header);
    bool leaks = FREC_LOAD(frec_freeze->leaks, SEQ_CST) || !frec_has_no_old_instance(frec_store());
    still->bytes_head = leaks ? FREC_LOAD(lane->bytes_head, RELAXED) : header.bytes_head;
}

static struct frec_slot *frozen_slot(struct frec_lane *still, uint64_t index)
{
    return &still->slots[index % still->capacity];
}

static struct frec_lane_view trim_owned(struct frec_lane *still, uint64_t last_order)
{
    uint64_t oldest = frec_first_intact(still, still->head);
    uint64_t end = still->head, continued = 0;
    for (; end > oldest && frozen_slot(still, end - 1)->order > last_order; end--)
        continued += frozen_slot(still, end - 1)->site >> FREC_SLOT_PART_SHIFT != 0;
    uint64_t first = end;
    // Orders rise in a lane, so a slot that breaks the row was overwritten without being preserved.
    for (uint64_t later = last_order; first > oldest; first--) {
        const struct frec_slot *slot = frozen_slot(still, first - 1);
        bool is_blank = !slot->order && !(slot->site & FREC_SLOT_ASIDE); // asides begin at 0.1
        if (is_blank || slot->order > later)
            break;
        later = slot->order;
    }
    uint64_t beyond =
        still->head < still->capacity && !first ? still->head : first + still->capacity;
    for (uint64_t index = end; index < beyond; index++)
        *frozen_slot(still, index) = (struct frec_slot){0};
    still->head = end;
    still->spent -= continued < still->spent ? continued : still->spent;
    return (struct frec_lane_view){still, first, end};
}

static void trim_shared(struct frec_lane *still, uint64_t last_order)
{
    for (uint64_t index = 0; index < still->head && index < still->capacity; index++) {
        struct frec_slot *slot = &still->slots[index];
        if (slot->order <= last_order)
            continue;
        still->spent += !(slot->site >> FREC_SLOT_PART_SHIFT);
        *slot = (struct frec_slot){0};
    }
}

struct frec_lane_view frec_view_frozen(const struct frec_lane *lane, void *memory,
                                       uint64_t last_order, struct frec_lane *counts)
{
    struct frec_lane *still = (void *)((char *)memory + (lane->shared ? frec_still_size(lane) : 0));
    copy_frozen(lane, still);
    if (lane->shared)
        trim_shared(still, last_order);
    struct frec_lane_view view =
        lane->shared ? frec_view_still(still, memory, 0, false) : trim_owned(still, last_order);
    counts->head = still->head;
    counts->spent = still->spent;
    return view;
}
