// Everything that a record may need beyond a slot in its thread's own lane.
#include "slow_path.h"
#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../include/flightrec.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/events.h"
#include "../store/freeze.h"
#include "../store/lanes.h"
#include "../store/layout.h"
#include "../store/open_record.h"
#include "../store/prepare.h"
#include "../store/ring_file.h"
#include "../store/shared_slots.h"
#include "../store/sites.h"
#include "../store/slots.h"
#include "../store/store_users.h"
#include "../store/threads.h"
#include "../store/withheld.h"
#include "argument_copies.h"
#include "extras.h"
#include "incidents.h"
#include "kernel_events.h"
#include "registry.h"
#include "scheduling.h"
#include "stop.h"
#include "suborders.h"

#include <errno.h>

// Who writes a record, and where it keeps track of the shared slots that it claims.
struct writer {
    struct frec_thread *thread;
    struct frec_open_record *open;
    uint16_t claimant;
};

// What goes into a record's slots beyond what its call has.
struct staged_record {
    const struct frec_call *call;
    const uint64_t *words;
    uint32_t site, thread, extra;
    unsigned parts;
    uint64_t with_copies[FREC_MAX_ARGS];
};

static void stage_record(struct staged_record *staged, const struct frec_call *call,
                         struct frec_thread *thread, struct frec_lane *lane)
{
    const struct frec_site *site = call->site;
    staged->call = call;
    staged->words = call->args;
    staged->site = site->number | (call->suborder ? FREC_SLOT_ASIDE : 0);
    staged->thread = frec_follow_mark(thread, site->mark);
    staged->extra = call->suborder;
    staged->parts = frec_parts(site->arg_count);
    if (site->copied) {
        for (unsigned i = 0; i < site->arg_count; i++)
            staged->with_copies[i] = call->args[i];
        frec_copy_arguments(lane, site, call->args, staged->with_copies);
        staged->words = staged->with_copies;
    }
}

__attribute__((noinline)) static void stage_extras(struct staged_record *staged,
                                                   struct frec_lane *lane)
{
    union {
        struct frec_extras head;
        uint64_t words[FREC_EXTRAS_SIZE / sizeof(uint64_t)];
    } block;
    size_t size = frec_collect_extras(staged->call, &block.head);
    if (size) {
        staged->extra = (uint32_t)frec_keep_bytes(lane, &block, size);
        staged->site |= FREC_SLOT_EXTRAS;
    }
}

// Leaves `error` and `state` alone.
static void fill_slot(struct frec_slot *slot, const struct staged_record *staged, unsigned part)
{
    const struct frec_call *call = staged->call;
    unsigned is_linked = call->site->kinds >> FLIGHTREC_LINKED_SHIFT_ & 1;
    slot->order = call->order;
    slot->ticks = call->ticks;
    slot->site = staged->site | part << FREC_SLOT_PART_SHIFT;
    slot->thread = staged->thread;
#pragma GCC unroll 4
    for (unsigned i = 0; i < FREC_SLOT_ARGS; i++)
        if (part * FREC_SLOT_ARGS + i < call->site->arg_count + is_linked)
            slot->args[i] = staged->words[part * FREC_SLOT_ARGS + i];
    slot->extra = staged->extra;
}

static uintptr_t write_owned(struct frec_lane *lane, const struct staged_record *staged)
{
    uint64_t index = lane->head;
    if (frec_is_frozen())
        frec_preserve_slots(lane, index, staged->parts);
    for (unsigned part = 0; part < staged->parts; part++) {
        fill_slot(lane->cursor, staged, part);
        lane->cursor->error = (uint16_t)staged->call->error;
        lane->cursor = frec_slot_after(lane, lane->cursor);
    }
    FREC_STORE(lane->last_ticks, staged->call->ticks, RELAXED);
    // (D) Pairs with a reader's acquire of `head`: slots below it are whole.
    FREC_STORE(lane->head, index + staged->parts, RELEASE);
    FREC_STORE(lane->spent, lane->spent + staged->parts - 1, RELAXED);
    return (uintptr_t)index;
}

static uintptr_t write_shared(struct frec_lane *lane, const struct staged_record *staged,
                              const struct writer *writer)
{
    bool is_frozen = frec_is_frozen();
    if (is_frozen)
        frec_preserve_table(lane, sizeof *lane);
    uintptr_t index =
        frec_claim_slots(lane, writer->open, writer->claimant, staged->parts, is_frozen);
    if (index == FREC_NOT_RECORDED)
        return index;
    struct frec_slot *slot = writer->open->slot;
    for (unsigned part = 0; part < staged->parts; part++, slot = frec_slot_after(lane, slot)) {
        fill_slot(slot, staged, part);
        if (part)
            frec_finish_slot(slot, (uint16_t)staged->call->error, FREC_SLOT_DONE);
    }
    frec_finish_record(writer->open, (uint16_t)staged->call->error);
    return index;
}

