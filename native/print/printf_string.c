// Strings, wide characters and error numbers.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/memory.h"
#include "../base/printf_parse.h"
#include "../base/text.h"
#include "printf.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 32)
#define STRING_ERROR_TEXT(number) strerrordesc_np(number)
#define STRING_ERROR_NAME(number) strerrorname_np(number)
#else
// What is built with an older glibc may run with a newer one. Without these, strerror is a look-up
// in a table, unless the program has chosen a language for messages.
__attribute__((weak, visibility("default"))) const char *strerrordesc_np(int),
    *strerrorname_np(int);
#define STRING_ERROR_TEXT(number)                                                                  \
    (strerrordesc_np                   ? strerrordesc_np(number)                                   \
     : (unsigned)(number) <= EHWPOISON ? strerror(number)                                          \
                                       : NULL)
#define STRING_ERROR_NAME(number) (strerrorname_np ? strerrorname_np(number) : NULL)
#endif

enum { STRING_PAGE = 4096 }; // no machine's pages are smaller

void frec_put_wide_character(struct frec_text *text, uint32_t code)
{
    static const unsigned char lead[] = {0, 0xC0, 0xE0, 0xF0};
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        code = 0xFFFD;
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    frec_text_byte(text, (char)(lead[following] | code >> (6 * following)));
    while (following--)
        frec_text_byte(text, (char)(0x80 | (code >> (6 * following) & 0x3F)));
}

// True if the limit, which never splits a character, was reached.
static bool string_put_wide(struct frec_text *text, struct frec_bytes string, size_t limit)
{
    size_t start = text->length;
    uint32_t code;
    for (size_t at = 0; at + sizeof code <= string.size; at += sizeof code) {
        size_t before = text->length;
        memcpy(&code, (const char *)string.bytes + at, sizeof code);
        frec_put_wide_character(text, code);
        if (text->length - start > limit) {
            text->length = before;
            return true;
        }
    }
    return text->length - start == limit;
}

void frec_put_string(struct frec_text *text, struct frec_bytes string, bool wide,
                     struct frec_field field)
{
    size_t start = text->length;
    size_t limit = field.precision == FREC_ABSENT ? SIZE_MAX : (size_t)field.precision;
    bool enough = string.size >= limit;
    if (wide)
        enough = string_put_wide(text, string, limit);
    else
        frec_text_add(text, string.bytes, enough ? limit : string.size);
    if (string.cut && !enough)
        frec_text_string(text, "...");
    frec_pad(text, start, field);
}

void frec_put_blob(struct frec_text *text, struct frec_bytes blob)
{
    for (size_t i = 0; i < blob.size; i++)
        frec_text_number(text, ((const unsigned char *)blob.bytes)[i], 16, 2);
    frec_text_string(text, blob.cut ? "..." : "");
}

void frec_put_error(struct frec_text *text, int number, struct frec_field field)
{
    bool by_name = field.flags & FREC_FLAG_ALTERNATE;
    const char *known = by_name ? STRING_ERROR_NAME(number) : STRING_ERROR_TEXT(number);
    uint64_t magnitude = (uint64_t)(number < 0 ? -(int64_t)number : number);
    if (known) {
        frec_put_string(text, (struct frec_bytes){known, strlen(known), false}, false, field);
    } else if (by_name) {
        frec_put_integer(text, magnitude, number < 0, 'd', field);
    } else {
        char room[32];
        struct frec_text unknown = FREC_TEXT_IN(room);
        frec_text_string(&unknown, number < 0 ? "Unknown error -" : "Unknown error ");
        frec_text_number(&unknown, magnitude, 10, 1);
        frec_put_string(text, (struct frec_bytes){room, unknown.length, false}, false, field);
    }
}

static bool string_is_readable(struct frec_readable *readable, uintptr_t address)
{
    uintptr_t page = address / STRING_PAGE;
    uintptr_t *known = &readable->pages[page % (sizeof readable->pages / sizeof *known)];
    if (!page || *known == page)
        return page != 0;
    if (!frec_can_read(address))
        return false;
    *known = page;
    return true;
}

// The bytes before the terminator, or `size` if there is none among them.
static size_t string_span(const char *bytes, size_t size, bool wide)
{
    if (!wide)
        return strnlen(bytes, size);
    size_t at = 0;
    while (at < size && (bytes[at] || bytes[at + 1] || bytes[at + 2] || bytes[at + 3]))
        at += sizeof(uint32_t);
    return at;
}

struct frec_bytes frec_string_at(struct frec_readable *readable, uintptr_t address, bool wide,
                                 int precision)
{
    size_t unit = wide ? sizeof(uint32_t) : 1;
    size_t limit = precision == FREC_ABSENT ? SIZE_MAX : (size_t)precision * unit;
    const char *bytes = (const char *)address; // NOLINT(performance-no-int-to-ptr)
    struct frec_bytes string = {.bytes = bytes};
    while (string.size < limit) {
        uintptr_t next = address + string.size;
        if (address % unit || !string_is_readable(readable, next))
            return (struct frec_bytes){0};
        size_t in_page = STRING_PAGE - next % STRING_PAGE;
        size_t wanted = limit - string.size < in_page ? limit - string.size : in_page;
        size_t found = string_span(bytes + string.size, wanted, wide);
        string.size += found;
        if (found < wanted)
            break;
    }
    return string;
}
