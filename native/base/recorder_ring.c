// Generic rings for any number of readers and writers.
//
// A writer moves `writer`, copies, then moves `commit` (release); a reader loads `commit`
// (acquire), copies, then moves its cursor (release), which a writer that waits for room acquires.
// Indices wrap, so they are only ever compared by their difference.
#include "../include/recorder_ring.h"

#include <string.h>

#ifndef RECORDER_STANDALONE
#include <stdlib.h>
#endif

// Fences order a copy against `writer`. ThreadSanitizer does not model them, and GCC warns of that.
#if defined(RECORDER_NO_ATOMICS) || defined(__SANITIZE_THREAD__)
#define RING_FENCE(order) __asm__ volatile("" ::: "memory")
#else
#define RING_FENCE(order) __atomic_thread_fence(__ATOMIC_##order)
#endif

static size_t ring_distance(ringidx_t from, ringidx_t to)
{
    return (intptr_t)(to - from) > 0 ? to - from : 0;
}

static size_t ring_least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static char *ring_item(recorder_ring_p ring, ringidx_t index)
{
    return (char *)(ring + 1) + index % ring->size * ring->item_size;
}

// How many of `count` items from `index` lie before the end of the storage.
static size_t ring_run(recorder_ring_p ring, ringidx_t index, size_t count)
{
    return ring_least(count, ring->size - index % ring->size);
}

recorder_ring_p recorder_ring_init(recorder_ring_p ring, size_t size, size_t item_size)
{
    *ring = (recorder_ring_t){size, item_size, 0, 0, 0, 0};
    return ring;
}

#ifndef RECORDER_STANDALONE
recorder_ring_p recorder_ring_new(size_t size, size_t item_size)
{
    if (item_size && size > (SIZE_MAX - sizeof(recorder_ring_t)) / item_size)
        return NULL;
    recorder_ring_p ring = (recorder_ring_p)calloc(1, sizeof *ring + size * item_size);
    return ring ? recorder_ring_init(ring, size, item_size) : NULL;
}

void recorder_ring_delete(recorder_ring_p ring)
{
    free(ring);
}
#endif

// NOLINTNEXTLINE(readability-non-const-parameter): the original's signature
size_t recorder_ring_readable(recorder_ring_p ring, ringidx_t *cursor)
{
    ringidx_t from = recorder_ring_load(*(cursor ? cursor : &ring->reader));
    return ring_least(ring_distance(from, recorder_ring_load(ring->commit)), ring->size);
}

size_t recorder_ring_writable(recorder_ring_p ring)
{
    ringidx_t reader = recorder_ring_load(ring->reader);
    size_t taken = ring_distance(reader, recorder_ring_load(ring->writer)) + 1;
    return taken < ring->size ? ring->size - taken : 0;
}

// Where a reader at `from` goes on once writers have come round to it: never past `commit`.
static ringidx_t ring_catch_up(recorder_ring_p ring, ringidx_t from, ringidx_t writer)
{
    size_t finished = ring_distance(from, recorder_ring_load(ring->commit));
    return from + ring_least(ring_distance(from, writer - ring->size + 1), finished);
}

void *recorder_ring_peek(recorder_ring_p ring)
{
    ringidx_t reader = recorder_ring_load(ring->reader);
    ringidx_t oldest;
    do
        oldest = ring_catch_up(ring, reader, recorder_ring_load(ring->writer));
    while (oldest != reader && !recorder_ring_compare_exchange(ring->reader, reader, oldest));
    if (oldest != reader)
        (void)recorder_ring_fetch_add(ring->overflow, oldest - reader);
    bool any = ring->size && ring_distance(oldest, recorder_ring_load(ring->commit));
    return any ? ring_item(ring, oldest) : NULL;
}

static void ring_copy_out(recorder_ring_p ring, char *out, ringidx_t index, size_t count)
{
    while (count) {
        size_t run = ring_run(ring, index, count);
        memcpy(out, ring_item(ring, index), run * ring->item_size);
        out += run * ring->item_size;
        index += run;
        count -= run;
    }
}

