// Feeds a va_list to the renderer, one conversion at a time.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "va_text.h"
#include "../print/printf.h"
#include "../store/withheld.h"
#include "va_arguments.h"

#include <errno.h>
#include <wchar.h>

// Arguments that are taken in turn have no limit. Only these can be passed over, as %9$d does.
enum { VA_MOST_POSITIONS = 256 };
// The arguments of the message that each conversion becomes.
enum { VA_WIDTH, VA_PRECISION, VA_VALUE, VA_PARTS };

struct va_cursor {
    va_list *start, rest;
    int next; // the position of the first in `rest`
    uint8_t types[VA_MOST_POSITIONS];
};

// Renumbers `argument` as `part`, and reads it into that word.
static bool va_fetch(struct va_cursor *cursor, int *argument, unsigned type, uint64_t *words,
                     int part)
{
    if (*argument == FREC_ABSENT)
        return true;
    if (*argument < cursor->next) {
        va_end(cursor->rest);
        va_copy(cursor->rest, *cursor->start);
        cursor->next = 0;
    }
    for (; cursor->next <= *argument; cursor->next++) {
        bool wanted = cursor->next == *argument;
        if (cursor->next < VA_MOST_POSITIONS ? !cursor->types[cursor->next] : !wanted)
            return false;
        words[part] = frec_va_word(&cursor->rest, wanted ? type : cursor->types[cursor->next]);
    }
    *argument = part;
    return true;
}

static size_t va_room(const struct frec_text *text)
{
    return text->starved ? 0 : text->capacity - text->length;
}

// As much as fits, where frec_text_add would add all or nothing.
static void va_add(struct frec_text *text, const char *bytes, size_t size)
{
    size_t kept = size < va_room(text) ? size : va_room(text);
    frec_text_add(text, bytes, kept);
    text->starved |= kept < size;
}

// With a precision, the string need not end within it: never look further.
static struct frec_bytes va_string(const struct frec_conversion *conversion, const uint64_t *words,
                                   size_t room)
{
    int32_t precision = conversion->precision_argument == FREC_ABSENT
                            ? conversion->field.precision
                            : (int32_t)words[VA_PRECISION];
    size_t most = precision >= 0 && (size_t)precision < room ? (size_t)precision : room;
    const void *string = (const void *)(uintptr_t)words[VA_VALUE];
    if (string == frec_withheld_text)
        return (struct frec_bytes){string, FREC_WITHHELD_LENGTH, false};
    size_t size =
        conversion->wide ? wcsnlen(string, most) * sizeof(wchar_t) : strnlen(string, most);
    return (struct frec_bytes){string, size, false};
}

static bool va_convert(struct frec_text *text, struct va_cursor *cursor,
                       struct frec_conversion *conversion, int error)
{
    uint64_t words[VA_PARTS] = {0};
    unsigned type = frec_va_type(conversion);
    if (!frec_va_is_known(conversion) ||
        !va_fetch(cursor, &conversion->width_argument, FLIGHTREC_KIND_INT32, words, VA_WIDTH) ||
        !va_fetch(cursor, &conversion->precision_argument, FLIGHTREC_KIND_INT32, words,
                  VA_PRECISION) ||
        !va_fetch(cursor, &conversion->argument, type, words, VA_VALUE))
        return false;
    struct frec_bytes copies[VA_PARTS] = {{0}};
    uint64_t kind = type == FREC_VA_LONG_DOUBLE ? FLIGHTREC_KIND_DOUBLE : type;
    struct frec_message message = {.words = words,
                                   .kinds = kind << (4 * VA_VALUE),
                                   .count = VA_PARTS,
                                   .copies = copies,
                                   .error = error};
    if (conversion->meaning == FREC_MEANS_STRING && words[VA_VALUE]) {
        copies[VA_VALUE] = va_string(conversion, words, va_room(text));
        message.copied = 1U << VA_VALUE;
    }
    frec_render_conversion(text, &message, conversion);
    return true;
}

size_t frec_va_text(char *buffer, size_t size, const char *format, va_list *arguments)
{
    int error = errno;
    struct frec_text text = {.bytes = buffer, .capacity = size, .fixed = true};
    struct va_cursor cursor = {.start = arguments};
    frec_va_types(format, cursor.types, VA_MOST_POSITIONS);
    va_copy(cursor.rest, *arguments);

    struct frec_format_reader reader = {.custom_letters = NULL};
    struct frec_conversion conversion;
    for (const char *percent; (percent = strchr(format, '%')); format = conversion.end) {
        va_add(&text, format, (size_t)(percent - format));
        format = percent;
        frec_read_conversion(&reader, percent, &conversion);
        if (text.starved || !va_convert(&text, &cursor, &conversion, error))
            break;
    }
    va_add(&text, format, strlen(format));
    va_end(cursor.rest);
    // A string that fills the room leaves none for this last byte, and so shows as cut.
    frec_text_end(&text, 0);
    return text.length - 1;
}
