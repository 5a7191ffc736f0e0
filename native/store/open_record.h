// Tells a record that a signal handler has interrupted from one that it has left by a jump.
//
// Both look alike to the thread's next record: something is open. So an open record remembers where
// its frame is. A handler that still runs lies a whole signal frame below that, or on another
// stack, and leaves the frame as it was.
#ifndef FLIGHTREC_OPEN_RECORD_H
#define FLIGHTREC_OPEN_RECORD_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

enum { FREC_NESTED_RECORDS = 6, FREC_UNTRACKED_LEVEL = 7, FREC_FRAME_ADDRESS_BITS = 48 };

// The calling function's frame. On x86-64 the low bits of its return address lie above that: they
// stay on the stack through tail calls, and change with the next call from the same frame.
FREC_INLINE uintptr_t frec_own_frame(void)
{
    uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
#if defined(__x86_64__) && defined(__LP64__)
    frame |= (uintptr_t)__builtin_return_address(0) << FREC_FRAME_ADDRESS_BITS;
#endif
    return frame;
}

// These pair with the look that a signal handler's record takes at `frame`.
FREC_INLINE void frec_open_record(struct frec_open_record *open)
{
    FREC_COMPILER_FENCE();
    open->frame = frec_own_frame();
    FREC_COMPILER_FENCE();
}

FREC_INLINE void frec_close_record(struct frec_open_record *open)
{
    FREC_COMPILER_FENCE();
    open->frame = 0;
    FREC_COMPILER_FENCE();
}

// What a record writes into a shared slot that it claims, so that the slot can be given back.
FREC_INLINE uint16_t frec_claimant(const struct frec_thread *thread, unsigned level)
{
    return (uint16_t)(0x8000 | level << 12 | thread->index);
}

// For a thread that has a record open: ends those that were left by a jump. Returns where the new
// record may keep its frame, with its level; or null, and FREC_UNTRACKED_LEVEL, if too many are
// open.
struct frec_open_record *frec_find_open_level(struct frec_thread *thread, uintptr_t frame,
                                              unsigned *level);
// Gives back all that a thread's open records hold. None of them will go on.
void frec_abandon_records(struct frec_thread *thread);

// For calls that no signal handler makes: whatever the calling thread has open was left.
void frec_abandon_own_records(void);

#pragma GCC visibility pop

#endif
