// Stored sites for calls that have no static one.
#ifndef FLIGHTREC_LOG_SITES_H
#define FLIGHTREC_LOG_SITES_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../include/flightrec.h"
#include "../store/layout.h"

#include <string.h>

#pragma GCC visibility push(hidden)

// Sites are never freed, so new ones are made only while all that logging has made take less than
// this. Those for finished text have more, to go on when formats have taken theirs.
enum { FREC_ROOM_FOR_FORMATS = 2 << 20, FREC_ROOM_FOR_PLACES = 3 << 20 };

// True if the statement has an entry already, which is filled in, or if there is room for one.
bool frec_log_site_fits(struct flightrec_site *site, size_t room);
// After the record that made the statement's entry.
void frec_log_site_made(const struct flightrec_site *site);

// ---------------------------------------------------------------- the cache

// By the addresses of format and file. An entry is only a guess, since a buffer may hold another
// text at the next call, and several calls share each place.
enum { FREC_LOG_CACHE_BITS = 12 };
extern const struct frec_site *frec_log_cache[1 << FREC_LOG_CACHE_BITS];

FREC_INLINE const struct frec_site **frec_log_cache_place(const struct flightrec_site *site)
{
    uint32_t key = (uint32_t)((uintptr_t)site->format + (uintptr_t)site->file * 61 +
                              (site->line << 16) + ((uintptr_t)site->flags << 25));
    return &frec_log_cache[key * 0x9E3779B1U >> (32 - FREC_LOG_CACHE_BITS)];
}

// An entry with the statement's format, file, line and flags; or null.
FREC_INLINE const struct frec_site *frec_log_cached(const struct flightrec_site *site)
{
    // Pairs with the release in frec_log_remember.
    const struct frec_site *entry = FREC_LOAD(*frec_log_cache_place(site), ACQUIRE);
    if (!entry || entry->line != site->line || (entry->flags & FREC_SITE_TRAITS) != site->flags)
        return NULL;
    size_t length = strlen(site->format);
    length -= length && site->format[length - 1] == '\n';
    return length < entry->text_size && !entry->text[length] &&
                   memcmp(entry->text, site->format, length) == 0 &&
                   strcmp(entry->text + length + 1, site->file) == 0
               ? entry
               : NULL;
}

FREC_INLINE void frec_log_remember(const struct flightrec_site *site)
{
    // Pairs with the acquire in frec_log_cached.
    FREC_STORE(*frec_log_cache_place(site), (const struct frec_site *)site->entry, RELEASE);
}

#pragma GCC visibility pop

#endif
