// Which process, program and machine a history comes from.
#ifndef FLIGHTREC_IDENTITY_H
#define FLIGHTREC_IDENTITY_H

#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

void frec_describe_process(struct frec_store *store);
void frec_become_child(struct frec_store *store, uint64_t fork_order);

#pragma GCC visibility pop

#endif
