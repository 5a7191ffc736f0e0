// Keeps the history as it was at one moment, while every thread goes on recording.
//
// Freezing only sets a flag, so it takes the same time however large the recorders are. From then
// on records take the slow path, where each writer first preserves the block of memory that it is
// about to change. So a block is either preserved or still as it was. Async-signal-safe.
#ifndef FLIGHTREC_FREEZE_H
#define FLIGHTREC_FREEZE_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

enum { FREC_PRESERVED_SIZE = 1024, FREC_PRESERVED_BUCKETS = 1 << 16 };

struct frec_preserved {
    struct frec_preserved *next; // in its bucket
    const void *address;
    uint32_t generation;
    uint32_t table_size; // 0 for a part of a ring
    _Alignas(8) unsigned char bytes[FREC_PRESERVED_SIZE];
};

// Common to all instances.
struct frec_freeze {
    struct frec_control *control;
    struct frec_preserving_room *rooms, *room_in_use;
    uint32_t generation;
    uint32_t preservers; // those who are filling a block
    bool leaks;          // something was overwritten for want of room
    struct frec_preserved *buckets[FREC_PRESERVED_BUCKETS];
};

// Null unless incidents are saved.
extern struct frec_freeze *frec_freeze;

// Relaxed: a writer that misses the moment finishes one record, which readers allow for anyway.
FREC_INLINE bool frec_is_frozen(void)
{
    return FREC_UNLIKELY(frec_freeze) && FREC_LOAD(frec_freeze->control->attention.frozen, RELAXED);
}

// Sets addresses aside for preserving so many more bytes of rings.
void frec_make_preserving_room(size_t ring_bytes);

// One thread at a time. To freeze again moves the moment on.
void frec_freeze_history(void);
void frec_thaw_history(void);
// After a thaw, and before the next freeze: gives the memory back.
void frec_forget_preserved(void);

// Before a write, if the history is frozen. The first two also preserve the lane itself.
void frec_preserve_slots(const struct frec_lane *lane, uint64_t index, uint64_t count);
void frec_preserve_copies(const struct frec_lane *lane, uint64_t position, size_t size);
// At most FREC_PRESERVED_SIZE bytes, which are always given whole.
void frec_preserve_table(const void *address, size_t size);

// These read the history as it was. A slot that an unaware writer was changing comes out as zeros.
void frec_read_frozen_lane(const struct frec_lane *lane, struct frec_lane *header);
void frec_read_frozen_slots(const struct frec_lane *lane, uint64_t count, struct frec_slot *slots);
void frec_read_frozen_copies(const struct frec_lane *lane, size_t size, unsigned char *bytes);
void frec_for_each_preserved_table(void (*visit)(const struct frec_preserved *, void *),
                                   void *context);

#pragma GCC visibility pop

#endif
