// The steps of writing a record that the fast and the slow path have in common.
#ifndef FLIGHTREC_SLOTS_H
#define FLIGHTREC_SLOTS_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../base/short_strings.h"
#include "../include/flightrec.h"
#include "clock.h"
#include "instances.h"
#include "layout.h"

#include <string.h>

#pragma GCC visibility push(hidden)

enum { FREC_ORDER_THREAD_BITS = 12, FREC_CHECK_SIZE = 4 };

// An order number from the clock: ticks since the start, then the thread's place in the table.
FREC_INLINE uint64_t frec_order_at(uint64_t ticks, uint32_t thread_index)
{
    return (ticks >> FREC_ORDER_SHIFT) << FREC_ORDER_THREAD_BITS | thread_index;
}

// The swap keeps a thread's numbers rising under its own signal handlers.
FREC_INLINE uint64_t frec_clock_order(uint64_t *last, uint64_t ticks, uint32_t thread_index)
{
    uint64_t by_clock = frec_order_at(ticks, thread_index);
    uint64_t previous = FREC_LOAD(*last, RELAXED), order;
    do
        order = by_clock > previous ? by_clock : previous + (1 << FREC_ORDER_THREAD_BITS);
    while (!FREC_SWAP_IF(*last, previous, order));
    return order;
}

FREC_INLINE uint64_t frec_fence_after(uint64_t order)
{
#if !defined(__x86_64__) && !defined(__i386__)
    __atomic_thread_fence(__ATOMIC_SEQ_CST); // a locked instruction is one already
#endif
    return order;
}

// (B) Takes an order number. It is also the full fence between announcing a lane (A) and checking
// its owner again (C), and pairs with the swap in claim_lane: one of the two sees the other.
FREC_INLINE uint64_t frec_count_order(struct frec_control *control)
{
    return frec_fence_after(FREC_ADD(control->next_order, 1, SEQ_CST));
}

// The same, by the clock if that was asked for.
FREC_INLINE uint64_t frec_take_order(struct frec_thread *thread, uint64_t ticks)
{
    if (FREC_LIKELY(!thread->orders_by_clock))
        return frec_count_order(thread->control);
    return frec_fence_after(
        frec_clock_order(&thread->last_order, ticks - thread->order_origin, thread->index));
}

// With order from the clock, a record that follows its lane's last one this closely needs no fence
// at (B): nobody takes a lane over until it has been idle for much longer.
enum { FREC_BURST_GAP_TICKS = 1 << 14, FREC_BURST_OVER_TICKS = 1 << 18 };

#if defined(__x86_64__) && !defined(FREC_CLIENT_CLOCK)
#define FREC_HAS_BURSTS 1

FREC_INLINE bool frec_is_in_burst(const struct frec_store *store, const struct frec_lane *lane,
                                  uint64_t ticks)
{
    return ticks - FREC_LOAD(lane->last_ticks, RELAXED) < FREC_BURST_GAP_TICKS &&
           frec_has_no_old_instance(store);
}

// One instruction without a lock: only this thread's own signal handlers change `last_order` too.
FREC_INLINE uint64_t frec_order_in_burst(struct frec_thread *thread, uint64_t ticks)
{
    uint64_t by_clock = frec_order_at(ticks - thread->order_origin, thread->index);
    uint64_t previous = FREC_LOAD(thread->last_order, RELAXED), order;
    bool swapped;
    do {
        order = by_clock > previous ? by_clock : previous + (1 << FREC_ORDER_THREAD_BITS);
        __asm__ volatile("cmpxchgq %3, %1"
                         : "=@ccz"(swapped), "+m"(thread->last_order), "+a"(previous)
                         : "r"(order)
                         : "memory");
    } while (FREC_UNLIKELY(!swapped));
    return order;
}
#else
#define FREC_HAS_BURSTS 0
#define frec_is_in_burst(store, lane, ticks) ((void)(lane), false)
#define frec_order_in_burst(thread, ticks) 0
#endif

FREC_INLINE bool frec_needs_slow_path(const struct frec_recorder *recorder)
{
    return FREC_LOAD(recorder->extras, RELAXED) |
           (FREC_LOAD(recorder->flags, RELAXED) & FREC_RECORDER_IS_INCIDENT);
}

// What a processor's lane is hot for: only the path that checks the processor may take it.
FREC_INLINE const void *frec_processor_key(const recorder_info *info)
{
    return (const char *)info + 1;
}

// (A) Tells those who would take the lane over that this thread may be writing to it.
FREC_INLINE void frec_announce(struct frec_thread *thread, struct frec_lane *lane)
{
    FREC_STORE(thread->writing, lane, RELAXED);
    FREC_COMPILER_FENCE();
}

// (E) Pairs with the acquire in claim_lane: the next owner sees the lane as this one left it.
FREC_INLINE void frec_leave_lane(struct frec_thread *thread)
{
    FREC_STORE(thread->writing, NULL, RELEASE);
}

FREC_INLINE struct frec_slot *frec_slot_after(const struct frec_lane *lane, struct frec_slot *slot)
{
    return FREC_UNLIKELY(slot + 1 == lane->end) ? lane->slots : slot + 1;
}

FREC_INLINE unsigned frec_parts(unsigned arg_count)
{
    return arg_count > FREC_SLOT_ARGS ? (arg_count + FREC_SLOT_ARGS - 1) / FREC_SLOT_ARGS : 1;
}

FREC_INLINE void frec_set_depth(struct frec_thread *thread, uint32_t depth)
{
    thread->depth = depth;
    thread->tag = thread->id | (depth < FREC_MAX_DEPTH ? depth : FREC_MAX_DEPTH)
                                   << FREC_THREAD_BITS;
}

// Follows an indentation mark, and returns the `thread` word of the record that bears it.
FREC_INLINE uint32_t frec_follow_mark(struct frec_thread *thread, uint8_t mark)
{
    uint32_t before = thread->tag;
    if (!mark)
        return before;
    uint32_t depth = thread->depth;
    frec_set_depth(thread, mark == '>' ? depth + 1 : mark == '<' && depth ? depth - 1 : 0);
    return mark == '>' ? before : thread->tag;
}

// Where `size` bytes go when `head` are taken: a copy never straddles the end of the ring.
FREC_INLINE uint64_t frec_place_bytes(const struct frec_lane *lane, uint64_t head, size_t size)
{
    uint64_t room = lane->byte_capacity - (head & (lane->byte_capacity - 1));
    return FREC_UNLIKELY(size > room) ? head + room : head;
}

FREC_INLINE uint64_t frec_copy_word(uint64_t position, size_t size, bool cut)
{
    return FREC_COPY_PRESENT | (cut ? FREC_COPY_CUT : 0) |
           (uint64_t)size << FREC_COPY_LENGTH_SHIFT | (position & FREC_COPY_POSITION);
}

// Copies bytes into an owned lane, and returns their position.
FREC_INLINE uint64_t frec_put_bytes(struct frec_lane *lane, const void *data, size_t size)
{
    uint64_t position = frec_place_bytes(lane, lane->bytes_head, size);
    // (F) Pairs with a reader's second look at bytes_head: it comes before the bytes change.
    FREC_STORE(lane->bytes_head, position + size, RELAXED);
#if defined(__x86_64__) || defined(__i386__)
    FREC_COMPILER_FENCE();
#else
    __atomic_thread_fence(__ATOMIC_RELEASE);
#endif
    frec_copy_bytes(lane->bytes + (position & (lane->byte_capacity - 1)), data, size);
    return position;
}

#pragma GCC visibility pop

#endif
