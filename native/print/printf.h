// printf for recorded arguments, with glibc's results. py/flightrec/base/printf/ is its twin, and
// both give the same bytes. No malloc, locale or stdio: it runs in the crash handler. errno may
// change.
#ifndef FLIGHTREC_PRINTF_H
#define FLIGHTREC_PRINTF_H

#include "../base/printf_parse.h"
#include "../base/text.h"
#include "../include/flightrec.h"

#pragma GCC visibility push(hidden)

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
    const char *braces; // null, or a {} format to use instead; its arguments' types follow it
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
void frec_render_conversion(struct frec_text *text, const struct frec_message *message,
                            const struct frec_conversion *conversion);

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
void frec_put_blob(struct frec_text *text, struct frec_bytes blob);
void frec_put_wide_character(struct frec_text *text, uint32_t code);
void frec_put_error(struct frec_text *text, int number, struct frec_field field);
// The string at an address that may be bad, as far as `precision` needs it; else null `bytes`.
struct frec_bytes frec_string_at(struct frec_readable *readable, uintptr_t address, bool wide,
                                 int precision);

#pragma GCC visibility pop

#endif
