// From the addresses in a call to its stored site, without parsing the format again.
#ifndef FLIGHTREC_LOG_CACHE_H
#define FLIGHTREC_LOG_CACHE_H

#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../include/flightrec.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// Only a guess: calls share each place, and a buffer may hold another text at the next call.
struct frec_log_guess {
    _Alignas(32) uint32_t version; // odd while the rest changes
    int32_t shortcut;
    const struct frec_site *entry;
    const char *format, *file; // null unless the texts there can never change
};

enum { FREC_LOG_CACHE_BITS = 12 };
extern struct frec_log_guess frec_log_cache[1 << FREC_LOG_CACHE_BITS];

FREC_INLINE struct frec_log_guess *frec_log_guess_for(const struct flightrec_site *site)
{
    uint32_t key = (uint32_t)((uintptr_t)site->format + (uintptr_t)site->file * 61 +
                              (site->line << 16) + ((uintptr_t)site->flags << 25));
    return &frec_log_cache[key * 0x9E3779B1U >> (32 - FREC_LOG_CACHE_BITS)];
}

bool frec_log_texts_match(const struct frec_site *entry, const char *format, const char *file);
void frec_log_remember(const struct flightrec_site *site);

// An entry with the statement's format, file, line and flags, or null. Fills in its shortcut.
FREC_INLINE const struct frec_site *frec_log_cached(struct flightrec_site *site)
{
    // These pair with the releases in frec_log_remember: who sees a new field sees a new version.
    const struct frec_log_guess *guess = frec_log_guess_for(site);
    uint32_t version = FREC_LOAD(guess->version, ACQUIRE);
    const struct frec_site *entry = FREC_LOAD(guess->entry, ACQUIRE);
    bool is_constant = FREC_LOAD(guess->format, ACQUIRE) == site->format &&
                       FREC_LOAD(guess->file, ACQUIRE) == site->file;
    site->shortcut = FREC_LOAD(guess->shortcut, ACQUIRE);
    if (FREC_UNLIKELY(FREC_LOAD(guess->version, RELAXED) != (version & ~1U) || !entry ||
                      entry->line != site->line ||
                      (entry->flags & FREC_SITE_TRAITS) != site->flags))
        return NULL;
    return is_constant || frec_log_texts_match(entry, site->format, site->file) ? entry : NULL;
}

#pragma GCC visibility pop

#endif
