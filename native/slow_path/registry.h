// Ties the program's recorders and tweaks to their entries in the store.
#ifndef FLIGHTREC_REGISTRY_H
#define FLIGHTREC_REGISTRY_H

#include "../include/flightrec.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

enum { FREC_DYNAMIC_NAME = 96 }; // room for the name of a recorder made at run time

// The entry behind a program's object, registered if need be. Null when there is no memory.
struct frec_recorder *frec_entry_of(recorder_info *info);
// Sets `extras`, and keeps the recorder's records off the fast path while it is not 0.
void frec_set_extras(struct frec_recorder *recorder, uint32_t extras);
// The slots of a tracer's recorder: FLIGHTREC_TRACER_SIZE, or else as many as usual.
size_t frec_tracer_size(size_t usual);

uint32_t frec_resolve_scheme(uint32_t scheme, const char *name);
void frec_add_recorder(struct frec_recorder *recorder);
void frec_publish_recorder(struct frec_recorder *recorder, recorder_info *info);
void frec_list_recorder(recorder_info *info);
// True if this took its last definition away.
bool frec_retire_recorder(recorder_info *info);
void frec_register_builtins(void);
void frec_unregister_builtins(void);

#pragma GCC visibility pop

#endif
