// Memory for the store. Async-signal-safe, and errno is kept.
#ifndef FLIGHTREC_ARENA_H
#define FLIGHTREC_ARENA_H

#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

// Zeroed, 16-byte aligned memory in the store, never freed. Null when there is none.
void *frec_allocate(size_t size);
void *frec_allocate_aligned(size_t size, size_t alignment);
void *frec_allocate_ring(size_t size);
const char *frec_keep_text(const char *text);

// Afterwards so many bytes can be allocated without a system call. The second leaves some to spare.
void frec_reserve_rings(size_t size);
void frec_keep_room(size_t for_rings, size_t for_tables);
void frec_fault_in_tables(size_t size);

// Newest first. The list is private, so that a forked child knows exactly what it has mapped.
struct frec_chunk *frec_chunks(void);
bool frec_arena_holds(const void *address);
void frec_arena_start_afresh(void);
void frec_lock_chunks(void);

#pragma GCC visibility pop

#endif