// Copies up to `count` items from `*first` on, and moves `*first` over those that were overwritten.
static size_t ring_take(recorder_ring_p ring, char *out, size_t count, ringidx_t *first,
                        recorder_ring_block_fn on_short, recorder_ring_block_fn on_lapped)
{
    ringidx_t from = *first;
    bool waited = ring_distance(from, recorder_ring_load(ring->commit)) < count && on_short &&
                  on_short(ring, from, from + count);

    ringidx_t writer = recorder_ring_load(ring->writer);
    bool lapped = ring_distance(from, writer) >= ring->size;
    bool regardless = lapped && on_lapped && on_lapped(ring, from, writer - ring->size + 1);
    if (lapped && !regardless)
        *first = ring_catch_up(ring, from, writer);

    size_t finished = ring_distance(*first, recorder_ring_load(ring->commit));
    if (!waited || *first != from)
        count = ring_least(count, finished);
    ring_copy_out(ring, out, *first, count);
    if (regardless)
        return count;

    // Pairs with the fence in recorder_ring_write: a copy that saw new bytes sees their `writer`.
    RING_FENCE(ACQUIRE);
    writer = recorder_ring_load(ring->writer);
    size_t spoilt = ring_least(ring_distance(*first, writer - ring->size), count);
    if (!spoilt || (on_lapped && on_lapped(ring, *first, writer - ring->size + 1)))
        return count;
    memmove(out, out + spoilt * ring->item_size, (count - spoilt) * ring->item_size);
    *first += spoilt;
    return count - spoilt;
}

size_t recorder_ring_read(recorder_ring_p ring, void *out, size_t count, ringidx_t *cursor,
                          recorder_ring_block_fn on_short, recorder_ring_block_fn on_lapped)
{
    if (!ring->size)
        return 0;
    if (!cursor)
        cursor = &ring->reader;
    ringidx_t from = recorder_ring_load(*cursor);
    for (;;) {
        ringidx_t first = from;
        size_t taken = ring_take(ring, (char *)out, count, &first, on_short, on_lapped);
        if (!recorder_ring_compare_exchange(*cursor, from, first + taken))
            continue;
        if (first != from)
            (void)recorder_ring_fetch_add(ring->overflow, first - from);
        return taken;
    }
}

static void ring_copy_in(recorder_ring_p ring, const char *in, ringidx_t index, size_t count)
{
    while (count) {
        size_t run = ring_run(ring, index, count);
        memcpy(ring_item(ring, index), in, run * ring->item_size);
        in += run * ring->item_size;
        index += run;
        count -= run;
    }
}

static void ring_commit(recorder_ring_p ring, ringidx_t first, size_t count,
                        recorder_ring_block_fn on_commit)
{
    while (on_commit) {
        ringidx_t commit = first;
        if (recorder_ring_compare_exchange(ring->commit, commit, first + count))
            return;
        if (!on_commit(ring, commit, first))
            break;
    }
    (void)recorder_ring_fetch_add(ring->commit, count);
}

ringidx_t recorder_ring_write(recorder_ring_p ring, const void *in, size_t count,
                              recorder_ring_block_fn on_full, recorder_ring_block_fn on_commit,
                              ringidx_t *start)
{
    ringidx_t first = recorder_ring_load(ring->writer);
    size_t taken;
    do {
        taken = ring->size ? count : 0;
        size_t room = ring_distance(first, recorder_ring_load(ring->reader) + ring->size);
        if (taken > room && on_full && !on_full(ring, first, first + taken))
            taken = room;
    } while (!recorder_ring_compare_exchange(ring->writer, first, first + taken));

    if (start)
        *start = first;
    if (taken) {
        RING_FENCE(RELEASE); // pairs with the fence in ring_take
        ring_copy_in(ring, (const char *)in, first, taken);
        ring_commit(ring, first, taken, on_commit);
    }
    return taken;
}
