// The site of each record statement.
#ifndef FLIGHTREC_SITES_H
#define FLIGHTREC_SITES_H

#include "../include/flightrec.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

// A shortcut is the site's number. A negative one also has the place of its one string.
enum { FREC_SHORTCUT_STRING_SHIFT = 28 };
int32_t frec_shortcut_for(const struct frec_site *entry);

const struct frec_site *frec_register_site(struct flightrec_site *site, const uint64_t *args);
// The entry that an equal statement has made already, or null.
const struct frec_site *frec_find_site(const struct flightrec_site *site);
// Prepares a site whose texts are known only at run time; they are copied. False without memory.
bool flightrec_site_for(const char *format, const char *file, unsigned line, const char *function,
                        unsigned arg_count, uint64_t kinds, unsigned flags,
                        struct flightrec_site *out) __attribute__((visibility("default")));
// The site's twin, whose records withhold all that could lead to a string. Null without memory.
const struct frec_site *frec_site_without_strings(const struct frec_site *site);
// Fills in `copied`, `wide`, `precision` and FREC_SITE_ERRNO from the format and the kinds.
// `marked` has a bit for each argument that is FLIGHTREC_SECRET.
void frec_plan_site(struct frec_site *site, unsigned marked);
// Changes the plan and the kinds of a twin.
void frec_plan_without_strings(struct frec_site *site);

// Those of recorder_configure_type; null for a log call, whose format is printf's alone.
const unsigned char *frec_custom_letters_for(const struct frec_site *site);
// Null for a number that no site has.
const struct frec_site *frec_site_numbered(uint32_t number);
enum flightrec_level frec_site_level(const struct frec_site *site);
const char *frec_site_file(const struct frec_site *site);
const char *frec_site_function(const struct frec_site *site);
// Its {} format, which the types of its arguments follow; or null.
const char *frec_site_braces(const struct frec_site *site);

static inline enum flightrec_kind frec_kind(const struct frec_site *site, unsigned argument)
{
    return (enum flightrec_kind)((site->kinds >> (4 * argument)) & 15);
}

#pragma GCC visibility pop

#endif
