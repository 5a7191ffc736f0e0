// Printing, as the rest of the library may ask for it, in a signal handler too.
#ifndef FLIGHTREC_DUMP_H
#define FLIGHTREC_DUMP_H

#include "../base/pattern.h"

#pragma GCC visibility push(hidden)

// Prints the whole history if `everything`, else what no dump has printed yet. It keeps errno, may
// interrupt another dump, and is async-signal-safe but for the program's own hooks.
void frec_dump_after_signal(bool everything);
// Likewise, the records from that order number on.
void frec_dump_since(uint64_t order);

// flightrec_dump_tail, with its pattern compiled.
size_t frec_dump_tail(int descriptor, const struct frec_pattern *pattern, size_t count);
// Compiles a pattern as flightrec_dump_tail takes it. False if it is not valid.
bool frec_compile_selection(struct frec_pattern *pattern, const char *text);

// One pass of the background dump; a null pattern selects everything. Returns the slots printed.
unsigned frec_dump_in_background(const struct frec_pattern *pattern);

#pragma GCC visibility pop

#endif
