// printf for recorded arguments, with glibc's results. py/flightrec/printf/ is its twin, and both
// give the same bytes. No malloc, locale or stdio: it runs in the crash handler. errno may change.
#ifndef FLIGHTREC_PRINTF_H
#define FLIGHTREC_PRINTF_H

#include "internal.h"
#include "text.h"

#pragma GCC visibility push(hidden)

// ---------------------------------------------------------------- printf_parse.c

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

// ---------------------------------------------------------------- printf_render.c

// A string or blob as the record kept it. `bytes` is null once it is overwritten.
struct frec_bytes {
    const void *bytes;
    size_t size;
    bool cut;
};

// Pages that were found readable; it starts zeroed, and must not be kept for long.
struct frec_readable {
    uintptr_t pages[16];
};

struct frec_message {
    const char *format;
    const uint64_t *words;
    uint64_t kinds;
    unsigned count;
    unsigned copied; // bit n: argument n is copies[n], not words[n]
    const struct frec_bytes *copies;
    int error;
    intptr_t trace; // not 0 while the statement runs, and its pointers are good
    const unsigned char *custom_letters;
    const recorder_type_fn *custom_conversions;
    struct frec_readable *readable;
};

void frec_render(struct frec_text *text, const struct frec_message *message);

// ---------------------------------------------------------------- printf_number.c

// Fills the field that began at `start` with spaces.
void frec_pad(struct frec_text *text, size_t start, struct frec_field field);
// `letter` is a conversion's; only d, i, D and p show a sign.
void frec_put_integer(struct frec_text *text, uint64_t magnitude, bool negative, char letter,
                      struct frec_field field);
void frec_put_pointer(struct frec_text *text, uintptr_t address, struct frec_field field);
void frec_put_real(struct frec_text *text, uint64_t bits, char letter, struct frec_field field);

// ---------------------------------------------------------------- printf_decimal.c

// 0.DIGITS x 10^point; the digits beyond `count` are zeros. Zero has no digits, and point 1.
struct frec_decimal {
    int count;
    int point;
    char digits[800]; // a double has at most 767
};

// mantissa x 2^exponent, rounded half to even: to `places` after the point if `fixed`, else to
// that many digits.
void frec_to_decimal(struct frec_decimal *decimal, uint64_t mantissa, int exponent, bool fixed,
                     int places);

// ---------------------------------------------------------------- printf_string.c

void frec_put_string(struct frec_text *text, struct frec_bytes string, bool wide,
                     struct frec_field field);
void frec_put_wide_character(struct frec_text *text, uint32_t code);
void frec_put_error(struct frec_text *text, int number, struct frec_field field);
// The string at an address that may be bad, as far as `precision` needs it; else null `bytes`.
struct frec_bytes frec_string_at(struct frec_readable *readable, uintptr_t address, bool wide,
                                 int precision);

#pragma GCC visibility pop

#endif
