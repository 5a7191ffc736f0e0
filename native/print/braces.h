// std::format's language for recorded arguments, with the results of {fmt}.
// py/flightrec/base/braces/ is its twin, and both give the same bytes. Async-signal-safe.
#ifndef FLIGHTREC_BRACES_H
#define FLIGHTREC_BRACES_H

#include "../base/braces_parse.h"
#include "../base/text.h"
#include "printf.h"

#pragma GCC visibility push(hidden)

// ---------------------------------------------------------------- braces_render.c

// Renders `message->braces`. False, with nothing added, if that does not fit the arguments.
bool frec_render_braces(struct frec_text *text, const struct frec_message *message);

// ---------------------------------------------------------------- braces_shortest.c

// A finite real without its sign, in the fewest digits that read back as the same double, or as
// the same float if `single`.
void frec_put_shortest(struct frec_text *text, uint64_t bits, bool single, bool alternate);

// ---------------------------------------------------------------- braces_text.c

// The precision counts characters. A `quote` other than 0 surrounds the text, which is escaped.
void frec_put_characters(struct frec_text *text, struct frec_bytes string, int precision,
                         char quote);
// Fills the field that began at `start`, whose width counts a terminal's columns.
void frec_align(struct frec_text *text, size_t start, const struct frec_replacement *replacement,
                char usual_align);

#pragma GCC visibility pop

#endif
