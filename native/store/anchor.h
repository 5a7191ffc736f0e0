// What debuggers and other instances look for first.
#ifndef FLIGHTREC_ANCHOR_H
#define FLIGHTREC_ANCHOR_H

#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

extern struct frec_anchor flightrec_anchor, frec_entrance;
extern struct frec_startup flightrec_startup;
// The function that debuggers break on.
void frec_stop_hook(void);
// An anchor and an entrance, each on a read-only page of its own, which no dlclose takes away.
void frec_raise_lasting_anchor(struct frec_control *control, void *page, void *entrance_page);

#pragma GCC visibility pop

#endif
