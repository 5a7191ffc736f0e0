// Keeps a directory of ring files within FLIGHTREC_DIR_LIMIT.
#ifndef FLIGHTREC_RING_DIRECTORY_H
#define FLIGHTREC_RING_DIRECTORY_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

// Each instance calls this once, before a ring file is made.
void frec_read_directory_limit(void);
// Removes the oldest ring files of ended processes, until there is room for so many bytes more
// within FLIGHTREC_DIR_LIMIT. Async-signal-safe, but errno may change.
void frec_make_room_in(const char *directory, uint64_t bytes);

#pragma GCC visibility pop

#endif
