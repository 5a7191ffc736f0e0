// A record as one line, the same as output/text.py makes, and its way through the hooks.
// Async-signal-safe but for the program's own hooks; errno may change.
#ifndef FLIGHTREC_LINE_H
#define FLIGHTREC_LINE_H

#include "../base/text.h"
#include "../include/flightrec.h"
#include "../store/clock.h"
#include "../store/layout.h"
#include "output.h"
#include "printf.h"

#pragma GCC visibility push(hidden)

enum { FREC_LINE_ROOM = 512 }; // on the stack; longer lines take a mapping

struct frec_line {
    const char *name;
    const struct frec_site *site;
    uint64_t order;
    uint32_t suborder;
    unsigned depth;
    struct frec_time time;
    struct frec_message message;
};

// What all of a site's lines, and all lines, have in common. The caller fills in the rest.
void frec_line_start(struct frec_line *line, struct frec_readable *readable);
void frec_line_set_site(struct frec_line *line, const struct frec_site *site);

// Appends the line and its newline.
void frec_line_append(struct frec_text *text, const struct frec_line *line);
// Passes it to the hooks, or else writes it at once.
void frec_line_print(const struct frec_hooks *hooks, const struct frec_line *line);

void frec_default_format(recorder_show_fn show, void *output, const char *label,
                         const char *location, uintptr_t order, uintptr_t timestamp,
                         const char *message);

#pragma GCC visibility pop

#endif