// `owned` is announced if it is not null, and is left here.
static uintptr_t store_record(const struct frec_call *call, const struct writer *writer,
                              struct frec_lane *owned)
{
    struct frec_thread *thread = writer->thread;
    struct frec_control *control = thread->control;
    bool admitted = call->suborder || call->order < FREC_LOAD(control->stop.from, RELAXED) ||
                    frec_stop_admits(call->order);
    // (C) The owner may have changed since the first look. Pairs with the swap in claim_lane.
    bool still_owned = owned && FREC_LOAD(owned->owner, RELAXED) == thread;
    struct frec_lane *lane = !admitted     ? NULL
                             : still_owned ? owned
                                           : frec_shared_lane(call->recorder);
    uintptr_t index = FREC_NOT_RECORDED;
    if (lane) {
        struct staged_record staged;
        stage_record(&staged, call, thread, lane);
        if (FREC_LOAD(call->recorder->extras, RELAXED) & ~FREC_EXTRAS_NO_STRINGS && !call->suborder)
            stage_extras(&staged, lane);
        index = still_owned ? write_owned(lane, &staged) : write_shared(lane, &staged, writer);
    } else {
        frec_follow_mark(thread, call->site->mark);
    }
    if (index == FREC_NOT_RECORDED)
        FREC_ADD(call->recorder->dropped, 1, RELAXED);
    if (frec_is_under_rule(call)) // while no other thread can take the lane and lap it
        frec_apply_rules(call, thread, index);
    if (owned)
        frec_leave_lane(thread);
    return index;
}

// What the user asked for beyond recording. It may block, so no lane is held any more.
static void serve_record(const struct frec_call *call, struct frec_control *control)
{
    intptr_t trace = FREC_LOAD(call->info->trace, RELAXED);
    if (trace) {
        frec_events.export_record(call);
        if (trace != (intptr_t)RECORDER_CHAN_MAGIC)
            frec_events.print_trace(call);
    }
    if (FREC_LOAD(control->attention.breaks, RELAXED) ||
        (!call->suborder && call->order >= FREC_LOAD(control->stop.from, RELAXED)))
        frec_stop_after(call);
}

uint64_t frec_next_order(void)
{
    struct frec_control *control = frec_control();
    if (control->store->flags & FREC_ORDER_FROM_CLOCK)
        return frec_order_at(frec_ticks_now() - frec_start_ticks(), FREC_MAX_THREADS - 1) + 1;
    return FREC_LOAD(control->next_order, SEQ_CST);
}

static uintptr_t take_record(struct frec_call *call, struct flightrec_site *site,
                             const struct writer *writer, bool listed)
{
    struct frec_thread *thread = writer->thread;
    call->recorder = frec_entry_of(call->info);
    call->site = frec_register_site(site, call->args);
    if (call->recorder && call->site &&
        FREC_LOAD(call->recorder->extras, RELAXED) & FREC_EXTRAS_NO_STRINGS)
        call->site = frec_site_without_strings(call->site);
    if (!call->recorder || !call->site) {
        frec_count_unattributed();
        return FREC_NOT_RECORDED;
    }
    bool aside = site->flags & FLIGHTREC_SITE_NOTE;
    // Only a thread's outermost record has a lane; the others are those of its signal handlers.
    bool outermost = writer->open == &thread->open && !FREC_LOAD(thread->writing, RELAXED);
    if (outermost && aside) // so that it is numbered after the events before it
        frec_help_collecting(thread, true);
    struct frec_lane *lane =
        outermost && !aside ? frec_enter_lane(thread, call->info, call->recorder) : NULL;
    call->thread_id = thread->id;
    if (FREC_UNLIKELY(FREC_LOAD(thread->control->attention.breaks, RELAXED)))
        frec_stop_before(call);
    call->ticks = listed ? frec_thread_ticks(thread) : frec_ticks_now();
    if (aside)
        call->suborder = frec_next_suborder(&call->order);
    else if (!listed && thread->orders_by_clock)
        call->order = frec_clock_order(&thread->control->next_order,
                                       call->ticks - thread->order_origin, thread->index);
    else
        call->order = frec_take_order(thread, call->ticks);
    uintptr_t index = store_record(call, writer, lane);
    if (outermost)
        frec_help_collecting(thread, false);
    return index;
}

// For a thread that the table has no room for. It owns no lane and has no name.
__attribute__((noinline)) static uintptr_t
take_unlisted(struct frec_call *call, struct flightrec_site *site, struct frec_control *control)
{
    if (!frec_enter_store()) {
        frec_count_unattributed();
        return FREC_NOT_RECORDED;
    }
    struct frec_thread thread = {.control = control,
                                 .index = FREC_MAX_THREADS - 1,
                                 .orders_by_clock = control->store->flags & FREC_ORDER_FROM_CLOCK,
                                 .order_origin = frec_start_ticks()};
    thread.tag = thread.id = frec_thread_id();
    struct frec_open_record open = {.frame = 0};
    struct writer writer = {&thread, &open, frec_claimant(&thread, 0)};
    uintptr_t index = take_record(call, site, &writer, false);
    frec_leave_store();
    return index;
}

