// Memory for the store, taken from the kernel in chunks and never given back. No lock, no malloc.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "core.h"
#include "unwatched.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    CHUNK_UNIT = 64 * 1024, // a multiple of every page size
    FIRST_CHUNK_SIZE = 640 * 1024,
    CHUNK_SIZE = 256 * 1024,
    SMALL_ENTRY = 1024, // these come many in a row, so pages for them are taken in batches
    BATCH_SIZE = 16 * 1024,
    OWN_CHUNK_FROM = CHUNK_SIZE / 4,
};

// Names and tables lie apart from the rings, so that a reader gets them in a few reads.
struct arena {
    struct frec_chunk *chunks;
    struct frec_chunk *current[2]; // by holds_rings
};

static struct arena *arena(void)
{
    return frec_common(FREC_PART_ARENA, sizeof(struct arena));
}

static void lock_chunk(struct frec_chunk *chunk)
{
    if (mlock(chunk, (size_t)chunk->size) == 0)
        return;
    // Without the right to lock, at least no first touch is left for `record`.
    for (size_t offset = 0; offset < chunk->size; offset += 4096)
        FREC_ADD(((unsigned char *)chunk)[offset], 0, RELAXED);
}

static struct frec_chunk *new_chunk(size_t size, bool holds_rings)
{
    size = (size + CHUNK_UNIT - 1) / CHUNK_UNIT * CHUNK_UNIT;
    int error = errno;
    struct frec_chunk *chunk = frec_map_in_file(size);
    bool in_file = chunk != NULL;
    // A ring outside the file costs the file one lane; a list outside it would cost everything.
    if (!chunk && (holds_rings || !frec_has_ring_file()))
        chunk = frec_map(size);
    if (chunk) {
        *chunk = (struct frec_chunk){.self = chunk,
                                     .size = size,
                                     .check = (uintptr_t)chunk ^ (uint64_t)size ^ FREC_CHUNK_CHECK,
                                     .used = sizeof *chunk,
                                     .holds_rings = holds_rings,
                                     .in_file = in_file};
        FREC_PUSH(arena()->chunks, chunk, next);
        if (FREC_TWEAK(recorder_lock_memory))
            lock_chunk(chunk);
    }
    errno = error;
    return chunk;
}

static void *take_from(struct frec_chunk *chunk, size_t size, size_t alignment)
{
    uint64_t used = FREC_LOAD(chunk->used, RELAXED), start;
    do {
        start = (used + alignment - 1) & ~(uint64_t)(alignment - 1);
        if (start + size > chunk->size)
            return NULL;
    } while (!FREC_SWAP_IF(chunk->used, used, start + size));
    if (!chunk->holds_rings && size < SMALL_ENTRY &&
        used / BATCH_SIZE != (start + size) / BATCH_SIZE)
        frec_fault_in((char *)chunk + (start + size) / BATCH_SIZE * BATCH_SIZE,
                      start + size < chunk->size ? BATCH_SIZE : 0);
    return (char *)chunk + start;
}

static void *allocate(size_t size, size_t alignment, bool holds_rings)
{
    struct arena *state = arena();
    if (!state)
        return NULL;
    // Pairs with the swap below.
    struct frec_chunk *current = FREC_LOAD(state->current[holds_rings], ACQUIRE);
    void *memory = current ? take_from(current, size, alignment) : NULL;
    if (memory)
        return memory;
    bool alone = size >= OWN_CHUNK_FROM;
    size_t wanted = alone ? size + sizeof *current : frec_chunks() ? CHUNK_SIZE : FIRST_CHUNK_SIZE;
    struct frec_chunk *chunk = new_chunk(wanted, holds_rings);
    if (!chunk)
        return NULL;
    memory = take_from(chunk, size, alignment);
    if (!alone)
        FREC_SWAP_IF(state->current[holds_rings], current, chunk);
    return memory;
}

void *frec_allocate_aligned(size_t size, size_t alignment)
{
    return allocate(size, alignment, false);
}

void *frec_allocate(size_t size)
{
    return allocate(size, 16, false);
}

void *frec_allocate_ring(size_t size)
{
    return allocate(size, 128, true);
}

const char *frec_keep_text(const char *text)
{
    size_t size = text ? strlen(text) + 1 : 1;
    char *copy = allocate(size, 1, false);
    frec_begin_unwatched();
    if (copy && text)
        memcpy(copy, text, size);
    frec_end_unwatched();
    return copy;
}

struct frec_chunk *frec_chunks(void)
{
    return FREC_LOAD(arena()->chunks, ACQUIRE);
}

bool frec_arena_holds(const void *address)
{
    for (const struct frec_chunk *chunk = frec_chunks(); chunk; chunk = chunk->next)
        if ((uintptr_t)address - (uintptr_t)chunk < chunk->size)
            return true;
    return false;
}

// After leaving a parent's file: the parent went on using these chunks while they were copied.
void frec_arena_start_afresh(void)
{
    struct arena *state = arena();
    state->current[0] = state->current[1] = NULL;
    for (struct frec_chunk **link = &state->chunks; *link;)
        if ((*link)->holds_rings)
            *link = (*link)->next;
        else
            link = &(*link)->next;
}

void frec_lock_chunks(void)
{
    int error = errno;
    for (struct frec_chunk *chunk = frec_chunks(); chunk; chunk = chunk->next)
        lock_chunk(chunk);
    errno = error;
}
