// The directory of incidents: its limit, and files that appear whole or not at all.
#ifndef FLIGHTREC_INCIDENT_FILES_H
#define FLIGHTREC_INCIDENT_FILES_H

#include "../base/compiler.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// Saves the frozen history. Returns 0, FREC_NO_ROOM if it would pass the limit, or an errno.
int frec_save_incident(const struct frec_cause *cause);

#pragma GCC visibility pop

#endif
