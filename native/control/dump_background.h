// The thread that dumps new records as they come.
#ifndef FLIGHTREC_DUMP_BACKGROUND_H
#define FLIGHTREC_DUMP_BACKGROUND_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

// In a child, after the store has become its own.
void frec_dump_forked(void);

#pragma GCC visibility pop

#endif
