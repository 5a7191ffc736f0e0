// What debuggers and other instances look for first.
#ifndef FLIGHTREC_ANCHOR_H
#define FLIGHTREC_ANCHOR_H

#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

extern struct frec_anchor flightrec_anchor;
extern struct frec_startup flightrec_startup;
// The function that debuggers break on.
void frec_stop_hook(void);
// An anchor on a read-only page of its own, which no dlclose takes away.
void frec_raise_lasting_anchor(void *page, size_t page_size, struct frec_control *control);

#pragma GCC visibility pop

#endif
