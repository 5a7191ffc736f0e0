// Arguments that are never kept: FLIGHTREC_SECRET, and the strings of a recorder that keeps none.
//
// Each is stored as a copy of one text. So every reader shows that, the first release's too, and
// none finds a pointer to follow.
#ifndef FLIGHTREC_WITHHELD_H
#define FLIGHTREC_WITHHELD_H

#include "layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#pragma GCC visibility push(hidden)

// FLIGHTREC_SECRET gives this address. py/flightrec/base/values.py has the same text.
extern const char frec_withheld_text[];
enum { FREC_WITHHELD_LENGTH = 10 };

// In a site's `precision`, for an argument that is no string to be copied.
enum { FREC_ALWAYS_WITHHELD = INT32_MIN, FREC_WITHHELD_IF_MARKED };

// In a recorder's `extras`. Any bit there keeps every release's records off the fast path.
#define FREC_EXTRAS_NO_STRINGS 0x8000U

static inline uint32_t frec_extras_for(unsigned recorder_flags)
{
    return recorder_flags & FREC_RECORDER_NO_STRINGS ? FREC_EXTRAS_NO_STRINGS : 0;
}

static inline bool frec_is_withheld(const struct frec_site *site, const uint64_t *args,
                                    unsigned index)
{
    return site->precision[index] == FREC_ALWAYS_WITHHELD ||
           (args[index] == (uintptr_t)frec_withheld_text && site->copied >> index & 1);
}

// Such a copy is shown as it is, whatever the conversion and its precision.
static inline bool frec_reads_withheld(const void *bytes, size_t size)
{
    return size == FREC_WITHHELD_LENGTH && memcmp(bytes, frec_withheld_text, size) == 0;
}

#pragma GCC visibility pop

#endif
