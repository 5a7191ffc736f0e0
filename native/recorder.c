// The fast path: a thread writes to a lane that it owns, and its one atomic operation is the one
// that takes the order number. Whatever is unusual goes to slow_path.c.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "base/atomics.h"
#include "base/compiler.h"
#include "base/manners.h"
#include "base/short_strings.h"
#include "fast_path.h"
#include "include/flightrec.h"
#include "slow_path/argument_copies.h"
#include "slow_path/scheduling.h"
#include "slow_path/slow_path.h"
#include "slow_path/span_times.h"
#include "store/builtins.h"
#include "store/clock.h"
#include "store/clock_window.h"
#include "store/events.h"
#include "store/layout.h"
#include "store/levels.h"
#include "store/open_record.h"
#include "store/shared_slots.h"
#include "store/sites.h"
#include "store/slots.h"
#include "store/thread_place.h"
#include "store/threads.h"

#include <sched.h>
#include <string.h>

// Debuggers find the user's frame above the outermost one in this section.
#define FREC_ENTRY __attribute__((section("flightrec_text"), aligned(64), noinline))
#if __has_attribute(no_reorder)
#define FREC_IN_ORDER __attribute__((no_reorder))
#else // clang keeps the order anyway
#define FREC_IN_ORDER
#endif
#define FREC_CALLER __builtin_return_address(0)

// Readers time a fast record by its neighbours, so these are never far away.
enum { FAST_RECORDS_PER_TICK = 256 };

// What tells the paths apart. It is known when compiling.
enum fast_way {
    WAY_PLAIN,     // exact order
    WAY_BY_CLOCK,  // order from the clock
    WAY_WAKING,    // either, and the clock table may have to be extended first
    WAY_STRING,    // that, and one string is copied
    WAY_PROCESSOR, // that, and the lane must be this processor's
    WAY_LOGGED,    // exact order, which the scheduler is told of
    WAY_LOGGED_STRING,
    WAY_STEERED, // exact order, after the scheduler has had its say
};

// Among the initialised data, so on the page that a statement has just read its recorder from.
static struct {
    _Alignas(32) struct frec_control *control;
    // One of these is frec_thread_distance and the other 0, so that finding the thread also
    // chooses the way. Both are 0 if a scheduler is to hear of each order number.
    ptrdiff_t exact_distance, clock_distance;
    bool logged;
} fast __attribute__((section(".data")));

// This call also links the fast path, and so its section, into every module that has an anchor.
void frec_start_fast_path(struct frec_control *control)
{
    fast.control = control;
    // The scheduler may start after this instance.
    fast.logged = frec_getenv(FREC_SCHEDULE_VARIABLE) != NULL;
    if (fast.logged)
        return;
    // Relaxed: a thread gets a place only after it has seen the start complete.
    if (control->store->flags & FREC_ORDER_FROM_CLOCK)
        FREC_STORE(fast.clock_distance, frec_thread_distance, RELAXED);
    else
        FREC_STORE(fast.exact_distance, frec_thread_distance, RELAXED);
}

FREC_INLINE bool is_usual(const struct frec_thread *thread, intptr_t trace, enum fast_way way)
{
    union frec_attention usual = {.any = 0};
    usual.scheduled = way == WAY_STEERED  ? FREC_ORDERS_STEERED
                      : way >= WAY_LOGGED ? FREC_ORDERS_LOGGED
                                          : FREC_UNSCHEDULED;
    // A record is open when a signal handler has interrupted it, or has left it by a jump.
    return !(thread->open.frame | (uintptr_t)FREC_LOAD(thread->writing, RELAXED) |
             (uintptr_t)trace | (FREC_LOAD(fast.control->attention.any, RELAXED) ^ usual.any));
}

FREC_INLINE void leave_record(struct frec_thread *thread)
{
    frec_leave_lane(thread);
    frec_close_record(&thread->open);
}

