// Sizes, lengths of time and switches, as the environment gives them. Async-signal-safe.
#ifndef FLIGHTREC_AMOUNTS_H
#define FLIGHTREC_AMOUNTS_H

#include "compiler.h"

#pragma GCC visibility push(hidden)

// "200M", "1.5GiB" or a number of bytes. False for anything else.
bool frec_parse_size(const char *text, uint64_t *bytes);
// "10ms" or "1.5s": a number with ns, us, ms, s, m or h. False for anything else.
bool frec_parse_duration(const char *text, uint64_t *ns);

// These leave the value alone if the variable is not set, and complain too if it is malformed.
void frec_size_from_environment(const char *name, uint64_t *bytes);
void frec_duration_from_environment(const char *name, uint64_t *ns);
void frec_switch_from_environment(const char *name, bool *is_on);

#pragma GCC visibility pop

#endif
