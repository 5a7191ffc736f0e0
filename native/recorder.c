// The fast path: a thread writes to a lane that it owns, and its one atomic operation is the one
// that takes the order number. Whatever is unusual goes to slow_path.c.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "channel_export.h"
#include "slots.h"

// Debuggers find the user's frame above the outermost one in this section.
#define FREC_ENTRY __attribute__((section("flightrec_text"), aligned(64), noinline))
#define FREC_CALLER __builtin_return_address(0)

// Readers time a fast record by its neighbours, so these are never far away.
enum { FAST_RECORDS_PER_TICK = 256 };

// The lane that this thread may write to at once, announced; or null.
FREC_INLINE struct frec_lane *enter_hot_lane(struct frec_thread *thread, const recorder_info *info,
                                             intptr_t trace)
{
    if (FREC_UNLIKELY(!thread))
        return NULL;
    struct frec_lane *lane = thread->cache[FREC_LOAD(info->flightrec_cache_index, RELAXED)].lane;
    // `writing` is set when a signal handler has interrupted this thread's own record.
    uint64_t unusual = (uintptr_t)FREC_LOAD(thread->writing, RELAXED) | (uintptr_t)trace |
                       FREC_LOAD(thread->control->attention.any, RELAXED);
    if (FREC_UNLIKELY(unusual || !lane))
        return NULL;
    frec_announce(thread, lane);
    if (FREC_LIKELY(FREC_LOAD(lane->owner, RELAXED) == thread &&
                    FREC_LOAD(lane->hot_for, RELAXED) == info))
        return lane;
    frec_leave_lane(thread);
    return NULL;
}

// False, with the lane left, when the clock table has to be extended first.
FREC_INLINE bool read_ticks(struct frec_thread *thread, uint64_t *ticks)
{
    uint64_t counter = frec_fast_counter();
    *ticks = counter + thread->clock_bias;
    if (FREC_LIKELY(counter - thread->clock_base < thread->clock_span))
        return true;
    frec_leave_lane(thread);
    return false;
}

// (C) The owner may have changed since the first look. Pairs with the swap in claim_lane.
FREC_INLINE bool may_write(const struct frec_thread *thread, const struct frec_lane *lane,
                           uint64_t order)
{
    return FREC_LOAD(lane->owner, RELAXED) == thread &&
           order < FREC_LOAD(thread->control->stop.from, RELAXED);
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
    frec_leave_lane(thread);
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
    if (FREC_UNLIKELY(!site || site->flags || (statement->flags & FLIGHTREC_SITE_NOTE) ||
                      !(lane = enter_hot_lane(thread, info, exported ? 0 : trace)) ||
                      !read_ticks(thread, &ticks)))
        return record_slowly(info, statement, args, caller, number);
    uint64_t order = frec_take_order(thread, ticks, thread->orders_by_clock);
    if (number)
        *number = order;
    if (FREC_UNLIKELY(!may_write(thread, lane, order)))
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
        frec_export_values(info, site, given, ticks);
    return index;
}

typedef uintptr_t detour_fn(recorder_info *, struct flightrec_site *, uint64_t, uint64_t, uint64_t,
                            uint64_t);

FREC_INLINE struct frec_slot *fill_plain(const struct frec_thread *thread,
                                         const struct frec_lane *lane, uint64_t order,
                                         uint64_t ticks, uint32_t site, const uint64_t *args,
                                         unsigned count)
{
    struct frec_slot *slot = lane->cursor;
    slot->order = order;
    slot->ticks = ticks;
    slot->site = site;
    slot->thread = thread->tag;
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++)
        slot->args[i] = args[i];
    return slot;
}

FREC_INLINE uint64_t copy_plain_string(struct frec_lane *lane, const char *text, size_t limit)
{
    size_t length = frec_bounded_length(text, limit + 1), size = length < limit ? length : limit;
    return frec_copy_word(frec_put_bytes(lane, text, size), size, length > limit);
}

// Pairs with the release in frec_register_site: a reader that meets the number finds its site.
FREC_INLINE int32_t shortcut_of(const struct flightrec_site *site)
{
    return FREC_LOAD(site->shortcut, ACQUIRE);
}

// Up to four arguments, which need nothing but a slot and, `with_string`, one plain copy. `count`
// and `with_string` are known when compiling.
FREC_INLINE uintptr_t record_timed(recorder_info *info, struct flightrec_site *site, uint64_t a,
                                   uint64_t b, uint64_t c, uint64_t d, unsigned count,
                                   bool with_string, detour_fn *otherwise, detour_fn *late)
{
    enum { SURELY_FITS = 2048 };
    struct frec_thread *thread = frec_placed_thread();
    struct frec_lane *lane;
    uint64_t ticks;
    size_t limit = with_string ? (size_t)FREC_TWEAK(recorder_string_size) : 0;
    bool suits =
        with_string ? shortcut_of(site) < 0 && limit - 1 < SURELY_FITS : shortcut_of(site) > 0;
    if (FREC_UNLIKELY(!suits ||
                      !(lane = enter_hot_lane(thread, info, FREC_LOAD(info->trace, RELAXED))) ||
                      !read_ticks(thread, &ticks)))
        return otherwise(info, site, a, b, c, d);
    uint64_t order = frec_take_order(thread, ticks, FREC_UNLIKELY(thread->orders_by_clock));
    if (FREC_UNLIKELY(!may_write(thread, lane, order))) {
        thread->late_order = order;
        thread->late_ticks = ticks;
        return late(info, site, a, b, c, d);
    }
    FREC_STORE(lane->last_ticks, ticks, RELAXED);
    uint32_t shortcut = (uint32_t)FREC_LOAD(site->shortcut, RELAXED);
    struct frec_slot *slot =
        fill_plain(thread, lane, order, ticks, with_string ? shortcut & FREC_SITE_NUMBER : shortcut,
                   (const uint64_t[]){a, b, c, d}, count);
    if (with_string) {
        uint64_t *word = &slot->args[shortcut >> FREC_SHORTCUT_STRING_SHIFT & (FREC_SLOT_ARGS - 1)];
        if (FREC_LIKELY(*word))
            *word = copy_plain_string(lane, (const char *)(uintptr_t)*word, limit);
    }
    return publish(thread, lane, slot, 1);
}

