// Memory for the store, taken from the kernel in chunks and never given back. No lock, no malloc.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "arena.h"
#include "../base/atomics.h"
#include "../base/low_addresses.h"
#include "../base/memory.h"
#include "../base/unwatched.h"
#include "../include/flightrec.h"
#include "builtins.h"
#include "common.h"
#include "freeze.h"
#include "layout.h"
#include "prepare.h"
#include "ring_file.h"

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
    CHUNKS_SEARCHED = 64,
    RING_ALIGNMENT = 128,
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

static bool has_room(const struct frec_chunk *chunk, size_t size)
{
    return chunk && chunk->size - FREC_LOAD(chunk->used, RELAXED) >= size;
}

static struct frec_chunk *map_chunk(size_t size, bool holds_rings)
{
    size = (size + sizeof(struct frec_chunk) + CHUNK_UNIT - 1) / CHUNK_UNIT * CHUNK_UNIT;
    struct frec_chunk *chunk = frec_map_in_file(size);
    bool in_file = chunk != NULL;
    // A ring outside the file costs the file one lane; a list outside it would cost everything.
    if (!chunk && (holds_rings || !frec_has_ring_file()))
        chunk = frec_map_low(frec_store_addresses(), size);
    if (chunk)
        *chunk = (struct frec_chunk){.self = chunk,
                                     .size = size,
                                     .check = (uintptr_t)chunk ^ (uint64_t)size ^ FREC_CHUNK_CHECK,
                                     .used = sizeof *chunk,
                                     .holds_rings = holds_rings,
                                     .in_file = in_file};
    return chunk;
}

static struct frec_chunk *find_room(struct frec_chunk *newest, size_t size, bool holds_rings)
{
    struct frec_chunk *chunk = newest;
    for (int i = 0; chunk && i < CHUNKS_SEARCHED; i++, chunk = chunk->next)
        if (chunk->holds_rings == holds_rings && chunk->in_file == frec_has_ring_file() &&
            !chunk->is_closed && has_room(chunk, size))
            return chunk;
    return NULL;
}

// A chunk that has room for `size` bytes; a new one has room for `wanted`. Of the threads that map
// one at the same moment, all but the first give theirs back.
static struct frec_chunk *chunk_with_room(size_t size, size_t wanted, bool holds_rings)
{
    struct frec_chunk *newest = frec_chunks(), *found = find_room(newest, size, holds_rings);
    if (found || frec_preparation_in_record() == FREC_PREPARED_BY_CALL)
        return found;
    int error = errno;
    struct frec_chunk *made = map_chunk(wanted, holds_rings);
    while (made && !found) {
        made->next = newest;
        // Pairs with the acquire in frec_chunks.
        if (FREC_SWAP_IF(arena()->chunks, newest, made))
            found = made;
        else if (!made->in_file) // later ones use a part of a file
            found = find_room(newest, size, holds_rings);
    }
    if (made && made == found && holds_rings)
        frec_make_preserving_room((size_t)made->size);
    if (made != found)
        munmap(made, (size_t)made->size);
    else if (made && FREC_TWEAK(recorder_lock_memory))
        lock_chunk(made);
    errno = error;
    return found;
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
        used / BATCH_SIZE != (start + size) / BATCH_SIZE &&
        frec_preparation_in_record() == FREC_UNPREPARED)
        frec_fault_in((char *)chunk + (start + size) / BATCH_SIZE * BATCH_SIZE,
                      start + size < chunk->size ? BATCH_SIZE : 0);
    return (char *)chunk + start;
}

static void *allocate(size_t size, size_t alignment, bool holds_rings)
{
    struct arena *state = arena();
    if (!state)
        return NULL;
    // Pairs with the swaps of `current`.
    struct frec_chunk *current = FREC_LOAD(state->current[holds_rings], ACQUIRE), *chunk = current;
    bool alone = size >= OWN_CHUNK_FROM;
    size_t padded = size + alignment - 1;
    size_t wanted =
        alone ? padded : (frec_chunks() ? CHUNK_SIZE : FIRST_CHUNK_SIZE) - sizeof *chunk;
    void *memory;
    while (!(memory = chunk ? take_from(chunk, size, alignment) : NULL))
        if (!(chunk = chunk_with_room(padded, wanted, holds_rings)))
            return NULL;
    if (chunk != current && !alone)
        FREC_SWAP_IF(state->current[holds_rings], current, chunk);
    return memory;
}

static void reserve(size_t size, size_t wanted, bool holds_rings)
{
    if (!has_room(FREC_LOAD(arena()->current[holds_rings], ACQUIRE), size))
        chunk_with_room(size, wanted, holds_rings);
}

void frec_reserve_rings(size_t size)
{
    reserve(size + RING_ALIGNMENT, size + RING_ALIGNMENT, true);
}

void frec_keep_room(size_t for_rings, size_t for_tables)
{
    reserve(for_rings + RING_ALIGNMENT, for_rings + CHUNK_SIZE, true);
    reserve(for_tables, for_tables + CHUNK_SIZE / 2, false);
}

void frec_fault_in_tables(size_t size)
{
    struct frec_chunk *chunk = FREC_LOAD(arena()->current[false], ACQUIRE);
    uint64_t used = chunk ? FREC_LOAD(chunk->used, RELAXED) : 0;
    if (chunk)
        frec_fault_in((char *)chunk + used,
                      has_room(chunk, size) ? size : (size_t)(chunk->size - used));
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
    return allocate(size, RING_ALIGNMENT, true);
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
        if ((*link)->holds_rings) {
            *link = (*link)->next;
        } else {
            (*link)->is_closed = true;
            link = &(*link)->next;
        }
}

void frec_lock_chunks(void)
{
    int error = errno;
    for (struct frec_chunk *chunk = frec_chunks(); chunk; chunk = chunk->next)
        lock_chunk(chunk);
    errno = error;
}
