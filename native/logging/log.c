// Turns a log function's call into a record statement: it finds the site, and reads the arguments.
#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../include/flightrec.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/sites.h"
#include "../store/withheld.h"
#include "log_cache.h"
#include "log_constants.h"
#include "log_sites.h"
#include "va_arguments.h"
#include "va_text.h"

#include <errno.h>
#include <string.h>

// Debuggers and call stacks take the first frame outside this section for the statement's.
#define LOG_FUNCTION __attribute__((section("flightrec_text"), noinline))

enum {
    LOG_LONGEST_FORMAT = 4096,
    LOG_FORMATTED_ROOM = 2048, // on the stack, perhaps a signal handler's
};

FREC_INLINE struct flightrec_site log_statement(enum flightrec_level level, const char *file,
                                                int line, const char *format)
{
    unsigned known = (unsigned)level <= FLIGHTREC_LEVEL_CRITICAL ? level : FLIGHTREC_LEVEL_NONE;
    return (struct flightrec_site){.flags =
                                       (uint16_t)(FLIGHTREC_SITE_LITERAL | FLIGHTREC_SITE_WHOLE |
                                                  known << FLIGHTREC_SITE_LEVEL_SHIFT),
                                   .format = format ? format : "",
                                   .file = file ? file : "",
                                   .line = line > 0 ? (uintptr_t)line : 0};
}

// The record makes a missing entry: only there is a prepared thread kept from system calls.
FREC_INLINE void log_and_remember(recorder_info *recorder, struct flightrec_site *site,
                                  const uint64_t *words)
{
    bool is_new = !site->entry;
    flightrec_record_words(recorder, site, words);
    if (is_new)
        frec_log_site_made(site);
    frec_log_remember(site);
}

LOG_FUNCTION static void log_finished(recorder_info *recorder, struct flightrec_site *site,
                                      const char *text, size_t length)
{
    struct flightrec_blob blob = {.data = text,
                                  .size = length - (length && text[length - 1] == '\n')};
    const uint64_t word = (uintptr_t)&blob;
    site->format = "%s";
    site->arg_count = 1;
    site->kinds = FLIGHTREC_KIND_TEXT;
    const struct frec_site *entry = frec_log_cached(site);
    if (entry && entry->kinds == site->kinds) {
        site->entry = entry;
        flightrec_record_words(recorder, site, &word);
        return;
    }
    if (!frec_log_site_fits(site, FREC_ROOM_FOR_PLACES)) { // there is one of these for each level
        site->file = "";
        site->line = 0;
        site->entry = frec_find_site(site);
    }
    log_and_remember(recorder, site, &word);
}

FREC_INLINE bool log_keeps_no_strings(const recorder_info *recorder)
{
    return FREC_LOAD(recorder->flightrec_flags, RELAXED) & FREC_RECORDER_NO_STRINGS;
}

LOG_FUNCTION static void log_formatted(recorder_info *recorder, struct flightrec_site *site,
                                       va_list *arguments)
{
    char text[LOG_FORMATTED_ROOM];
    int error = errno;
    size_t length = frec_va_text(text, sizeof text, site->format, arguments);
    errno = error;
    log_finished(recorder, site, text, length);
}

FREC_INLINE void log_read_words(const struct flightrec_site *site, va_list *arguments,
                                uint64_t *words)
{
    uint64_t kinds = site->kinds;
    for (unsigned i = 0; i < site->arg_count; i++, kinds >>= 4)
        words[i] = frec_va_word(arguments, kinds & 15);
}

LOG_FUNCTION static void log_uncached(recorder_info *recorder, struct flightrec_site *site,
                                      va_list *arguments)
{
    const struct frec_store *store = frec_store();
    size_t length = strlen(site->format);
    if (store && length <= LOG_LONGEST_FORMAT && frec_va_describe(site, store->custom_letters) &&
        frec_log_site_fits(site, FREC_ROOM_FOR_FORMATS)) {
        uint64_t words[FREC_MAX_ARGS];
        log_read_words(site, arguments, words);
        log_and_remember(recorder, site, words);
    } else if (strchr(site->format, '%') && !log_keeps_no_strings(recorder)) {
        log_formatted(recorder, site, arguments);
    } else {
        log_finished(recorder, site, site->format, length);
    }
}

FREC_INLINE void log_arguments(recorder_info *recorder, struct flightrec_site *site,
                               va_list *arguments)
{
    // A format that was made at run time is a string like any other.
    if (FREC_UNLIKELY(log_keeps_no_strings(recorder)) && !frec_is_literal(site->format)) {
        log_finished(recorder, site, frec_withheld_text, FREC_WITHHELD_LENGTH);
        return;
    }
    const struct frec_site *entry = frec_log_cached(site);
    if (FREC_UNLIKELY(!entry || entry->kinds == FLIGHTREC_KIND_TEXT)) {
        log_uncached(recorder, site, arguments);
        return;
    }
    uint64_t words[FREC_MAX_ARGS];
    site->entry = entry;
    site->arg_count = entry->arg_count;
    site->kinds = entry->kinds;
    words[0] = words[1] = words[2] = words[3] = 0;
    log_read_words(site, arguments, words);
    if (site->arg_count > FREC_SLOT_ARGS)
        flightrec_record_words(recorder, site, words);
    else
        flightrec_record_timed4(recorder, site, words[0], words[1], words[2], words[3]);
}

LOG_FUNCTION void flightrec_logv(recorder_info *recorder, enum flightrec_level level,
                                 const char *file, int line, const char *format, va_list arguments)
{
    if (!recorder || !FLIGHTREC_ENABLED_(recorder))
        return;
    struct flightrec_site site = log_statement(level, file, line, format);
    va_list own;
    va_copy(own, arguments);
    log_arguments(recorder, &site, &own);
    va_end(own);
}

LOG_FUNCTION void flightrec_logf(recorder_info *recorder, enum flightrec_level level,
                                 const char *file, int line, const char *format, ...)
{
    if (!recorder || !FLIGHTREC_ENABLED_(recorder))
        return;
    struct flightrec_site site = log_statement(level, file, line, format);
    va_list arguments;
    va_start(arguments, format);
    log_arguments(recorder, &site, &arguments);
    va_end(arguments);
}

LOG_FUNCTION void flightrec_log_text(recorder_info *recorder, enum flightrec_level level,
                                     const char *file, int line, const char *text, size_t length)
{
    if (!recorder || !FLIGHTREC_ENABLED_(recorder))
        return;
    struct flightrec_site site = log_statement(level, file, line, NULL);
    if (text == frec_withheld_text) // the length is the secret's
        length = FREC_WITHHELD_LENGTH;
    log_finished(recorder, &site, text ? text : "", text ? length : 0);
}