// The lane that this thread may write to at once, announced; or null.
FREC_INLINE struct frec_lane *enter_hot_lane(struct frec_thread *thread, const recorder_info *info,
                                             const void *key, intptr_t trace, enum fast_way way)
{
    if (FREC_UNLIKELY(!thread))
        return NULL;
    struct frec_lane *lane = thread->cache[FREC_LOAD(info->flightrec_cache_index, RELAXED)].lane;
    if (FREC_UNLIKELY(!is_usual(thread, trace, way) || !lane))
        return NULL;
    frec_open_record(&thread->open);
    frec_announce(thread, lane);
    if (FREC_LIKELY(FREC_LOAD(lane->owner, RELAXED) == thread &&
                    FREC_LOAD(lane->hot_for, RELAXED) == key))
        return lane;
    leave_record(thread);
    return NULL;
}

// False when the counter is beyond the thread's window. With none, it may be unfit to be read.
FREC_INLINE bool read_in_window(const struct frec_thread *thread, uint64_t *ticks)
{
    uint64_t span = FREC_LOAD(thread->clock_span, RELAXED);
    if (FREC_UNLIKELY(!span))
        return false;
    uint64_t counter = frec_fast_counter();
    *ticks = counter + thread->clock_bias;
    return FREC_LIKELY(counter - thread->clock_base < span);
}

// False when the way cannot move the window, or the slow path has other work to do then.
FREC_INLINE bool read_ticks(struct frec_thread *thread, uint64_t *ticks, enum fast_way way)
{
    if (way == WAY_PLAIN || way == WAY_BY_CLOCK || way == WAY_LOGGED || way == WAY_STEERED)
        return read_in_window(thread, ticks);
    if (way != WAY_WAKING && FREC_LIKELY(read_in_window(thread, ticks)))
        return true;
    if (FREC_UNLIKELY(FREC_LOAD(thread->preparation, RELAXED) == FREC_UNPREPARED))
        return false;
    if (FREC_UNLIKELY(FREC_LOAD(thread->collects, RELAXED)))
        return read_in_window(thread, ticks);
    *ticks = way == WAY_WAKING ? frec_move_window(thread) : frec_thread_ticks(thread);
    return true;
}

FREC_INLINE uint64_t take_order(struct frec_thread *thread, const struct frec_lane *lane,
                                uint64_t ticks, enum fast_way way)
{
    if (way == WAY_PLAIN || way >= WAY_LOGGED ||
        (way != WAY_BY_CLOCK && FREC_LIKELY(!thread->orders_by_clock)))
        return frec_count_order(fast.control);
    if (way != WAY_PROCESSOR && FREC_LIKELY(frec_is_in_burst(fast.control->store, lane, ticks)))
        return frec_order_in_burst(thread, ticks);
    return frec_take_order(thread, ticks);
}

// (C) The owner may have changed since the first look. Pairs with the swap in claim_lane.
FREC_INLINE bool may_write(const struct frec_thread *thread, const struct frec_lane *lane,
                           uint64_t order)
{
    return FREC_LIKELY(FREC_LOAD(lane->owner, RELAXED) == thread) &&
           FREC_LIKELY(order < FREC_LOAD(fast.control->stop.from, RELAXED));
}

// (D) Pairs with a reader's acquire of `head`: slots below it are whole.
FREC_INLINE uintptr_t publish(struct frec_thread *thread, struct frec_lane *lane,
                              struct frec_slot *last, unsigned parts)
{
    uint64_t index = lane->head;
    lane->cursor = frec_slot_after(lane, last);
    FREC_STORE(lane->head, index + parts, RELEASE);
    if (parts > 1)
        FREC_STORE(lane->spent, lane->spent + parts - 1, RELAXED);
    leave_record(thread);
    return (uintptr_t)index;
}

