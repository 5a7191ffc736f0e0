// Reads the conversions of a printf format. No malloc, locale or stdio.
#ifndef FLIGHTREC_PRINTF_PARSE_H
#define FLIGHTREC_PRINTF_PARSE_H

#include "../include/flightrec.h"
#include "atomics.h"

#pragma GCC visibility push(hidden)

enum {
    FREC_MAX_FIELD = 4096,     // larger widths and precisions count as this
    FREC_MAX_NUMBER = 1 << 20, // but a string's precision only shortens, and may be this
    FREC_ABSENT = -1,
};

enum frec_field_flag {
    FREC_FLAG_LEFT = 1,
    FREC_FLAG_PLUS = 2,
    FREC_FLAG_SPACE = 4,
    FREC_FLAG_ALTERNATE = 8,
    FREC_FLAG_ZERO = 16,
    FREC_FLAG_IGNORED = 32, // ' and I mean nothing in the C locale
};

enum frec_meaning {
    FREC_MEANS_UNKNOWN,
    FREC_MEANS_SIGNED,
    FREC_MEANS_UNSIGNED,
    FREC_MEANS_REAL,
    FREC_MEANS_CHARACTER,
    FREC_MEANS_STRING,
    FREC_MEANS_POINTER,
    FREC_MEANS_ERROR,
    FREC_MEANS_COUNT,
    FREC_MEANS_CUSTOM,
    FREC_MEANS_PERCENT,
    FREC_MEANS_ITSELF, // no conversion after all, as in "5%, or"
};

struct frec_field {
    unsigned flags; // enum frec_field_flag
    int width;
    int precision; // or FREC_ABSENT
};

struct frec_conversion {
    const char *start, *end;
    struct frec_field field;
    int argument, width_argument, precision_argument; // from 0, or FREC_ABSENT
    enum frec_meaning meaning;
    unsigned bits; // of an integer
    char letter;
    bool wide;
    bool odd_length; // one that no string has: the t of %ts may be a custom letter
};

struct frec_format_reader {
    const unsigned char *custom_letters; // one bit for each byte value, or null
    int next_argument;
};

static inline bool frec_is_custom_letter(const unsigned char *letters, char letter)
{
    unsigned char code = (unsigned char)letter;
    return letters && code && (FREC_LOAD(letters[code / 8], RELAXED) >> (code % 8) & 1);
}

// Whether an argument's type allows that it is the address of such a string.
static inline bool frec_may_be_string(uint64_t kinds, unsigned argument, bool wide)
{
    unsigned kind = kinds >> (4 * argument) & 15;
    if (kind != FLIGHTREC_KIND_POINTER || !(kinds >> FLIGHTREC_TYPED_SHIFT_ & 1))
        return kind == FLIGHTREC_KIND_POINTER || kind == FLIGHTREC_KIND_WORD;
    return wide == (kinds >> (FLIGHTREC_NO_TEXT_SHIFT_ + argument) & 1);
}

// Reads the conversion whose % is at `percent`.
void frec_read_conversion(struct frec_format_reader *reader, const char *percent,
                          struct frec_conversion *conversion);

#pragma GCC visibility pop

#endif
