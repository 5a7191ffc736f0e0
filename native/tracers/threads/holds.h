// The steps of an uncontended lock and unlock, inline so that a wrapper's constants fold into them.
// A hold is added after the lock is taken and removed before it is released, so a table never shows
// a lock that is not held.
#ifndef FLIGHTREC_HOLDS_H
#define FLIGHTREC_HOLDS_H

#include "../../base/atomics.h"
#include "../../base/compiler.h"
#include "../../store/clock.h"
#include "../../store/layout.h"
#include "../../store/threads.h"
#include "operations.h"
#include "scheduler.h"

#define NOT_RECORDED UINTPTR_MAX

FREC_INLINE recorder_info *recorder_for(enum frec_object kind)
{
    return kind == FREC_THREAD ? &frec_threads : &frec_locks;
}

// Returns the index of its slot.
FREC_INLINE uintptr_t take_record(const struct frec_operation *operation, enum frec_action action)
{
    recorder_info *info = recorder_for(operation->kind);
    struct flightrec_site *site = &frec_operation_sites[operation->kind][action];
    uint64_t caller = (uintptr_t)operation->caller;
    if (FREC_UNLIKELY(!FLIGHTREC_ENABLED_(info)))
        return NOT_RECORDED;
    if (frec_is_outcome(action))
        frec_tracer.outcome = (uint8_t)action;
    if (FREC_LIKELY(site->arg_count == 2))
        return flightrec_record_timed2(info, site, operation->object, caller);
    return flightrec_record_timed3(info, site, operation->object, operation->detail, caller);
}

// ---------------------------------------------------------------- when and where

// From here on the thread has a table, and so an entry.
FREC_INLINE bool is_own_slot(const struct frec_slot *slot, uintptr_t object)
{
    return FREC_LOAD(slot->thread, RELAXED) == frec_listed_thread()->tag &&
           FREC_LOAD(slot->args[0], RELAXED) == object;
}

// The record just taken has the order number and the time, and reading the counter again would cost
// as much as the record did. Null if it was not taken.
FREC_INLINE const struct frec_slot *slot_at(uintptr_t index, const struct frec_operation *operation)
{
    const recorder_info *info = recorder_for(operation->kind);
    const struct frec_lane *lane = frec_listed_thread()->cache[info->flightrec_cache_index].lane;
    if (FREC_LIKELY(lane && (uintptr_t)FREC_LOAD(lane->head, RELAXED) - 1 == index)) {
        const struct frec_slot *next = FREC_LOAD(lane->cursor, RELAXED);
        if (FREC_LIKELY(next != lane->slots && is_own_slot(next - 1, operation->object)))
            return next - 1;
    }
    return frec_search_slot(info, index, operation->object);
}

FREC_INLINE void set_use_time(struct frec_use *use, const struct frec_slot *slot)
{
    uint64_t ticks = FREC_LIKELY(slot) ? slot->ticks : frec_ticks_now();
    const struct frec_clock_level *clock = &frec_listed_thread()->control->store->clock[0];
    // Pairs with the release in append_segment.
    uint64_t count = FREC_LOAD(clock->count, ACQUIRE);
    if (FREC_UNLIKELY(count != frec_tracer.segment_count)) {
        frec_tracer.segment = &clock->segments[(count - 1) % clock->capacity];
        frec_tracer.segment_count = count;
    }
    const struct frec_segment *segment = frec_tracer.segment;
    use->order = FREC_LIKELY(slot) ? slot->order : 0;
    use->wall_ns = frec_wall_at(segment, ticks);
    use->elapsed_ns = use->wall_ns - segment->origin_ns;
}

// Without optimisation the caller is inside std::mutex, and the program's line is some frames up.
// Such code has frame pointers. In other code the chain is rubbish, but within the thread's stack
// it is harmless, and the reader stops at the first function that keeps no frame pointer.
FREC_INLINE void set_use_callers(struct frec_use *use, const struct frec_operation *operation)
{
    uint32_t count = 0;
    use->frames[count++] = (uintptr_t)operation->caller;
#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__)
    void *const *frame = operation->frame;
    uintptr_t highest = frec_tracer.stack_high;
    for (void *const *next = frame[0];
         next > frame && (uintptr_t)next < highest && (uintptr_t)frame >= frec_tracer.stack_low &&
         (uintptr_t)next % sizeof *next == 0 && count < FREC_USE_FRAMES;
         frame = next, next = frame[0])
        use->frames[count++] = (uintptr_t)next[1];
#endif
    use->frame_count = count;
}

// ---------------------------------------------------------------- the table

FREC_INLINE struct frec_use *own_hold(struct frec_lock_table *table, uintptr_t lock)
{
    for (uint32_t rest = table->held; rest; rest &= rest - 1) {
        struct frec_use *hold = &table->holds[__builtin_ctz(rest)];
        if (hold->object == lock && hold->thread == table->thread &&
            FREC_LOAD(hold->voided, RELAXED) != hold->serial)
            return hold;
    }
    return NULL;
}

FREC_INLINE void drop_hold(struct frec_lock_table *table, const struct frec_use *hold)
{
    FREC_STORE(table->held, table->held & ~(1U << (hold - table->holds)), RELAXED);
}

// The table must have room.
FREC_INLINE void add_hold(struct frec_lock_table *table, const struct frec_operation *operation,
                          uintptr_t index)
{
    uint32_t held = table->held;
    struct frec_use *hold = &table->holds[__builtin_ctz(~held)];
    FREC_STORE(hold->object, operation->object, RELAXED);
    FREC_STORE(hold->serial, table->serial += 2, RELAXED);
    hold->thread = table->thread;
    hold->count = 1;
    hold->kind = (uint16_t)operation->kind;
    set_use_callers(hold, operation);
    set_use_time(hold, slot_at(index, operation));
    // Pairs with the acquire in hold_in, and with readers: a hold that is marked is whole.
    FREC_STORE(table->held, held | (held + 1), RELEASE);
}

// ---------------------------------------------------------------- the common case

// Each does nothing, and returns false, if frec_acquired or frec_release is needed instead.

FREC_INLINE bool acquired_plainly(const struct frec_operation *operation)
{
    struct frec_lock_table *table = frec_tracer.table;
    if (FREC_UNLIKELY(frec_tracer.inside || !table || frec_steered))
        return false;
    frec_tracer_enter();
    bool plain = table->held != UINT32_MAX && !own_hold(table, operation->object);
    if (FREC_LIKELY(plain))
        add_hold(table, operation, take_record(operation, FREC_ACQUIRE));
    frec_tracer_leave();
    return plain;
}

FREC_INLINE bool releases_plainly(const struct frec_operation *operation)
{
    struct frec_lock_table *table = frec_tracer.table;
    if (FREC_UNLIKELY(frec_tracer.inside || !table || frec_steered))
        return false;
    frec_tracer_enter();
    const struct frec_use *hold = own_hold(table, operation->object);
    bool plain = hold && hold->count == 1;
    if (FREC_LIKELY(plain)) {
        drop_hold(table, hold);
        take_record(operation, FREC_RELEASE);
    }
    frec_tracer_leave();
    return plain;
}

#endif