static uintptr_t take_listed(struct frec_call *call, struct flightrec_site *site,
                             struct frec_thread *thread)
{
    if (FREC_UNLIKELY(thread->preparation == FREC_UNPREPARED)) {
        // The library's asides begin before `main`, where a thread's name and limits are not set
        // yet.
        if (site->flags & FLIGHTREC_SITE_NOTE)
            frec_check_counter_access();
        else
            frec_prepare_by_record(thread);
    }
    unsigned level = 0;
    struct frec_open_record untracked = {.frame = 0}, *open = &thread->open;
    if (FREC_UNLIKELY(open->frame) &&
        !(open = frec_find_open_level(thread, frec_own_frame(), &level)))
        open = &untracked;
    frec_open_record(open);

    // Pairs with hold_writers in ring_file.c, which supplies the fence for both sides.
    uint8_t nested = thread->on_slow_path;
    FREC_STORE(thread->on_slow_path, 1, RELAXED);
    FREC_COMPILER_FENCE();
    uintptr_t index = FREC_NOT_RECORDED;
    if (FREC_LOAD(thread->control->attention.paused, ACQUIRE))
        frec_count_unattributed();
    else
        index = take_record(call, site,
                            &(struct writer){thread, open, frec_claimant(thread, level)}, true);
    FREC_STORE(thread->on_slow_path, nested, RELEASE);
    frec_close_record(open);
    return index;
}

static uintptr_t conclude(struct frec_call *call, struct frec_control *control, uintptr_t index)
{
    if (index == FREC_NOT_RECORDED)
        call->order = 0;
    else
        serve_record(call, control);
    if (FREC_UNLIKELY(call->outlook == FREC_MAY_BREAK))
        frec_stop_leave();
    errno = call->error;
    return index;
}

// Null if there is none.
static const struct frec_record_hooks *scheduler_of(const struct frec_control *control)
{
    // Pairs with the release with which the scheduler sets it.
    return FREC_LOAD(control->attention.scheduled, ACQUIRE) ? control->scheduler : NULL;
}

uintptr_t frec_record_slowly(struct frec_call *call, struct flightrec_site *site)
{
    call->error = errno;
    struct frec_control *control = frec_control();
    if (!control) {
        frec_count_unattributed();
        return conclude(call, NULL, FREC_NOT_RECORDED);
    }
    if (FREC_LOAD(control->attention.file_due, RELAXED) && !(site->flags & FLIGHTREC_SITE_NOTE))
        frec_make_due_ring_file();
    const struct frec_record_hooks *scheduler =
        site->flags & FLIGHTREC_SITE_NOTE ? NULL : scheduler_of(control);
    if (FREC_LOAD(control->attention.mailbox, RELAXED) && !(site->flags & FLIGHTREC_SITE_NOTE)) {
        intptr_t before = FREC_LOAD(call->info->trace, RELAXED);
        frec_events.apply_mailbox();
        if (before != -1 && FREC_LOAD(call->info->trace, RELAXED) == -1) {
            if (scheduler) // the fast path may have called `before`
                scheduler->after(0, NULL);
            return conclude(call, control, FREC_NOT_RECORDED);
        }
    }
    if (scheduler)
        scheduler->before(call->caller);
    struct frec_thread *thread = frec_this_thread();
    uintptr_t index = thread ? take_listed(call, site, thread) : take_unlisted(call, site, control);
    if (scheduler)
        scheduler->after(call->order, call->site);
    return conclude(call, control, index);
}

uintptr_t frec_record_late(struct frec_call *call, struct frec_thread *thread)
{
    call->error = errno;
    call->recorder = call->info->flightrec_entry;
    call->thread_id = thread->id;
    if (!call->ticks)
        call->ticks = frec_thread_ticks(thread);
    FREC_STORE(thread->on_slow_path, 1, RELAXED);
    struct writer writer = {thread, &thread->open, frec_claimant(thread, 0)};
    uintptr_t index = store_record(call, &writer, thread->writing);
    // Pairs with hold_writers in ring_file.c.
    FREC_STORE(thread->on_slow_path, 0, RELEASE);
    frec_close_record(&thread->open);
    if (scheduler_of(thread->control))
        thread->control->scheduler->after(call->order, call->site);
    return conclude(call, thread->control, index);
}

uintptr_t *flightrec_order_counter_(void)
{
    static uintptr_t without_library;
    struct frec_control *control = frec_control();
    if (!control)
        return &without_library;
    size_t low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 8 - sizeof(uintptr_t) : 0;
    return (uintptr_t *)((char *)&control->next_order + low_half);
}
