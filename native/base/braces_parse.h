// Reads the replacement fields of a {} format, as std::format spells them. No malloc or locale.
#ifndef FLIGHTREC_BRACES_PARSE_H
#define FLIGHTREC_BRACES_PARSE_H

#include "printf_parse.h"

#pragma GCC visibility push(hidden)

struct frec_replacement {
    const char *end;
    int argument, width_argument, precision_argument; // from 0, or FREC_ABSENT
    struct frec_field field;
    const char *fill; // one character, in `fill_size` bytes
    size_t fill_size;
    char align;  // '<', '^', '>' or 0
    char letter; // or 0
};

// Reads the field whose { is at `open`. False if there is none.
bool frec_read_replacement(int *next_argument, const char *open, struct frec_replacement *found);

#pragma GCC visibility pop

#endif
