// Gets a ring file into cores, for FLIGHTREC_DIR_IN_CORE.
//
// Cores leave shared files out, and coredump_filter would let in all of them, a database too. But a
// private mapping is dumped whole once one page of it has been written, and its other pages go on
// showing the file as it is. So each chunk is mapped a second time, behind such a page.
#ifndef FLIGHTREC_CORE_VIEWS_H
#define FLIGHTREC_CORE_VIEWS_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

// Each instance calls this once, before a ring file is made.
void frec_read_wish_for_core_views(void);
// If they are wished for. Async-signal-safe, but errno may change.
void frec_add_core_view(const void *chunk, size_t size, int descriptor, uint64_t offset);

#pragma GCC visibility pop

#endif
