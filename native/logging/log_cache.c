// Fills the cache of log calls, and checks its guesses.
#include "log_cache.h"
#include "../store/sites.h"
#include "log_constants.h"

#include <string.h>

struct frec_log_guess frec_log_cache[1 << FREC_LOG_CACHE_BITS];

bool frec_log_texts_match(const struct frec_site *entry, const char *format, const char *file)
{
    size_t length = strlen(format);
    length -= length && format[length - 1] == '\n';
    return length < entry->text_size && !entry->text[length] &&
           memcmp(entry->text, format, length) == 0 && strcmp(entry->text + length + 1, file) == 0;
}

// Nobody waits: while another thread, or the code that a handler interrupted, has the place, the
// call goes without.
void frec_log_remember(const struct flightrec_site *site)
{
    const struct frec_site *entry = site->entry;
    if (!entry)
        return;
    const char *format = frec_is_constant(site->format) ? site->format : NULL;
    const char *file = frec_is_constant(site->file) ? site->file : NULL;
    int32_t shortcut = frec_shortcut_for(entry);
    struct frec_log_guess *guess = frec_log_guess_for(site);
    uint32_t version = FREC_LOAD(guess->version, RELAXED) & ~1U;
    if (!FREC_SWAP_IF(guess->version, version, version + 1))
        return;
    // These pair with the acquires in frec_log_cached.
    FREC_STORE(guess->entry, entry, RELEASE);
    FREC_STORE(guess->format, format, RELEASE);
    FREC_STORE(guess->file, file, RELEASE);
    FREC_STORE(guess->shortcut, shortcut, RELEASE);
    FREC_STORE(guess->version, version + 2, RELEASE);
}
