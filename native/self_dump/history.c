#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "history.h"
#include "../base/atomics.h"
#include "../base/memory.h"
#include "../base/racing.h"
#include "../include/flightrec.h"
#include "../slow_path/registry.h"
#include "../store/common.h"
#include "../store/lanes.h"
#include "../store/layout.h"
#include "../store/sites.h"
#include "../store/slots.h"
#include "lane_view.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

// A writer would lap a reader in a smaller lane, so that is copied first.
enum { STILL_UP_TO_SLOTS = 1 << 16, COPY_PADDING = 8 };

struct lane_reader {
    struct frec_lane_view view; // `first` is the next slot
    uint64_t oldest;            // the first that can be read, shown or not
    const struct frec_recorder *recorder;
    uint32_t generation;   // the recorder's, before anything of it was read
    struct frec_slot slot; // the first of its next record
    void *still;
    size_t still_size;
};

// The timed records on both sides of a fast one.
struct timed_gap {
    uint64_t before_order, before_ticks, after_order, after_ticks;
};

struct frec_history {
    size_t size, room, count, waiting;
    bool only_new;
    uint64_t lost;
    struct timed_gap gap;
    struct frec_record record;
    char name[FREC_DYNAMIC_NAME];
    unsigned char *copies;
    size_t copies_size;
    struct lane_reader **heap; // the `waiting` readers, by their next record
    struct lane_reader readers[];
};

// ---------------------------------------------------------------- what a recorder shows

static uint64_t slots_from(const struct lane_reader *readers, size_t count, uint64_t order)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += readers[i].view.end - frec_view_search(&readers[i].view, order);
    return total;
}

// Drops what is older than the newest `size` slots of these lanes together.
static void keep_newest(struct lane_reader *readers, size_t count, uint64_t size)
{
    uint64_t total = 0, cutoff = 0;
    for (size_t i = 0; i < count; i++)
        total += readers[i].view.end - readers[i].view.first;
    if (total <= size)
        return;
    for (uint64_t bit = UINT64_C(1) << 63; bit; bit >>= 1)
        if (slots_from(readers, count, cutoff | bit) >= size)
            cutoff |= bit;
    for (size_t i = 0; i < count; i++)
        readers[i].view.first = frec_view_search(&readers[i].view, cutoff);
}

static void add_reader(struct frec_history *history, const struct frec_recorder *recorder,
                       struct frec_lane *lane)
{
    if (!lane || history->count == history->room)
        return;
    uint64_t from = history->only_new && !lane->shared ? FREC_LOAD(lane->printed, RELAXED) : 0;
    if (FREC_LOAD(lane->head, RELAXED) <= from)
        return;
    struct lane_reader *reader = &history->readers[history->count];
    *reader = (struct lane_reader){.recorder = recorder, .still_size = frec_still_size(lane)};
    if (lane->shared || lane->capacity <= STILL_UP_TO_SLOTS)
        reader->still = frec_map(reader->still_size);
    if (reader->still)
        reader->view = frec_view_still(lane, reader->still, from, history->only_new);
    else if (!lane->shared)
        reader->view = frec_view_in_place(lane);
    else
        return;
    reader->oldest = reader->view.first;
    history->count++;
    if (lane->shared)
        return;
    // Of two dumps at once, each record goes to one.
    while (history->only_new && from < reader->view.end &&
           !FREC_SWAP_IF(lane->printed, from, reader->view.end)) {
    }
    if (from > reader->view.first)
        reader->view.first = from < reader->view.end ? from : reader->view.end;
    history->lost += reader->view.first > from ? reader->view.first - from : 0;
}

