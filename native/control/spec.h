// Trace specifications. docs/reference/tracing.md has the grammar.
#ifndef FLIGHTREC_SPEC_H
#define FLIGHTREC_SPEC_H

#include "../include/flightrec.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// Like recorder_trace_set, but async-signal-safe: it starts no thread and calls no stdio.
int frec_apply_spec(const char *text);

// Applies RECORDER_TRACES, then RECORDER_TWEAKS. Not for signal handlers.
void frec_apply_environment(void);

// This instance has started and its built-in names exist; no record of the program has been taken.
void frec_spec_start(struct frec_startup *request);
// Applies the earlier specifications that name a new recorder or tweak.
void frec_spec_new_name(const char *name, intptr_t *value, struct frec_recorder *recorder_or_null,
                        uint32_t flags);

#pragma GCC visibility pop

#endif
