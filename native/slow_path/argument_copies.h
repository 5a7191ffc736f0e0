// Copies strings and blobs into a lane's byte ring.
#ifndef FLIGHTREC_ARGUMENT_COPIES_H
#define FLIGHTREC_ARGUMENT_COPIES_H

#include "../base/compiler.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// Replaces each argument that its site copies by the word that describes the copy.
void frec_copy_arguments(struct frec_lane *lane, const struct frec_site *site, const uint64_t *args,
                         uint64_t *words);
// For either kind of lane. Returns the position.
uint64_t frec_keep_bytes(struct frec_lane *lane, const void *data, size_t size);
uint32_t frec_check_of(const unsigned char *data, size_t size);

#pragma GCC visibility pop

#endif
