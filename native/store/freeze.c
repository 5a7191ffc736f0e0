#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "freeze.h"
#include "../base/atomics.h"
#include "../base/memory.h"
#include "../base/racing.h"
#include "../base/waiting.h"
#include "builtins.h"
#include "layout.h"

#include <sys/auxv.h>
#include <sys/mman.h>

// Only addresses, except during a freeze. It is never unmapped, as a writer may be late.
struct frec_preserving_room {
    struct frec_preserving_room *next;
    size_t capacity, used;
    struct frec_preserved blocks[];
};

enum frozen_kind { FROZEN_SLOTS, FROZEN_COPIES, FROZEN_TABLE };

struct frec_freeze *frec_freeze;

void frec_make_preserving_room(size_t ring_bytes)
{
    // The half is for blocks that small lanes do not fill, and for those that two writers copy.
    size_t capacity = ring_bytes / FREC_PRESERVED_SIZE * 3 / 2;
    struct frec_preserving_room *room;
    size_t size = sizeof *room + capacity * sizeof *room->blocks;
    if (!frec_freeze || !capacity || !(room = frec_map_sparse(size)))
        return;
    if (FREC_TWEAK(recorder_lock_memory))
        frec_fault_in(room, size);
    room->capacity = capacity;
    FREC_PUSH(frec_freeze->rooms, room, next);
}

void frec_freeze_history(void)
{
    // Pairs with the push above, and with the acquire in take_block.
    FREC_STORE(frec_freeze->room_in_use, FREC_LOAD(frec_freeze->rooms, ACQUIRE), RELEASE);
    FREC_ADD(frec_freeze->generation, 1, SEQ_CST);
    FREC_STORE(frec_freeze->control->attention.frozen, 1, SEQ_CST);
}

void frec_thaw_history(void)
{
    // Pairs with the count in preserve_block: it sees this, or frec_forget_preserved sees it.
    FREC_STORE(frec_freeze->control->attention.frozen, 0, SEQ_CST);
}

// Makes the whole pages among those bytes zero again.
static void give_pages_back(void *start, size_t size)
{
    size_t page = getauxval(AT_PAGESZ), before = -(uintptr_t)start % page;
    if (size > before && !FREC_TWEAK(recorder_lock_memory))
        madvise((char *)start + before, (size - before) / page * page, MADV_DONTNEED);
}

void frec_forget_preserved(void)
{
    enum { PATIENCE = 20000 }; // a second or two; a signal handler may have jumped away from one
    struct frec_freeze *freeze = frec_freeze;
    for (unsigned attempt = 0; attempt < PATIENCE && FREC_LOAD(freeze->preservers, SEQ_CST);
         attempt++)
        frec_give_way(attempt);
    FREC_STORE(freeze->preservers, 0, RELAXED);
    FREC_STORE(freeze->leaks, false, RELAXED);
    for (size_t i = 0; i < FREC_PRESERVED_BUCKETS; i++)
        if (FREC_LOAD(freeze->buckets[i], RELAXED))
            FREC_STORE(freeze->buckets[i], NULL, RELAXED);
    for (struct frec_preserving_room *room = FREC_LOAD(freeze->rooms, ACQUIRE); room;
         room = room->next) {
        size_t used = FREC_SWAP(room->used, 0, RELAXED);
        give_pages_back(room->blocks,
                        (used < room->capacity ? used : room->capacity) * sizeof *room->blocks);
    }
}

// ---------------------------------------------------------------- the table of blocks

// Neighbouring blocks get neighbouring buckets, so that a writer touches few pages.
static struct frec_preserved **bucket_of(const void *address)
{
    return &frec_freeze->buckets[(uintptr_t)address / FREC_PRESERVED_SIZE % FREC_PRESERVED_BUCKETS];
}

FREC_RACES static const struct frec_preserved *find_block(const struct frec_preserved *block,
                                                          const void *address)
{
    uint32_t generation = FREC_LOAD(frec_freeze->generation, SEQ_CST);
    while (block && (block->address != address || block->generation != generation))
        block = block->next;
    return block;
}

static struct frec_preserved *take_block(void)
{
    struct frec_preserving_room *room = FREC_LOAD(frec_freeze->room_in_use, ACQUIRE);
    for (; room; room = room->next) {
        size_t index = FREC_ADD(room->used, 1, RELAXED);
        if (index < room->capacity)
            return &room->blocks[index];
        FREC_STORE(frec_freeze->room_in_use, room->next, RELEASE);
    }
    FREC_STORE(frec_freeze->leaks, true, SEQ_CST);
    return NULL;
}

// A writer that began before the freeze may be in any slot of a shared lane.
FREC_RACES static void copy_block(void *to, const void *from, size_t size, enum frozen_kind kind)
{
    typedef uint64_t __attribute__((may_alias)) any_word;
    enum { SLOT_WORDS = sizeof(struct frec_slot) / sizeof(any_word) };
    frec_copy_racing(to, from, size);
    frec_finish_copying();
    for (size_t i = 0; kind == FROZEN_SLOTS && i < size / sizeof(any_word); i++)
        if (((any_word *)to)[i] != ((const volatile any_word *)from)[i])
            ((struct frec_slot *)to)[i / SLOT_WORDS] = (struct frec_slot){0};
}

