// POSIX extended regular expressions, as the original applies them to names: any letter case, the
// whole name. Async-signal-safe, without allocation, in time proportional to pattern x name.
#ifndef FLIGHTREC_PATTERN_H
#define FLIGHTREC_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { FREC_PATTERN_STEPS = 2048 };

// Plain data, 4 KB: it may be copied, and does not refer to the text that it came from.
struct frec_pattern {
    uint16_t length;
    uint16_t steps[FREC_PATTERN_STEPS];
};

// False if the text is invalid, has a back-reference, or takes more than FREC_PATTERN_STEPS with
// its intervals written out; the pattern then matches nothing. `all` is not special here.
bool frec_pattern_compile(struct frec_pattern *pattern, const char *text, size_t length);
// The same, where `all` in any letter case stands for every name.
bool frec_pattern_compile_selection(struct frec_pattern *pattern, const char *text, size_t length);

bool frec_pattern_matches(const struct frec_pattern *pattern, const char *name);

#pragma GCC visibility pop

#endif
