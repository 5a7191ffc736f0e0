// Pages from the kernel. Async-signal-safe, and errno is kept.
#ifndef FLIGHTREC_MEMORY_H
#define FLIGHTREC_MEMORY_H

#include "compiler.h"

#pragma GCC visibility push(hidden)

// Zeroed private pages, or null.
void *frec_map(size_t size);
// At that address if it is free, and else wherever the kernel likes.
void *frec_map_near(uintptr_t address, size_t size);
// The same for what is touched here and there, and of no use in a core. It gets no huge pages, as
// clearing one would hold a record up.
void *frec_map_sparse(size_t size);
// Takes the pages at once, which is quicker than a fault for each. Old kernels ignore it.
void frec_fault_in(void *pages, size_t size);
// Asks the kernel, which says no where a read would get a signal.
bool frec_can_read(uintptr_t address);

#pragma GCC visibility pop

#endif
