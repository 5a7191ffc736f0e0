// flightrec: a flight recorder that is read from the debugger.
// This is the interface of c3d/recorder; flightrec.h adds our own.

// Variadic macros are an extension in C++98, and no other pragma keeps GCC from saying so.
#if defined(__cplusplus) && __cplusplus < 201103L
#pragma GCC system_header
#endif

// The macros in lower case, which flightrec.hpp leaves out. They stand outside the guard, so that
// a file that includes both headers has them in either order.
#if !defined(FLIGHTREC_NO_LOWER_CASE_) && !defined(RECORDER_LOWER_CASE_)
#define RECORDER_LOWER_CASE_
#include "recorder_ring.h"
#define recorder_order (*flightrec_order_counter_())
#ifndef FLIGHTREC_NO_SHORT_NAMES
#define record(name, ...)                                                                          \
    FLIGHTREC_STATEMENT_(0, &FLIGHTREC_OBJECT_(recorder_info_for_##name, name), __VA_ARGS__)
#define record_fast(name, ...)                                                                     \
    FLIGHTREC_FAST_STATEMENT_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name), __VA_ARGS__)
#endif
#endif

#ifndef RECORDER_H
#define RECORDER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recorder_names.h"
#include "recorder_ring.h"
#include "recorder_statement.h"

#define RECORDER_VERSION(major, minor, patch) ((major) * 65536 + (minor) * 256 + (patch))
#define RECORDER_VERSION_MAJOR(version) (((version) >> 16) & 255)
#define RECORDER_VERSION_MINOR(version) (((version) >> 8) & 255)
#define RECORDER_VERSION_PATCH(version) ((version) & 255)
#define RECORDER_CURRENT_VERSION RECORDER_VERSION(1, 2, 3)

#if __SIZEOF_POINTER__ > 4
#define RECORDER_64BIT 1
#define RECORDER_CHAN_MAGIC 0xC0DABABFU
#else
#define RECORDER_64BIT 0
#define RECORDER_CHAN_MAGIC 0xC0DABABEU
#endif
#ifndef RECORDER_HZ
#define RECORDER_HZ (RECORDER_64BIT ? 1000000 : 1000)
#endif

#define RECORDER_STRING(text) FLIGHTREC_STRING_(text)
#define FLIGHTREC_STRING_(text) #text
#define RECORDER_SOURCE_FUNCTION __func__
#define RECORDER_SOURCE_LOCATION __FILE__ ":" RECORDER_STRING(__LINE__) ":"
#define RECORDER_CONSTRUCTOR __attribute__((constructor))

