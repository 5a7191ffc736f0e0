// The values of recorders and tweaks, which lie in the program's own memory.
#ifndef FLIGHTREC_VALUES_H
#define FLIGHTREC_VALUES_H

#include "../base/atomics.h"
#include "../include/flightrec.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

// The program's object behind an entry; null once its module is unloaded.
static inline recorder_info *frec_info_of(const struct frec_recorder *recorder)
{
    return (recorder_info *)FREC_LOAD(recorder->value, RELAXED);
}

// Brings every `last_value` up to date, for readers of ring files and snapshots.
void frec_mirror_values(void);
void frec_mirror_builtin_tweaks(void);

#pragma GCC visibility pop

#endif