__attribute__((noinline)) static uintptr_t record_slowly(recorder_info *info,
                                                         struct flightrec_site *site,
                                                         const uint64_t *args, const void *caller,
                                                         uint64_t *number)
{
    struct frec_call call = {.info = info, .args = args, .caller = caller};
    uintptr_t index = frec_record_slowly(&call, site);
    if (number)
        *number = call.order;
    return index;
}

// The order number and ticks are in the call; the arguments may be the caller's own array.
__attribute__((noinline)) static uintptr_t record_late(recorder_info *info,
                                                       const struct flightrec_site *site,
                                                       const uint64_t *args, const void *caller,
                                                       uint64_t order, uint64_t ticks)
{
    struct frec_call call = {.info = info,
                             .site = site->entry,
                             .args = args,
                             .caller = caller,
                             .order = order,
                             .ticks = ticks};
    return frec_record_late(&call, frec_listed_thread());
}

// Records with copies, an indentation mark or more than one slot. `number` may be null.
FREC_INLINE uintptr_t record_rich(recorder_info *info, struct flightrec_site *statement,
                                  const uint64_t *args, unsigned count, const void *caller,
                                  uint64_t *number)
{
    // Pairs with the release in frec_register_site.
    const struct frec_site *site = FREC_LOAD(statement->entry, ACQUIRE);
    struct frec_thread *thread = frec_placed_thread();
    struct frec_lane *lane;
    uint64_t ticks;
    intptr_t trace = FREC_LOAD(info->trace, RELAXED);
    bool exported = trace == (intptr_t)RECORDER_CHAN_MAGIC;
    if (FREC_UNLIKELY(!site || (site->flags & (FREC_SITE_ERRNO | FREC_SITE_IS_INCIDENT)) ||
                      (statement->flags & FLIGHTREC_SITE_NOTE) ||
                      !(lane = enter_hot_lane(
                            thread, info, info,
                            exported || frec_is_below_trace(site, trace) ? 0 : trace, WAY_STRING))))
        return record_slowly(info, statement, args, caller, number);
    if (FREC_UNLIKELY(!read_ticks(thread, &ticks, WAY_STRING))) {
        leave_record(thread);
        return record_slowly(info, statement, args, caller, number);
    }
    uint64_t order = take_order(thread, lane, ticks, WAY_STRING);
    if (number)
        *number = order;
    if (FREC_UNLIKELY(!may_write(thread, lane, order) ||
                      (site->mark && !frec_time_span_quickly(thread, lane->recorder, site, args,
                                                             count, order, ticks))))
        return record_late(info, statement, args, caller, order, ticks);

    const uint64_t *given = args;
    uint64_t copied[FREC_MAX_ARGS];
    if (count && site->copied) {
        memcpy(copied, args, count * sizeof *args);
        frec_copy_arguments(lane, site, args, copied);
        args = copied;
    }
    uint32_t tag = frec_follow_mark(thread, site->mark);
    struct frec_slot *slot = lane->cursor;
    FREC_STORE(lane->last_ticks, ticks, RELAXED);
    for (unsigned part = 0, next = 0;; slot = frec_slot_after(lane, slot)) {
        slot->order = order;
        slot->ticks = ticks;
        slot->site = site->number | part << FREC_SLOT_PART_SHIFT;
        slot->thread = tag;
#pragma GCC unroll 4
        for (unsigned i = 0; i < FREC_SLOT_ARGS; i++)
            if (next < count)
                slot->args[i] = args[next++];
        if (++part == frec_parts(count))
            break;
    }
    uintptr_t index = publish(thread, lane, slot, frec_parts(count));
    if (FREC_UNLIKELY(exported))
        frec_events.export_values(info, site, given, ticks);
    return index;
}

typedef uintptr_t detour_fn(recorder_info *, struct flightrec_site *, uint64_t, uint64_t, uint64_t,
                            uint64_t);

#define FREC_DETOUR(name)                                                                          \
    __attribute__((noinline, section("flightrec_text"))) static uintptr_t name(                    \
        recorder_info *info, struct flightrec_site *site, uint64_t a, uint64_t b, uint64_t c,      \
        uint64_t d)

