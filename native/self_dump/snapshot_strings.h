// The %+s strings that a snapshot's records point to, so that it needs no binary.
#ifndef FLIGHTREC_SNAPSHOT_STRINGS_H
#define FLIGHTREC_SNAPSHOT_STRINGS_H

#include "../print/printf.h"
#include "lane_view.h"

#pragma GCC visibility push(hidden)

enum { FREC_STRING_PLACES = 1 << 17, FREC_MOST_STRINGS = FREC_STRING_PLACES / 2 };

// A hash set, which starts zeroed. Strings beyond the most are left to the binaries.
struct frec_string_set {
    unsigned count;
    struct frec_readable readable;
    uint32_t used[FREC_MOST_STRINGS]; // places, in the order of their finding
    struct frec_string_place {
        uintptr_t address;
        int precision;
        bool wide;
    } places[FREC_STRING_PLACES];
};

// The view must be of a still.
void frec_find_strings(struct frec_string_set *set, const struct frec_lane_view *view);
// What the records can show of a string, with its terminator if they reach it. Size 0: nothing.
struct frec_bytes frec_found_string(struct frec_string_set *set, unsigned number);

#pragma GCC visibility pop

#endif
