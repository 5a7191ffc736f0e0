// Levels by name, and the trace values that print only the graver ones.
// py/flightrec/base/levels.py has the same.
#ifndef FLIGHTREC_LEVELS_H
#define FLIGHTREC_LEVELS_H

#include "../base/compiler.h"
#include "sites.h"

// With a level added, the trace value of `NAME>=LEVEL`. No program would choose such a number.
#define FREC_TRACE_FROM_LEVEL 0x7E7E1E00

// Null for none.
static inline const char *frec_level_name(unsigned level)
{
    static const char *const names[] = {NULL,      "trace", "debug",   "info",
                                        "warning", "error", "critical"};
    return level <= FLIGHTREC_LEVEL_CRITICAL ? names[level] : NULL;
}

// For comparing: a site without a level counts as info.
FREC_INLINE unsigned frec_counted_level(const struct frec_site *site)
{
    return frec_site_level(site) ? frec_site_level(site) : FLIGHTREC_LEVEL_INFO;
}

FREC_INLINE bool frec_traces_by_level(intptr_t trace)
{
    return (uintptr_t)trace - FREC_TRACE_FROM_LEVEL <= FLIGHTREC_LEVEL_CRITICAL;
}

// True if that trace value leaves the site's records unprinted.
FREC_INLINE bool frec_is_below_trace(const struct frec_site *site, intptr_t trace)
{
    intptr_t level = (intptr_t)frec_counted_level(site);
    return frec_traces_by_level(trace) && level < trace - FREC_TRACE_FROM_LEVEL;
}

#endif