// Detours keep arrays, and so a stack frame, out of the fastest path. These serve any count.
FREC_DETOUR(record_late_in_registers)
{
    const struct frec_thread *thread = frec_listed_thread();
    return record_late(info, site, (const uint64_t[]){a, b, c, d}, FREC_CALLER, thread->late_order,
                       thread->late_ticks);
}

FREC_DETOUR(record_slowly_in_registers)
{
    return record_slowly(info, site, (const uint64_t[]){a, b, c, d}, FREC_CALLER, NULL);
}

FREC_DETOUR(record_waking);

FREC_INLINE struct frec_slot *fill_plain(struct frec_slot *slot, const struct frec_thread *thread,
                                         uint64_t order, uint64_t ticks, uint32_t site,
                                         const uint64_t *args, unsigned count)
{
    slot->order = order;
    slot->ticks = ticks;
    slot->site = site;
    slot->thread = thread->tag;
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++)
        slot->args[i] = args[i];
    return slot;
}

// Ends a record whose one string is longer than `recorder_string_size`, which its site may allow.
__attribute__((noinline)) static uintptr_t publish_long_string(struct frec_thread *thread,
                                                               struct frec_lane *lane,
                                                               const struct flightrec_site *site)
{
    // Relaxed: the shortcut, which is stored after it, has been acquired.
    frec_copy_arguments(lane, FREC_LOAD(site->entry, RELAXED), lane->cursor->args,
                        lane->cursor->args);
    return publish(thread, lane, lane->cursor, 1);
}

// Pairs with the release in frec_register_site: a reader that meets the number finds its site.
FREC_INLINE int32_t shortcut_of(const struct flightrec_site *site)
{
    return FREC_LOAD(site->shortcut, ACQUIRE);
}

FREC_INLINE uintptr_t tell_scheduler(uint64_t order, const struct flightrec_site *site,
                                     uintptr_t index, enum fast_way way)
{
    if (way == WAY_STEERED) {
        fast.control->scheduler->after(order, site->entry);
        return index;
    }
    return way >= WAY_LOGGED ? fast.control->scheduler->log(order, index) : index;
}

// Up to four arguments, which need nothing but a slot and perhaps one plain copy.
FREC_INLINE uintptr_t record_timed(recorder_info *info, struct flightrec_site *site, uint64_t a,
                                   uint64_t b, uint64_t c, uint64_t d, unsigned count,
                                   enum fast_way way, struct frec_thread *thread,
                                   detour_fn *otherwise)
{
    enum { SURELY_FITS = 2048 };
    struct frec_lane *lane;
    uint64_t ticks;
    bool with_string = way == WAY_STRING || way == WAY_LOGGED_STRING;
    size_t limit = with_string ? (size_t)FREC_TWEAK(recorder_string_size) : 0;
    bool suits =
        with_string ? shortcut_of(site) < 0 && limit - 1 < SURELY_FITS : shortcut_of(site) > 0;
    const void *key = way == WAY_PROCESSOR ? frec_processor_key(info) : info;
    if (FREC_UNLIKELY(!suits || !(lane = enter_hot_lane(thread, info, key,
                                                        FREC_LOAD(info->trace, RELAXED), way))))
        return otherwise(info, site, a, b, c, d);
    if (FREC_UNLIKELY((way == WAY_PROCESSOR && lane->home != (uint32_t)sched_getcpu()) ||
                      !read_ticks(thread, &ticks, way))) {
        leave_record(thread);
        return (way <= WAY_BY_CLOCK ? record_waking : otherwise)(info, site, a, b, c, d);
    }
    uint64_t order = take_order(thread, lane, ticks, way);
    if (FREC_UNLIKELY(!may_write(thread, lane, order))) {
        thread->late_order = order;
        thread->late_ticks = ticks;
        return record_late_in_registers(info, site, a, b, c, d);
    }
    FREC_STORE(lane->last_ticks, ticks, RELAXED);
    uint32_t shortcut = (uint32_t)FREC_LOAD(site->shortcut, RELAXED);
    struct frec_slot *slot = fill_plain(lane->cursor, thread, order, ticks,
                                        with_string ? shortcut & FREC_SITE_NUMBER : shortcut,
                                        (const uint64_t[]){a, b, c, d}, count);
    if (with_string) {
        uint64_t *word = &slot->args[shortcut >> FREC_SHORTCUT_STRING_SHIFT & (FREC_SLOT_ARGS - 1)];
        const char *text = (const char *)(uintptr_t)*word;
        if (FREC_LIKELY(text)) {
            size_t length = frec_bounded_length(text, limit + 1);
            if (FREC_UNLIKELY(length > limit))
                return tell_scheduler(order, site, publish_long_string(thread, lane, site), way);
            *word = frec_copy_word(frec_put_bytes(lane, text, length), length, false);
        }
    }
    return tell_scheduler(order, site, publish(thread, lane, slot, 1), way);
}