static void add_recorder(struct frec_history *history, const struct frec_recorder *recorder,
                         uint32_t generation)
{
    size_t first = history->count;
    FREC_FOR_EACH_LANE (lane, recorder->lanes)
        add_reader(history, recorder, lane);
    FREC_FOR_EACH_LANE (lane, recorder->shared_lane)
        add_reader(history, recorder, lane);
    for (size_t i = first; i < history->count; i++)
        history->readers[i].generation = generation;

    size_t together = recorder->scheme == FLIGHTREC_PER_THREAD ? 1 : history->count - first;
    for (size_t i = first; i < history->count; i++)
        history->lost -= history->readers[i].view.lane->shared ? 0 : history->readers[i].view.first;
    for (size_t i = first; i < history->count; i += together)
        keep_newest(&history->readers[i], together, recorder->size);
    for (size_t i = first; i < history->count; i++)
        history->lost += history->readers[i].view.lane->shared ? 0 : history->readers[i].view.first;
}

// ---------------------------------------------------------------- merging

// Reads on to the first slot of a record. False at the end of the lane.
static bool advance_reader(struct frec_history *history, struct lane_reader *reader)
{
    const struct frec_lane *lane = reader->view.lane;
    for (; reader->view.first < reader->view.end; reader->view.first++) {
        if (!frec_read_slot(lane, reader->view.first, &reader->slot))
            history->lost++;
        else if (!(reader->slot.site >> FREC_SLOT_PART_SHIFT) &&
                 !(history->only_new && lane->shared && reader->slot.state == FREC_SLOT_PRINTED))
            return true;
    }
    return false;
}

