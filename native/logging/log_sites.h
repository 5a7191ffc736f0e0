// Stored sites for calls that have no static one.
#ifndef FLIGHTREC_LOG_SITES_H
#define FLIGHTREC_LOG_SITES_H

#include "../include/flightrec.h"

#pragma GCC visibility push(hidden)

// Sites are never freed, so new ones are made only while all that logging has made take less than
// this. Those for finished text have more, to go on when formats have taken theirs.
enum { FREC_ROOM_FOR_FORMATS = 2 << 20, FREC_ROOM_FOR_PLACES = 3 << 20 };

// True if the statement has an entry already, which is filled in, or if there is room for one.
bool frec_log_site_fits(struct flightrec_site *site, size_t room);
// After the record that made the statement's entry.
void frec_log_site_made(const struct flightrec_site *site);

#pragma GCC visibility pop

#endif
