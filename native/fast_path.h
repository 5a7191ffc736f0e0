// The way of an ordinary record, in recorder.c. Its entries are public, so only its start is here.
#ifndef FLIGHTREC_FAST_PATH_H
#define FLIGHTREC_FAST_PATH_H

#include "store/layout.h"

#pragma GCC visibility push(hidden)

void frec_start_fast_path(struct frec_control *control);

#pragma GCC visibility pop

#endif
