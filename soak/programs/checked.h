// Records that prove themselves whole: every argument follows from the first three, which are the
// writer, its count, and a record that was finished before. soak/checked.py is the reader's side.
#ifndef CHECKED_H
#define CHECKED_H

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "flightrec.h"

enum shape { PLAIN, FAST, STRING, LONG, LOGGED };
enum { COUNT_BITS = 40, TEXT_ROOM = 40 };

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (dprintf(2, "%s:%d: %s\n", __FILE__, __LINE__, #condition), _exit(1)))

static inline uint64_t seal_of(uint64_t writer, uint64_t count, uint64_t cause)
{
    uint64_t mixed = ((writer << COUNT_BITS | count) + 3 * cause) * UINT64_C(0x9E3779B97F4A7C15);
    return mixed ^ mixed >> 29;
}

// Three bytes of the seal as letters, repeated to a length of 6 to 37.
static inline size_t text_of(uint64_t seal, char *text)
{
    size_t length = 6 + (seal >> 59);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(i < 6 ? 'a' + (seal >> 4 * i & 15) : (uint64_t)text[i - 6]);
    text[length] = 0;
    return length;
}

// Mostly plain, as in real programs. Fast ones are rare: a reader searches all lanes to time one.
static inline enum shape shape_of(uint64_t seal)
{
    unsigned lot = seal >> 32 & 255;
    return lot < 16 ? LONG : lot < 32 ? STRING : lot < 48 ? LOGGED : lot == 48 ? FAST : PLAIN;
}

// Critical ones are rare, so that they can be incidents.
static inline enum flightrec_level level_of(uint64_t seal)
{
    unsigned lot = seal >> 40 & 1023;
    if (shape_of(seal) != LOGGED)
        return FLIGHTREC_LEVEL_NONE;
    return lot ? (enum flightrec_level)(FLIGHTREC_LEVEL_TRACE + lot % 5) : FLIGHTREC_LEVEL_CRITICAL;
}

__attribute__((format(printf, 3, 4), unused)) static void
own_log(recorder_info *to, enum flightrec_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flightrec_logv(to, level, __FILE__, __LINE__, format, arguments);
    va_end(arguments);
}

// A format that is no literal is looked up by its text.
static inline void write_logged(recorder_info *to, uint64_t writer, uint64_t count, uint64_t cause,
                                const char *text)
{
    enum flightrec_level level = level_of(seal_of(writer, count, cause));
    char format[] = "%lu %lu %lx %s logged";
    if (count % 2)
        own_log(to, level, format, writer, count, cause, text);
    else
        flightrec_logf(to, level, __FILE__, __LINE__, "%lu %lu %lx %s logged", writer, count, cause,
                       text);
}

__attribute__((noinline, unused)) static void write_shaped(recorder_info *to, enum shape shape,
                                                           uint64_t writer, uint64_t count,
                                                           uint64_t cause, const char *text)
{
    uint64_t seal = seal_of(writer, count, cause);
    if (shape == PLAIN)
        flightrec_record(to, "%lu %lu %lx %lx", writer, count, cause, seal + 3);
    else if (shape == FAST)
        FLIGHTREC_FAST_STATEMENT_(to, "%lu %lu %lx %lx", writer, count, cause, seal + 3);
    else if (shape == STRING)
        flightrec_record(to, "%lu %lu %lx %s", writer, count, cause, text);
    else if (shape == LOGGED)
        write_logged(to, writer, count, cause, text);
    else
        flightrec_record(to, "%lu %lu %lx %lx %lx %lx %lx %s %lx %lx %lx %lx", writer, count, cause,
                         seal + 3, seal + 4, seal + 5, seal + 6, text, seal + 8, seal + 9,
                         seal + 10, seal + 11);
}

static inline void write_checked(recorder_info *to, uint64_t writer, uint64_t count, uint64_t cause)
{
    char text[TEXT_ROOM];
    uint64_t seal = seal_of(writer, count, cause);
    enum shape shape = shape_of(seal);
    if (shape >= STRING)
        text_of(seal, text);
    write_shaped(to, shape, writer, count, cause, text);
}

#endif
