// Generic rings, with the interface of c3d/recorder.
#ifndef RECORDER_RING_H
#define RECORDER_RING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t ringidx_t;

typedef struct recorder_ring {
    size_t size, item_size;
    ringidx_t reader, writer, commit, overflow;
} recorder_ring_t, *recorder_ring_p;

#endif
