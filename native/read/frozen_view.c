#include "frozen_view.h"
#include "../base/atomics.h"
#include "../store/common.h"
#include "../store/freeze.h"
#include "../store/instances.h"
#include "../store/layout.h"
#include "lane_view.h"

static void copy_frozen(const struct frec_lane *lane, struct frec_lane *copy)
{
    struct frec_lane header;
    frec_read_frozen_lane(lane, &header);
    frec_shape_still(copy, lane);
    copy->head = header.head;
    copy->spent = header.spent;
    frec_read_frozen_slots(lane, header.head < lane->capacity ? header.head : lane->capacity,
                           copy->slots);
    uint64_t bytes = header.bytes_head;
    frec_read_frozen_copies(
        lane, (size_t)(bytes < lane->byte_capacity ? bytes : lane->byte_capacity), copy->bytes);
    // Pairs with (F). Where a writer may have preserved nothing, only the present is sure.
    frec_read_frozen_lane(lane, &header);
    bool leaks = FREC_LOAD(frec_freeze->leaks, SEQ_CST) || !frec_has_no_old_instance(frec_store());
    copy->bytes_head = leaks ? FREC_LOAD(lane->bytes_head, RELAXED) : header.bytes_head;
}

static struct frec_slot *frozen_slot(struct frec_lane *copy, uint64_t index)
{
    return &copy->slots[index % copy->capacity];
}

static struct frec_lane_view trim_owned(struct frec_lane *copy, uint64_t last_order)
{
    uint64_t oldest = frec_first_intact(copy, copy->head);
    uint64_t end = copy->head, continued = 0;
    for (; end > oldest && frozen_slot(copy, end - 1)->order > last_order; end--)
        continued += frozen_slot(copy, end - 1)->site >> FREC_SLOT_PART_SHIFT != 0;
    uint64_t first = end;
    // Orders rise in a lane, so a slot that breaks the row was overwritten without being preserved.
    for (uint64_t later = last_order; first > oldest; first--) {
        const struct frec_slot *slot = frozen_slot(copy, first - 1);
        bool is_blank = !slot->order && !(slot->site & FREC_SLOT_ASIDE); // asides begin at 0.1
        if (is_blank || slot->order > later)
            break;
        later = slot->order;
    }
    uint64_t beyond = copy->head < copy->capacity && !first ? copy->head : first + copy->capacity;
    for (uint64_t index = end; index < beyond; index++)
        *frozen_slot(copy, index) = (struct frec_slot){0};
    copy->head = end;
    copy->spent -= continued < copy->spent ? continued : copy->spent;
    return (struct frec_lane_view){copy, first, end};
}

static void trim_shared(struct frec_lane *copy, uint64_t last_order)
{
    for (uint64_t index = 0; index < copy->head && index < copy->capacity; index++) {
        struct frec_slot *slot = &copy->slots[index];
        if (slot->order <= last_order)
            continue;
        copy->spent += !(slot->site >> FREC_SLOT_PART_SHIFT);
        *slot = (struct frec_slot){0};
    }
}

struct frec_lane_view frec_view_frozen(const struct frec_lane *lane, void *memory,
                                       uint64_t last_order, struct frec_lane *counts)
{
    struct frec_lane *copy = (void *)((char *)memory + (lane->shared ? frec_still_size(lane) : 0));
    copy_frozen(lane, copy);
    if (lane->shared)
        trim_shared(copy, last_order);
    struct frec_lane_view view =
        lane->shared ? frec_view_still(copy, memory, 0, false) : trim_owned(copy, last_order);
    counts->head = copy->head;
    counts->spent = copy->spent;
    return view;
}