// Of writers that copy one block at once, the first to list it wins. The others write only after
// they have seen that, so the winner's copy is untouched. Nobody waits.
FREC_RACES static void preserve_block(const void *address, size_t size, enum frozen_kind kind)
{
    struct frec_preserved **bucket = bucket_of(address), *first = FREC_LOAD(*bucket, ACQUIRE);
    if (find_block(first, address))
        return;
    FREC_ADD(frec_freeze->preservers, 1, SEQ_CST);
    struct frec_preserved *block =
        FREC_LOAD(frec_freeze->control->attention.frozen, SEQ_CST) ? take_block() : NULL;
    if (block) {
        block->address = address;
        block->generation = FREC_LOAD(frec_freeze->generation, SEQ_CST);
        block->table_size = kind == FROZEN_TABLE ? (uint32_t)size : 0;
        copy_block(block->bytes, address, size, kind);
        // Pairs with the acquires of a bucket, and comes before the caller's write.
        do
            block->next = first;
        while (!FREC_SWAP_IF(*bucket, first, block) && !find_block(first, address));
    }
    FREC_ADD(frec_freeze->preservers, -1, RELEASE);
}

// ---------------------------------------------------------------- writers

static size_t block_size_at(size_t offset, size_t ring_size)
{
    return ring_size - offset < FREC_PRESERVED_SIZE ? ring_size - offset : FREC_PRESERVED_SIZE;
}

// The lane comes first, so that it never counts a record whose slot was preserved without it.
static void preserve_in_ring(const struct frec_lane *lane, enum frozen_kind kind, size_t offset,
                             size_t size)
{
    const char *ring = kind == FROZEN_SLOTS ? (const char *)lane->slots : (const char *)lane->bytes;
    size_t ring_size =
        (size_t)(kind == FROZEN_SLOTS ? lane->capacity * sizeof *lane->slots : lane->byte_capacity);
    frec_preserve_table(lane, sizeof *lane);
    while (size) {
        size_t start = offset / FREC_PRESERVED_SIZE * FREC_PRESERVED_SIZE;
        size_t end = start + block_size_at(start, ring_size);
        preserve_block(ring + start, end - start, kind);
        size -= size < end - offset ? size : end - offset;
        offset = end == ring_size ? 0 : end;
    }
}

void frec_preserve_slots(const struct frec_lane *lane, uint64_t index, uint64_t count)
{
    preserve_in_ring(lane, FROZEN_SLOTS, (size_t)(index % lane->capacity) * sizeof *lane->slots,
                     (size_t)count * sizeof *lane->slots);
}

void frec_preserve_copies(const struct frec_lane *lane, uint64_t position, size_t size)
{
    preserve_in_ring(lane, FROZEN_COPIES, (size_t)(position & (lane->byte_capacity - 1)), size);
}

void frec_preserve_table(const void *address, size_t size)
{
    preserve_block(address, size, FROZEN_TABLE);
}

// ---------------------------------------------------------------- the reader

// If a block has not been preserved by the time that it has been read, nobody has changed it.
static void read_frozen(void *to, const void *from, size_t size, enum frozen_kind kind)
{
    for (size_t done = 0; done < size; done += FREC_PRESERVED_SIZE) {
        const char *address = (const char *)from + done;
        size_t part = block_size_at(done, size);
        copy_block((char *)to + done, address, part, kind);
        // Pairs with the swap in preserve_block.
        const struct frec_preserved *block =
            find_block(FREC_LOAD(*bucket_of(address), SEQ_CST), address);
        if (block)
            frec_copy_racing((char *)to + done, block->bytes, part);
    }
}

void frec_read_frozen_lane(const struct frec_lane *lane, struct frec_lane *header)
{
    read_frozen(header, lane, sizeof *lane, FROZEN_TABLE);
}

void frec_read_frozen_slots(const struct frec_lane *lane, uint64_t count, struct frec_slot *slots)
{
    size_t size = (size_t)count * sizeof *slots;
    read_frozen(slots, lane->slots, size, FROZEN_SLOTS);
}

void frec_read_frozen_copies(const struct frec_lane *lane, size_t size, unsigned char *bytes)
{
    read_frozen(bytes, lane->bytes, size, FROZEN_COPIES);
}

FREC_RACES void frec_for_each_preserved_table(void (*visit)(const struct frec_preserved *, void *),
                                              void *context)
{
    uint32_t generation = FREC_LOAD(frec_freeze->generation, SEQ_CST);
    for (size_t i = 0; i < FREC_PRESERVED_BUCKETS; i++)
        for (const struct frec_preserved *block = FREC_LOAD(frec_freeze->buckets[i], ACQUIRE);
             block; block = block->next)
            if (block->table_size && block->generation == generation)
                visit(block, context);
}
