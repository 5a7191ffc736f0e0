// What all instances in a process have in common.
// Async-signal-safe, and errno is kept.
#ifndef FLIGHTREC_COMMON_H
#define FLIGHTREC_COMMON_H

#include "../base/compiler.h"
#include "../base/low_addresses.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

// Starts this instance if need be. Null only when there is no memory at all.
struct frec_control *frec_control(void);
struct frec_store *frec_store(void);

// Zeroed private memory that all instances in a process have in common, for state that
// readers never see. A part must always ask for the same size. Null when there is no memory.
enum frec_part {
    FREC_PART_ARENA,
    FREC_PART_REGISTRY,
    FREC_PART_CLOCK,
    FREC_PART_SITES,
    FREC_PART_THREADS,
    FREC_PART_ASIDES,
    FREC_PART_DYNAMIC,
    FREC_PART_OUTPUT,
    FREC_PART_DUMP,
    FREC_PART_SPECS,
    FREC_PART_SIGNALS,
    FREC_PART_CHANNELS,
    FREC_PART_EXTRAS,
    FREC_PART_RING_FILE,
    FREC_PART_MODULES,
    FREC_PART_FORK_GUARD,
    FREC_PART_OUTPUT_FILES,
    FREC_PART_REDELIVERIES,
    FREC_PART_THREAD_KEY,
    FREC_PART_THREAD_STATES,
    FREC_PART_FORKS,
    FREC_PART_READINESS,
    FREC_PART_LOG_SITES,
    FREC_PART_LAST_WORDS,
    FREC_PART_LOW_ADDRESSES,
    FREC_PART_INCIDENTS,
    FREC_PART_KERNEL,
    FREC_PART_COUNT = 32
};
void *frec_common(enum frec_part part, size_t size);

// Where chunks go, so that a core that is cut short has them.
struct frec_low_addresses *frec_store_addresses(void);

// For the few jobs that are no part of `record`, and so may wait. A lock dies with its process.
void frec_lock(uint32_t *lock);
void frec_unlock(uint32_t *lock);
// In a forked child, where their holders did not come along.
void frec_break_locks(void);

uint32_t *frec_store_user_count(void);
void frec_count_unattributed(void);
void frec_settle_unattributed(void);

// At the start, an instance makes the block and publishes it once it has a store, or joins one.
struct frec_control *frec_make_common(void);
void frec_publish_common(void);
void frec_join_common(struct frec_control *control);

#pragma GCC visibility pop

#endif