// The same without the clock.
FREC_INLINE uintptr_t record_untimed(recorder_info *info, struct flightrec_site *site, uint64_t a,
                                     uint64_t b, uint64_t c, uint64_t d, unsigned count,
                                     detour_fn *otherwise)
{
    struct frec_thread *thread = frec_placed_thread();
    struct frec_lane *lane;
    if (FREC_UNLIKELY(shortcut_of(site) <= 0 ||
                      !(lane = enter_hot_lane(thread, info, info, FREC_LOAD(info->trace, RELAXED),
                                              WAY_PLAIN))))
        return otherwise(info, site, a, b, c, d);
    // The kernel's events find their places among the records by the clock.
    if (FREC_UNLIKELY((thread->orders_by_clock | FREC_LOAD(thread->collects, RELAXED)) ||
                      FREC_LOAD(lane->head, RELAXED) % FAST_RECORDS_PER_TICK == 0)) {
        leave_record(thread);
        return record_waking(info, site, a, b, c, d);
    }
    uint64_t order = frec_count_order(fast.control);
    if (FREC_UNLIKELY(!may_write(thread, lane, order))) {
        thread->late_order = order;
        thread->late_ticks = 0;
        return record_late_in_registers(info, site, a, b, c, d);
    }
    uint32_t number = (uint32_t)FREC_LOAD(site->shortcut, RELAXED);
    struct frec_slot *slot =
        fill_plain(lane->cursor, thread, order, FREC_LOAD(lane->last_ticks, RELAXED),
                   number | FREC_SLOT_UNTIMED, (const uint64_t[]){a, b, c, d}, count);
    return publish(thread, lane, slot, 1);
}

FREC_DETOUR(record_on_processor)
{
    return record_timed(info, site, a, b, c, d, FREC_SLOT_ARGS, WAY_PROCESSOR, frec_placed_thread(),
                        record_slowly_in_registers);
}