static void sift_down(struct frec_history *history, size_t place)
{
    struct lane_reader **heap = history->heap, *moving = heap[place];
    for (size_t child; (child = 2 * place + 1) < history->waiting; place = child) {
        child += child + 1 < history->waiting &&
                 frec_slot_comes_before(&heap[child + 1]->slot, &heap[child]->slot);
        if (!frec_slot_comes_before(&heap[child]->slot, &moving->slot))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moving;
}

static void start_merging(struct frec_history *history)
{
    history->waiting = 0;
    for (size_t i = 0; i < history->count; i++)
        if (advance_reader(history, &history->readers[i]))
            history->heap[history->waiting++] = &history->readers[i];
    for (size_t i = history->waiting / 2; i--;)
        sift_down(history, i);
}

// Moves on in the lane that has the earliest record.
static void pass_slots(struct frec_history *history, uint32_t slots)
{
    history->heap[0]->view.first += slots;
    if (!advance_reader(history, history->heap[0]))
        history->heap[0] = history->heap[--history->waiting];
    if (history->waiting > 1)
        sift_down(history, 0);
}

static uint64_t records_in(const struct frec_lane_view *view)
{
    uint64_t count = 0;
    struct frec_slot slot;
    for (uint64_t index = view->first; index < view->end; index++)
        count += frec_read_slot(view->lane, index, &slot) && !(slot.site >> FREC_SLOT_PART_SHIFT);
    return count;
}

// ---------------------------------------------------------------- one record

static bool read_timed(const struct frec_lane *lane, uint64_t index, struct frec_slot *slot)
{
    return frec_read_slot(lane, index, slot) && !(slot->site & FREC_SLOT_UNTIMED);
}

static void narrow_gap(struct timed_gap *gap, const struct frec_lane *lane, uint64_t order)
{
    struct frec_lane_view view = frec_view_in_place(lane);
    uint64_t middle = frec_view_search(&view, order), index = middle;
    struct frec_slot slot;
    while (index > view.first && !read_timed(lane, index - 1, &slot))
        index--;
    if (index > view.first && slot.order > gap->before_order && slot.order < order) {
        gap->before_order = slot.order;
        gap->before_ticks = slot.ticks;
    }
    for (index = middle; index < view.end && !read_timed(lane, index, &slot);)
        index++;
    if (index < view.end && slot.order < gap->after_order && slot.order > order) {
        gap->after_order = slot.order;
        gap->after_ticks = slot.ticks;
    }
}

// The neighbours are the timed records in every owned lane, whichever recorders are being read.
static uint64_t place_untimed(struct frec_history *history, const struct frec_slot *slot)
{
    struct timed_gap *gap = &history->gap;
    if (slot->order >= gap->after_order) {
        *gap = (struct timed_gap){.after_order = UINT64_MAX};
        FREC_FOR_EACH_RECORDER (recorder, frec_store())
            FREC_FOR_EACH_LANE (lane, recorder->lanes)
                narrow_gap(gap, lane, slot->order);
    }
    uint64_t floor = gap->before_ticks > slot->ticks ? gap->before_ticks : slot->ticks;
    if (!gap->before_order || gap->after_order == UINT64_MAX || gap->after_ticks <= floor)
        return floor;
    uint64_t step = (gap->after_ticks - floor) / (gap->after_order - gap->before_order);
    return floor + step * (slot->order - gap->before_order);
}

static bool make_room_for_copies(struct frec_history *history, size_t size)
{
    if (size <= history->copies_size)
        return true;
    if (history->copies)
        munmap(history->copies, history->copies_size);
    history->copies = frec_map(2 * size + 4096);
    history->copies_size = history->copies ? 2 * size + 4096 : 0;
    return history->copies != NULL;
}

static size_t copy_size(uint64_t word)
{
    return (size_t)(word >> FREC_COPY_LENGTH_SHIFT) & FREC_COPY_MAX_LENGTH;
}

static size_t copy_room(uint64_t word)
{
    return (copy_size(word) / COPY_PADDING + 2) * COPY_PADDING;
}

static void read_copies(struct frec_history *history, const struct frec_lane *lane)
{
    struct frec_record *record = &history->record;
    size_t needed = 0, used = 0;
    for (unsigned rest = record->site->copied; rest; rest &= rest - 1) {
        int index = __builtin_ctz(rest);
        if (record->args[index] & FREC_COPY_PRESENT) {
            record->copied |= 1U << index;
            needed += copy_room(record->args[index]);
        }
    }
    bool has_room = make_room_for_copies(history, needed);
    for (unsigned rest = record->copied; rest; rest &= rest - 1) {
        uint64_t word = record->args[__builtin_ctz(rest)];
        struct frec_bytes *copy = &record->copies[__builtin_ctz(rest)];
        size_t size = copy_size(word);
        *copy = (struct frec_bytes){NULL, 0, false};
        if (has_room &&
            frec_read_bytes(lane, word & FREC_COPY_POSITION, size, history->copies + used)) {
            memset(history->copies + used + size, 0, COPY_PADDING);
            *copy = (struct frec_bytes){history->copies + used, size, word & FREC_COPY_CUT};
        }
        used += copy_room(word);
    }
}

// Null if the recorder's memory has gone to a new one since this reading began.
static const char *read_name(struct frec_history *history, const struct lane_reader *reader)
{
    const struct frec_recorder *recorder = reader->recorder;
    if (!(FREC_LOAD(recorder->flags, RELAXED) & FREC_RECORDER_DYNAMIC))
        return recorder->name;
    // These acquires keep the copying before the second look at the generation.
    for (size_t i = 0; i + 1 < sizeof history->name; i++)
        if (!(history->name[i] = FREC_LOAD(recorder->name[i], ACQUIRE)))
            break;
    return FREC_LOAD(recorder->generation, ACQUIRE) == reader->generation ? history->name : NULL;
}

// False if the record is not whole.
static bool read_record(struct frec_history *history, const struct lane_reader *reader)
{
    const struct frec_slot *first = &reader->slot;
    struct frec_record *record = &history->record;
    record->site = frec_site_numbered(first->site & FREC_SITE_NUMBER);
    if (!record->site)
        return false;
    record->slots = frec_parts(record->site->arg_count);
    memcpy(record->args, first->args, sizeof first->args);
    for (unsigned part = 1; part < record->slots; part++) {
        struct frec_slot more;
        uint64_t index = reader->view.first + part;
        if (index >= reader->view.end || !frec_read_slot(reader->view.lane, index, &more) ||
            more.order != first->order || more.site != (first->site | part << FREC_SLOT_PART_SHIFT))
            return false;
        memcpy(&record->args[(size_t)part * FREC_SLOT_ARGS], more.args, sizeof more.args);
    }
    record->order = first->order;
    record->suborder = frec_suborder_of(first);
    record->ticks = first->site & FREC_SLOT_UNTIMED ? place_untimed(history, first) : first->ticks;
    record->thread_id = first->thread & ((1U << FREC_THREAD_BITS) - 1);
    record->depth = first->thread >> FREC_THREAD_BITS;
    record->error = record->site->flags & FREC_SITE_ERRNO ? first->error : 0;
    record->copied = 0;
    if (record->site->copied)
        read_copies(history, reader->view.lane);
    record->recorder_name = read_name(history, reader);
    return record->recorder_name != NULL;
}

// ---------------------------------------------------------------- the interface

struct frec_history *frec_history_open(frec_wanted_fn *wanted, void *context, bool only_new)
{
    struct frec_store *store = frec_store();
    if (!store)
        return NULL;
    const struct frec_recorder *newest = FREC_LOAD(store->recorders, ACQUIRE);
    size_t room = 64; // for lanes that are added meanwhile
    for (const struct frec_recorder *recorder = newest; recorder; recorder = recorder->next)
        room += frec_lanes_at_most(recorder);
    size_t size =
        sizeof(struct frec_history) + room * (sizeof(struct lane_reader) + sizeof(void *));
    struct frec_history *history = frec_map(size);
    if (!history)
        return NULL;
    history->size = size;
    history->room = room;
    history->only_new = only_new;
    history->heap = (struct lane_reader **)&history->readers[room];
    for (const struct frec_recorder *recorder = newest; recorder; recorder = recorder->next) {
        // Pairs with the additions in create_recorder, between which it is odd.
        uint32_t generation = FREC_LOAD(recorder->generation, ACQUIRE);
        bool is_wanted = generation % 2 == 0 && (!wanted || wanted(recorder, context));
        // If it has gone to a new recorder meanwhile, that one's records must not count as printed.
        frec_finish_copying();
        if (is_wanted && FREC_LOAD(recorder->generation, RELAXED) == generation)
            add_recorder(history, recorder, generation);
    }
    start_merging(history);
    return history;
}

void frec_history_keep_last(struct frec_history *history, size_t count)
{
    if (count < SIZE_MAX / FREC_MAX_PARTS)
        keep_newest(history->readers, history->count, count * FREC_MAX_PARTS);
    start_merging(history);
    uint64_t records = 0;
    for (size_t i = 0; i < history->waiting; i++)
        records += records_in(&history->heap[i]->view);
    for (; records > count && history->waiting; records--)
        pass_slots(history, 1);
}

// A lane has spare slots, so the newest record that it no longer shows can still be read.
bool frec_history_keep_since(struct frec_history *history, uint64_t order)
{
    bool overwritten = false;
    for (size_t i = 0; i < history->count; i++) {
        struct frec_lane_view *view = &history->readers[i].view;
        struct frec_slot hidden;
        overwritten |= view->first > history->readers[i].oldest &&
                       frec_read_slot(view->lane, view->first - 1, &hidden) &&
                       hidden.order >= order;
        view->first = frec_view_search(view, order);
    }
    start_merging(history);
    return overwritten;
}

const struct frec_record *frec_history_next(struct frec_history *history)
{
    while (history->waiting) {
        struct lane_reader *reader = history->heap[0];
        bool whole = read_record(history, reader);
        pass_slots(history, whole ? history->record.slots : 1);
        if (whole)
            return &history->record;
        history->lost++;
    }
    return NULL;
}

uint64_t frec_history_lost(const struct frec_history *history)
{
    return history->lost;
}

void frec_history_close(struct frec_history *history)
{
    int error = errno;
    for (size_t i = 0; i < history->count; i++)
        if (history->readers[i].still)
            munmap(history->readers[i].still, history->readers[i].still_size);
    if (history->copies)
        munmap(history->copies, history->copies_size);
    munmap(history, history->size);
    errno = error;
}
