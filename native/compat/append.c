// The original's functions for recording without its macros. Their words have no types.
#include <errno.h>
#include <string.h>

#include "../base/atomics.h"
#include "../channels/export.h"
#include "../include/flightrec.h"
#include "../print/trace.h"
#include "../slow_path/registry.h"
#include "../slow_path/slow_path.h"
#include "../store/clock.h"
#include "../store/layout.h"
#include "../store/sites.h"
#include "../store/threads.h"

enum { APPEND_MAX_FILE = 256 };

// The original's formats start with "file:line:", and the file's name may hold a colon.
static bool append_site(const char *format, const char *function, unsigned count, unsigned flags,
                        struct flightrec_site *site)
{
    char file[APPEND_MAX_FILE] = "";
    unsigned line = 0;
    format = format ? format : "";
    for (const char *colon = format; (colon = strchr(colon, ':')); colon++) {
        size_t length = (size_t)(colon - format);
        size_t digits = strspn(colon + 1, "0123456789");
        if (!digits || colon[1 + digits] != ':')
            continue;
        size_t kept = length < sizeof file ? length : sizeof file - 1;
        memcpy(file, colon - kept, kept);
        for (size_t i = 1; i <= digits; i++)
            line = line * 10 + (unsigned)(colon[i] - '0');
        format = colon + digits + 2;
        break;
    }
    return flightrec_site_for(format, file, line, function ? function : "", count, 0, flags, site);
}

static ringidx_t append_words(recorder_info *info, const char *function, const char *format,
                              unsigned flags, unsigned count, const uint64_t *words)
{
    struct flightrec_site site;
    if (!append_site(format, function, count, flags, &site))
        return UINTPTR_MAX;
    return flightrec_record_words(info, &site, words);
}

#define APPEND_PARAMETERS(n) uintptr_t a##n, uintptr_t b##n, uintptr_t c##n, uintptr_t d##n
#define APPEND_WORDS(n) a##n, b##n, c##n, d##n
#define APPEND_DEFINE(name, flags)                                                                 \
    ringidx_t name(recorder_info *info, const char *function, const char *format,                  \
                   APPEND_PARAMETERS(1))                                                           \
    {                                                                                              \
        return append_words(info, function, format, flags, 4, (uint64_t[]){APPEND_WORDS(1)});      \
    }                                                                                              \
    ringidx_t name##2(recorder_info * info, const char *function, const char *format,              \
                      APPEND_PARAMETERS(1), APPEND_PARAMETERS(2))                                  \
    {                                                                                              \
        return append_words(info, function, format, flags, 8,                                      \
                            (uint64_t[]){APPEND_WORDS(1), APPEND_WORDS(2)});                       \
    }                                                                                              \
    ringidx_t name##3(recorder_info * info, const char *function, const char *format,              \
                      APPEND_PARAMETERS(1), APPEND_PARAMETERS(2), APPEND_PARAMETERS(3))            \
    {                                                                                              \
        return append_words(info, function, format, flags, 12,                                     \
                            (uint64_t[]){APPEND_WORDS(1), APPEND_WORDS(2), APPEND_WORDS(3)});      \
    }

APPEND_DEFINE(recorder_append, 0)
APPEND_DEFINE(recorder_append_fast, FLIGHTREC_SITE_FAST)

void recorder_trace_entry(recorder_info *info, recorder_entry *entry)
{
    int saved_errno = errno;
    struct flightrec_site site;
    struct frec_recorder *recorder = frec_entry_of(info);
    if (recorder && entry->format &&
        append_site(entry->format, entry->where, FREC_SLOT_ARGS, 0, &site)) {
        uint64_t words[] = {entry->args[0], entry->args[1], entry->args[2], entry->args[3]};
        struct frec_call call = {.info = info,
                                 .recorder = recorder,
                                 .site = site.entry,
                                 .args = words,
                                 .caller = __builtin_return_address(0),
                                 .order = entry->order,
                                 .ticks = frec_ticks_now(),
                                 .thread_id = frec_thread_id(),
                                 .error = saved_errno};
        const struct frec_segment *hint = NULL;
        struct frec_time time = frec_time_of(call.ticks, &hint);
        int64_t elapsed_ns = (int64_t)((double)entry->timestamp * (1e9 / RECORDER_HZ));
        time.wall_ns += elapsed_ns - time.elapsed_ns;
        time.elapsed_ns = elapsed_ns;
        if (FREC_LOAD(info->trace, RELAXED) != (intptr_t)RECORDER_CHAN_MAGIC)
            frec_print_trace_at(&call, time);
        frec_export_record(&call);
    }
    errno = saved_errno;
}