// The shared lane has no owner to announce, so this counts as the slow path for hold_writers in
// ring_file.c, which supplies the fence for both sides.
FREC_DETOUR(record_shared)
{
    struct frec_thread *thread = frec_placed_thread();
    struct frec_recorder *recorder = info->flightrec_entry;
    // Pairs with the swap in frec_shared_lane.
    struct frec_lane *lane = FREC_LOAD(recorder->shared_lane, ACQUIRE);
    if (FREC_UNLIKELY(!thread || !lane || thread->on_slow_path ||
                      !is_usual(thread, FREC_LOAD(info->trace, RELAXED), WAY_PLAIN) ||
                      frec_needs_slow_path(recorder)))
        return record_slowly_in_registers(info, site, a, b, c, d);
    frec_open_record(&thread->open);
    FREC_STORE(thread->on_slow_path, 1, RELAXED);
    FREC_COMPILER_FENCE();
    uint64_t ticks;
    bool goes_on = !FREC_LOAD(fast.control->attention.paused, ACQUIRE) &&
                   read_ticks(thread, &ticks, WAY_STRING);
    uintptr_t index = FREC_NOT_RECORDED;
    if (FREC_LIKELY(goes_on)) {
        uint64_t order = frec_take_order(thread, ticks);
        if (FREC_UNLIKELY(order >= FREC_LOAD(fast.control->stop.from, RELAXED))) {
            thread->late_order = order;
            thread->late_ticks = ticks;
            return record_late_in_registers(info, site, a, b, c, d);
        }
        index = frec_claim_slots(lane, &thread->open, frec_claimant(thread, 0), 1, false);
        if (FREC_LIKELY(index != FREC_NOT_RECORDED)) {
            fill_plain(thread->open.slot, thread, order, ticks, (uint32_t)shortcut_of(site),
                       (const uint64_t[]){a, b, c, d}, FREC_SLOT_ARGS);
            frec_finish_record(&thread->open, 0);
        } else {
            FREC_ADD(recorder->dropped, 1, RELAXED);
        }
    }
    FREC_STORE(thread->on_slow_path, 0, RELEASE);
    frec_close_record(&thread->open);
    return FREC_LIKELY(goes_on) ? index : record_slowly_in_registers(info, site, a, b, c, d);
}

FREC_DETOUR(record_steered)
{
    fast.control->scheduler->before(FREC_CALLER);
    return record_timed(info, site, a, b, c, d, FREC_SLOT_ARGS, WAY_STEERED, frec_placed_thread(),
                        record_slowly_in_registers);
}

FREC_DETOUR(record_logged_string)
{
    // Pairs with the release with which the scheduler sets it.
    if (shortcut_of(site) > 0 &&
        FREC_LOAD(fast.control->attention.scheduled, ACQUIRE) == FREC_ORDERS_STEERED)
        return record_steered(info, site, a, b, c, d);
    return record_timed(info, site, a, b, c, d, FREC_SLOT_ARGS, WAY_LOGGED_STRING,
                        frec_placed_thread(), record_slowly_in_registers);
}

FREC_DETOUR(record_logged)
{
    return record_timed(info, site, a, b, c, d, FREC_SLOT_ARGS, WAY_LOGGED, frec_placed_thread(),
                        record_logged_string);
}

// A plain record that has found no hot lane.
FREC_INLINE uintptr_t record_by_scheme(recorder_info *info, struct flightrec_site *site, uint64_t a,
                                       uint64_t b, uint64_t c, uint64_t d)
{
    // Pairs with the swap in frec_entry_of.
    const struct frec_recorder *recorder = FREC_LOAD(info->flightrec_entry, ACQUIRE);
    if (recorder && recorder->scheme == FLIGHTREC_SHARED)
        return record_shared(info, site, a, b, c, d);
    if (recorder && recorder->scheme == FLIGHTREC_PER_CPU)
        return record_on_processor(info, site, a, b, c, d);
    return (fast.logged ? record_logged : record_slowly_in_registers)(info, site, a, b, c, d);
}

