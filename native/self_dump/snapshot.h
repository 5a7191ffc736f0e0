// Snapshots that the program writes itself.
#ifndef FLIGHTREC_SNAPSHOT_H
#define FLIGHTREC_SNAPSHOT_H

#include "../base/compiler.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

enum { FREC_PART_SUFFIX_ROOM = 32, FREC_NO_ROOM = -1 };

// Creates a file beside `path`, to be renamed when it is whole. Its name is left in `part`.
int frec_open_part(char *part, const char *path);
// Writes the frozen history, and thaws it as soon as it can. The descriptor has FREC_MARK_OUTPUT.
// Returns 0, an errno, or FREC_NO_ROOM if that takes more than `room` bytes.
int frec_write_incident(int descriptor, const struct frec_cause *cause, uint64_t room);

#pragma GCC visibility pop

#endif