// The same without the clock.
FREC_INLINE uintptr_t record_untimed(recorder_info *info, struct flightrec_site *site, uint64_t a,
                                     uint64_t b, uint64_t c, uint64_t d, unsigned count,
                                     detour_fn *rich, detour_fn *late)
{
    struct frec_thread *thread = frec_placed_thread();
    struct frec_lane *lane;
    if (FREC_UNLIKELY(shortcut_of(site) <= 0 ||
                      !(lane = enter_hot_lane(thread, info, FREC_LOAD(info->trace, RELAXED)))))
        return rich(info, site, a, b, c, d);
    if (FREC_UNLIKELY(thread->orders_by_clock ||
                      FREC_LOAD(lane->head, RELAXED) % FAST_RECORDS_PER_TICK == 0)) {
        frec_leave_lane(thread);
        return rich(info, site, a, b, c, d);
    }
    uint64_t order = frec_take_order(thread, 0, false);
    if (FREC_UNLIKELY(!may_write(thread, lane, order))) {
        thread->late_order = order;
        thread->late_ticks = 0;
        return late(info, site, a, b, c, d);
    }
    uint32_t number = (uint32_t)FREC_LOAD(site->shortcut, RELAXED);
    struct frec_slot *slot =
        fill_plain(thread, lane, order, FREC_LOAD(lane->last_ticks, RELAXED),
                   number | FREC_SLOT_UNTIMED, (const uint64_t[]){a, b, c, d}, count);
    return publish(thread, lane, slot, 1);
}

#define FREC_DETOUR(name)                                                                          \
    __attribute__((noinline, section("flightrec_text"))) static uintptr_t name(                    \
        recorder_info *info, struct flightrec_site *site, uint64_t a, uint64_t b, uint64_t c,      \
        uint64_t d)

// These keep arrays, and so a stack frame, out of the fastest path.
#define FREC_DEFINE_DETOURS(count)                                                                 \
    FREC_DETOUR(record_rich##count)                                                                \
    {                                                                                              \
        return record_rich(info, site, (const uint64_t[]){a, b, c, d}, count, FREC_CALLER, NULL);  \
    }                                                                                              \
    FREC_DETOUR(record_late##count)                                                                \
    {                                                                                              \
        const struct frec_thread *thread = frec_listed_thread();                                   \
        return record_late(info, site, (const uint64_t[]){a, b, c, d}, FREC_CALLER,                \
                           thread->late_order, thread->late_ticks);                                \
    }                                                                                              \
    FREC_DETOUR(record_string##count)                                                              \
    {                                                                                              \
        if (!count)                                                                                \
            return record_rich##count(info, site, a, b, c, d);                                     \
        return record_timed(info, site, a, b, c, d, count, true, record_rich##count,               \
                            record_late##count);                                                   \
    }

#define FREC_DEFINE_ENTRIES(count, a, b, c, d, ...)                                                \
    FREC_DEFINE_DETOURS(count)                                                                     \
    FREC_ENTRY uintptr_t flightrec_record_timed##count(recorder_info *info, __VA_ARGS__)           \
    {                                                                                              \
        return record_timed(info, site, a, b, c, d, count, false, record_string##count,            \
                            record_late##count);                                                   \
    }                                                                                              \
    FREC_ENTRY uintptr_t flightrec_record_fast##count(recorder_info *info, __VA_ARGS__)            \
    {                                                                                              \
        return record_untimed(info, site, a, b, c, d, count, record_string##count,                 \
                              record_late##count);                                                 \
    }

FREC_DEFINE_ENTRIES(0, 0, 0, 0, 0, struct flightrec_site *site)
FREC_DEFINE_ENTRIES(1, a, 0, 0, 0, struct flightrec_site *site, uint64_t a)
FREC_DEFINE_ENTRIES(2, a, b, 0, 0, struct flightrec_site *site, uint64_t a, uint64_t b)
FREC_DEFINE_ENTRIES(3, a, b, c, 0, struct flightrec_site *site, uint64_t a, uint64_t b, uint64_t c)
FREC_DEFINE_ENTRIES(4, a, b, c, d, struct flightrec_site *site, uint64_t a, uint64_t b, uint64_t c,
                    uint64_t d)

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