#define FREC_DEFINE_DETOURS(count, ...)                                                            \
    FREC_DETOUR(record_rich##count)                                                                \
    {                                                                                              \
        return record_rich(info, site, (const uint64_t[]){a, b, c, d}, count, FREC_CALLER, NULL);  \
    }                                                                                              \
    FREC_DETOUR(record_string##count)                                                              \
    {                                                                                              \
        return record_timed(info, site, a, b, c, d, count, WAY_STRING, frec_placed_thread(),       \
                            record_rich##count);                                                   \
    }                                                                                              \
    FREC_DETOUR(record_otherwise##count)                                                           \
    {                                                                                              \
        int32_t shortcut = shortcut_of(site);                                                      \
        if (count && shortcut < 0)                                                                 \
            return record_string##count(info, site, a, b, c, d);                                   \
        if (shortcut > 0 && !FREC_LOAD(info->trace, RELAXED))                                      \
            return record_by_scheme(info, site, a, b, c, d);                                       \
        return record_rich##count(info, site, a, b, c, d);                                         \
    }                                                                                              \
    FREC_DETOUR(record_by_clock##count)                                                            \
    {                                                                                              \
        ptrdiff_t distance = FREC_LOAD(fast.clock_distance, RELAXED);                              \
        if (FREC_UNLIKELY(!distance) && fast.logged)                                               \
            return record_logged(info, site, a, b, c, d);                                          \
        return record_timed(info, site, a, b, c, d, count, WAY_BY_CLOCK, frec_thread_at(distance), \
                            record_otherwise##count);                                              \
    }

#define FREC_DEFINE_ENTRIES(count, a, b, c, d, ...)                                                \
    FREC_IN_ORDER FREC_ENTRY uintptr_t flightrec_record_timed##count(recorder_info *info,          \
                                                                     __VA_ARGS__)                  \
    {                                                                                              \
        ptrdiff_t distance = FREC_LOAD(fast.exact_distance, RELAXED);                              \
        if (FREC_UNLIKELY(!distance))                                                              \
            return record_by_clock##count(info, site, a, b, c, d);                                 \
        return record_timed(info, site, a, b, c, d, count, WAY_PLAIN, frec_thread_at(distance),    \
                            record_otherwise##count);                                              \
    }

#define FREC_DEFINE_OTHER_ENTRIES(count, a, b, c, d, ...)                                          \
    FREC_ENTRY uintptr_t flightrec_record_fast##count(recorder_info *info, __VA_ARGS__)            \
    {                                                                                              \
        return record_untimed(info, site, a, b, c, d, count, record_otherwise##count);             \
    }

#define FREC_FOR_EACH_COUNT(define)                                                                \
    define(0, 0, 0, 0, 0, struct flightrec_site *site)                                             \
        define(1, a, 0, 0, 0, struct flightrec_site *site, uint64_t a)                             \
            define(2, a, b, 0, 0, struct flightrec_site *site, uint64_t a, uint64_t b)             \
                define(3, a, b, c, 0, struct flightrec_site *site, uint64_t a, uint64_t b,         \
                       uint64_t c) define(4, a, b, c, d, struct flightrec_site *site, uint64_t a,  \
                                          uint64_t b, uint64_t c, uint64_t d)

FREC_FOR_EACH_COUNT(FREC_DEFINE_DETOURS)
FREC_FOR_EACH_COUNT(FREC_DEFINE_OTHER_ENTRIES)

// A record after a silence runs only this and its entry. They start a page, so that gcc's entries
// for up to three arguments share it.
FREC_IN_ORDER __attribute__((aligned(4096))) FREC_DETOUR(record_waking)
{
    frec_prefetch_clock();
    return record_timed(info, site, a, b, c, d, FREC_SLOT_ARGS, WAY_WAKING, frec_placed_thread(),
                        record_slowly_in_registers);
}

FREC_FOR_EACH_COUNT(FREC_DEFINE_ENTRIES)

FREC_ENTRY uintptr_t flightrec_record_words(recorder_info *info, struct flightrec_site *site,
                                            const uint64_t *words)
{
    return record_rich(info, site, words, site->arg_count, FREC_CALLER, NULL);
}

FREC_ENTRY uint64_t flightrec_record_numbered(recorder_info *info, struct flightrec_site *site,
                                              const uint64_t *words)
{
    uint64_t order;
    uintptr_t index = record_rich(info, site, words, site->arg_count, FREC_CALLER, &order);
    return index == UINTPTR_MAX ? 0 : order;
}

FREC_ENTRY uint64_t(flightrec_order)(void)
{
    return flightrec_order();
}