#ifdef __cplusplus
#define FLIGHTREC_CAST_(type, value) static_cast<type>(value)
extern "C" {
#else
#define FLIGHTREC_CAST_(type, value) ((type)(value))
#endif

// ---------------------------------------------------------------- recorders and tweaks

typedef struct recorder_entry {
    const char *format;
    uintptr_t order, timestamp;
    const char *where;
    uintptr_t args[4];
} recorder_entry;

// The records themselves are in memory that the library maps when they first come.
typedef struct recorder_info {
    intptr_t trace;
    const char *name;
    const char *description;
    struct recorder_info *next;
    struct recorder_chan *exported[12];
    recorder_ring_t ring; // only `size` has a meaning
    void *flightrec_entry;
    uint32_t flightrec_cache_index;
    uint16_t flightrec_scheme;
    uint16_t flightrec_flags;
} recorder_info;

typedef struct recorder_tweak {
    intptr_t trace;
    const char *name;
    const char *description;
    struct recorder_tweak *next;
    void *flightrec_entry;
    uintptr_t flightrec_flags;
} recorder_tweak;

recorder_info *recorder_list(void);
void recorder_activate(recorder_info *info);
void recorder_tweak_activate(recorder_tweak *tweak);
void flightrec_deactivate_(recorder_info *info);
void flightrec_tweak_deactivate_(recorder_tweak *tweak);
void flightrec_activate_(recorder_info *info);
void flightrec_tweak_activate_(recorder_tweak *tweak);

#define FLIGHTREC_LIFETIME_(object, activate, deactivate)                                          \
    __attribute__((constructor(102),                                                               \
                   no_instrument_function)) static void flightrec_##object##_loaded(void)          \
    {                                                                                              \
        activate(&(object));                                                                       \
    }                                                                                              \
    __attribute__((destructor(102),                                                                \
                   no_instrument_function)) static void flightrec_##object##_unloaded(void)        \
    {                                                                                              \
        deactivate(&(object));                                                                     \
    }

// Some warnings want a declaration before each definition, and another objects to a second one.
// clang-format off
#define FLIGHTREC_DECLARE_AGAIN_(type, object)                                                     \
    _Pragma("GCC diagnostic push")                                                                 \
    _Pragma("GCC diagnostic ignored \"-Wredundant-decls\"")                                        \
    extern type object;                                                                            \
    _Pragma("GCC diagnostic pop")
// clang-format on

#define FLIGHTREC_DEFINE_(object, name, size, text, scheme, flags)                                 \
    FLIGHTREC_DECLARE_AGAIN_(recorder_info, object)                                                \
    FLIGHTREC_LIFETIME_(object, flightrec_activate_, flightrec_deactivate_)                        \
    recorder_info object = {0,                                                                     \
                            name,                                                                  \
                            text,                                                                  \
                            FLIGHTREC_NULL_,                                                       \
                            {FLIGHTREC_NULL_},                                                     \
                            {size, sizeof(recorder_entry), 0, 0, 0, 0},                            \
                            FLIGHTREC_NULL_,                                                       \
                            0,                                                                     \
                            scheme,                                                                \
                            flags}
#define FLIGHTREC_DEFINE_TWEAK_(object, name, value, text, flags)                                  \
    FLIGHTREC_DECLARE_AGAIN_(recorder_tweak, object)                                               \
    recorder_tweak object = {value, name, text, FLIGHTREC_NULL_, FLIGHTREC_NULL_, flags};          \
    FLIGHTREC_LIFETIME_(object, flightrec_tweak_activate_, flightrec_tweak_deactivate_)

#define RECORDER(name, size, text)                                                                 \
    FLIGHTREC_DEFINE_(FLIGHTREC_OBJECT_(recorder_info_for_##name, name),                           \
                      FLIGHTREC_NAME_(#name, name), size, text, 0, 0)
#define RECORDER_DEFINE(name, size, text)                                                          \
    FLIGHTREC_DEFINE_(FLIGHTREC_OBJECT_(recorder_info_for_##name, name),                           \
                      FLIGHTREC_NAME_(#name, name), size, text, 0, 0)
#define RECORDER_DECLARE(name)                                                                     \
    extern recorder_info FLIGHTREC_OBJECT_(recorder_info_for_##name, name)
#define RECORDER_TWEAK_DEFINE(name, value, text)                                                   \
    FLIGHTREC_DEFINE_TWEAK_(FLIGHTREC_OBJECT_(recorder_info_for_##name, name),                     \
                            FLIGHTREC_NAME_(#name, name), value, text, 0)
#define RECORDER_TWEAK_DECLARE(name)                                                               \
    extern recorder_tweak FLIGHTREC_OBJECT_(recorder_info_for_##name, name)
#define RECORDER_INFO(name) (&FLIGHTREC_OBJECT_(recorder_info_for_##name, name))
#define RECORDER_TRACE(name) FLIGHTREC_VALUE_OF_(FLIGHTREC_OBJECT_(recorder_info_for_##name, name))
#define RECORDER_TWEAK(name) FLIGHTREC_VALUE_OF_(FLIGHTREC_OBJECT_(recorder_info_for_##name, name))
#define RECORDER_ENABLED(name)                                                                     \
    FLIGHTREC_ENABLED_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name))

// Keeps the compiler from reading a value once for a whole loop: a debugger may change it.
FLIGHTREC_INLINE_ intptr_t *flightrec_reread_(intptr_t *value)
{
    __asm__ volatile("" : "+m"(*value));
    return value;
}
// Outside a function, whose name is then empty, the value's address stays a constant.
#define FLIGHTREC_VALUE_OF_(object)                                                                \
    (*(__extension__(*__builtin_FUNCTION() ? flightrec_reread_(&(object).trace) : &(object).trace)))

// ---------------------------------------------------------------- recording

#define RECORD(name, ...)                                                                          \
    FLIGHTREC_STATEMENT_(0, &FLIGHTREC_OBJECT_(recorder_info_for_##name, name), __VA_ARGS__)
#define RECORD_ALWAYS(name, ...)                                                                   \
    FLIGHTREC_CALL_(flightrec_record_timed, 0, &FLIGHTREC_OBJECT_(recorder_info_for_##name, name), \
                    __VA_ARGS__)
#define RECORD_FAST(name, ...)                                                                     \
    FLIGHTREC_FAST_STATEMENT_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name), __VA_ARGS__)
#define RECORD_FAST_ALWAYS(name, ...)                                                              \
    FLIGHTREC_CALL_(flightrec_record_fast, FLIGHTREC_SITE_FAST,                                    \
                    &FLIGHTREC_OBJECT_(recorder_info_for_##name, name), __VA_ARGS__)

#define RECORD_0 RECORD
#define RECORD_1 RECORD
#define RECORD_2 RECORD
#define RECORD_3 RECORD
#define RECORD_4 RECORD
#define RECORD_5 RECORD
#define RECORD_6 RECORD
#define RECORD_7 RECORD
#define RECORD_8 RECORD
#define RECORD_9 RECORD
#define RECORD_10 RECORD
#define RECORD_11 RECORD
#define RECORD_12 RECORD
#define RECORD_FAST_0 RECORD_FAST
#define RECORD_FAST_1 RECORD_FAST
#define RECORD_FAST_2 RECORD_FAST
#define RECORD_FAST_3 RECORD_FAST
#define RECORD_FAST_4 RECORD_FAST
#define RECORD_FAST_5 RECORD_FAST
#define RECORD_FAST_6 RECORD_FAST
#define RECORD_FAST_7 RECORD_FAST
#define RECORD_FAST_8 RECORD_FAST
#define RECORD_FAST_9 RECORD_FAST
#define RECORD_FAST_10 RECORD_FAST
#define RECORD_FAST_11 RECORD_FAST
#define RECORD_FAST_12 RECORD_FAST

// The word that stands for a value in recorder_append. A 32-bit word holds a double as a float.
#define RECORDER_ARG(value)                                                                        \
    (__extension__ flightrec_classic_word_(FLIGHTREC_KIND_(value), FLIGHTREC_WORD_(value)))
FLIGHTREC_INLINE_ uintptr_t flightrec_classic_word_(uint64_t kind, uint64_t word)
{
#if RECORDER_64BIT
    (void)kind;
    return word;
#else
    uintptr_t narrow = FLIGHTREC_CAST_(uintptr_t, word);
    if (kind == FLIGHTREC_KIND_DOUBLE) {
        double real;
        float single;
        __builtin_memcpy(&real, &word, sizeof real);
        single = FLIGHTREC_CAST_(float, real);
        __builtin_memcpy(&narrow, &single, sizeof narrow);
    }
    return narrow;
#endif
}

// Recording without the macros. `format` may start with "file:line:".
#define FLIGHTREC_FOUR_WORDS_ uintptr_t, uintptr_t, uintptr_t, uintptr_t
#define FLIGHTREC_DECLARE_APPEND_(name)                                                            \
    ringidx_t name(recorder_info *info, const char *function, const char *format,                  \
                   FLIGHTREC_FOUR_WORDS_);                                                         \
    ringidx_t name##2(recorder_info * info, const char *function, const char *format,              \
                      FLIGHTREC_FOUR_WORDS_, FLIGHTREC_FOUR_WORDS_);                               \
    ringidx_t name##3(recorder_info * info, const char *function, const char *format,              \
                      FLIGHTREC_FOUR_WORDS_, FLIGHTREC_FOUR_WORDS_, FLIGHTREC_FOUR_WORDS_)
FLIGHTREC_DECLARE_APPEND_(recorder_append);
FLIGHTREC_DECLARE_APPEND_(recorder_append_fast);

// Prints and exports an entry as if it had just been recorded.
void recorder_trace_entry(recorder_info *info, recorder_entry *entry);

// The next order number. All instances in a process share it.
uintptr_t *flightrec_order_counter_(void);

#ifndef recorder_tick
uintptr_t recorder_tick(void);
#endif

// ---------------------------------------------------------------- timing

// One pair of timing macros, for all threads. Times are in ticks.
struct flightrec_timing_ {
    uintptr_t started, since, busy, passes, amount, total;
};
struct flightrec_timing_report_ {
    double amount_rate, pass_rate, microseconds;
    uintptr_t total;
};
// Counts a pass. True, with `report` filled in, if the interval that `trace` gives is over.
bool flightrec_timing_pass_(struct flightrec_timing_ *timing, intptr_t trace, uintptr_t hertz,
                            uintptr_t start, uintptr_t end, uintptr_t amount,
                            struct flightrec_timing_report_ *report);

#define RECORD_TIMING_BEGIN(name)                                                                  \
    do {                                                                                           \
        uintptr_t flightrec_start_of_##name = recorder_tick();

#define RECORD_TIMING_END(name, operation, unit, amount)                                           \
    {                                                                                              \
        FLIGHTREC_STATIC_TOTALS_;                                                                  \
        struct flightrec_timing_report_ flightrec_report_;                                         \
        if (flightrec_timing_pass_(                                                                \
                &flightrec_totals_,                                                                \
                *flightrec_reread_(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name).trace),      \
                RECORDER_HZ, flightrec_start_of_##name, recorder_tick(),                           \
                FLIGHTREC_CAST_(uintptr_t, amount), &flightrec_report_))                           \
            FLIGHTREC_STATEMENT_(0, &FLIGHTREC_OBJECT_(recorder_info_for_##name, name),            \
                                 operation " %.2f " unit "/s, total %lu, %.2f loops/s, "           \
                                           "avg duration %.2f us, ",                               \
                                 flightrec_report_.amount_rate, flightrec_report_.total,           \
                                 flightrec_report_.pass_rate, flightrec_report_.microseconds);     \
    }                                                                                              \
    }                                                                                              \
    while (0)

// ---------------------------------------------------------------- dumping

typedef size_t (*recorder_type_fn)(intptr_t trace, const char *format, char *buffer, size_t length,
                                   uintptr_t data);
typedef unsigned (*recorder_show_fn)(const char *text, size_t length, void *output);
typedef void (*recorder_format_fn)(recorder_show_fn show, void *output, const char *label,
                                   const char *location, uintptr_t order, uintptr_t timestamp,
                                   const char *message);

unsigned recorder_dump(void);
unsigned recorder_dump_for(const char *pattern);
unsigned recorder_sort(const char *pattern, recorder_format_fn format, recorder_show_fn show,
                       void *output);
void recorder_background_dump(const char *pattern);
void recorder_background_dump_stop(void);
unsigned recorder_indent(void);

void *recorder_configure_output(void *output);
recorder_show_fn recorder_configure_show(recorder_show_fn show);
recorder_format_fn recorder_configure_format(recorder_format_fn format);
recorder_type_fn recorder_configure_type(uint8_t letter, recorder_type_fn conversion);

// ---------------------------------------------------------------- traces and signals

enum { RECORDER_TRACE_OK, RECORDER_TRACE_INVALID_NAME, RECORDER_TRACE_INVALID_VALUE };

int recorder_trace_set(const char *specification);
void recorder_dump_on_signal(int signal);
void recorder_dump_on_common_signals(unsigned add, unsigned remove);

#ifdef __cplusplus
}
#endif

RECORDER_DECLARE(recorder_traces);
RECORDER_DECLARE(recorder_signals);
RECORDER_DECLARE(recorders); // as in the original, nothing defines it

#include "recorder_channels.h"

#ifdef RECORDER_STANDALONE_PRINTF
// First, because it declares printf. The recorder is weak, since every file defines it.
#include <stdio.h>
extern __attribute__((weak)) recorder_info recorder_info_for_printf;
RECORDER(printf, 32, "Calls of printf");
#undef printf
#define printf(...) FLIGHTREC_STATEMENT_(0, &recorder_info_for_printf, __VA_ARGS__)
#endif

// The name of a statement's own variable, where that is declared. Compilers warn when it hides that
// of an enclosing statement, and of a static one in a C function that is inline but not static,
// since each file may get its own. Neither does any harm. They spare what a system header names, so
// this comes last, and nothing else of the header is spared.
#if __INCLUDE_LEVEL__
#pragma GCC system_header
#endif
#define FLIGHTREC_OWN_(name) flightrec_##name##_
#if defined(__clang__) && !defined(__cplusplus)
// clang-format off
#define FLIGHTREC_STATIC_(tag, name)                                                               \
    _Pragma("clang diagnostic push")                                                               \
    _Pragma("clang diagnostic ignored \"-Wstatic-local-in-inline\"")                               \
    static struct tag FLIGHTREC_OWN_(name) _Pragma("clang diagnostic pop")
// clang-format on
#define FLIGHTREC_STATIC_SITE_ FLIGHTREC_STATIC_(flightrec_site, site)
#define FLIGHTREC_STATIC_TOTALS_ FLIGHTREC_STATIC_(flightrec_timing_, totals)
#else
#define FLIGHTREC_STATIC_SITE_ static struct flightrec_site flightrec_site_
#define FLIGHTREC_STATIC_TOTALS_ static struct flightrec_timing_ flightrec_totals_
#endif

#endif
