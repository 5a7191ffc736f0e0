// Reads FLIGHTREC_INCIDENTS and what goes with it, once for all instances.
#ifndef FLIGHTREC_INCIDENT_SETUP_H
#define FLIGHTREC_INCIDENT_SETUP_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

// While this instance starts, before it registers anything.
void frec_set_up_incidents(void);

#pragma GCC visibility pop

#endif
