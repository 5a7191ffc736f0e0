// Integers, addresses and floating-point numbers as glibc prints them.
#include "../base/printf_parse.h"
#include "../base/text.h"
#include "printf.h"

enum {
    NUMBER_FRACTION_BITS = 52,
    NUMBER_FRACTION_DIGITS = NUMBER_FRACTION_BITS / 4,
    NUMBER_BIAS = 1023,
    NUMBER_NOT_FINITE = 0x7FF,
};

void frec_pad(struct frec_text *text, size_t start, struct frec_field field)
{
    size_t length = text->length - start;
    if (length < (size_t)field.width)
        frec_text_insert(text, field.flags & FREC_FLAG_LEFT ? text->length : start, ' ',
                         (size_t)field.width - length);
}

// Like frec_pad, but the 0 flag puts zeros at `digits`, behind the sign and the prefix.
static void number_pad(struct frec_text *text, size_t start, size_t digits, struct frec_field field)
{
    size_t length = text->length - start;
    if (length >= (size_t)field.width)
        return;
    if ((field.flags & (FREC_FLAG_ZERO | FREC_FLAG_LEFT)) == FREC_FLAG_ZERO)
        frec_text_insert(text, digits, '0', (size_t)field.width - length);
    else
        frec_pad(text, start, field);
}

static void number_sign(struct frec_text *text, bool negative, unsigned flags)
{
    if (negative)
        frec_text_byte(text, '-');
    else if (flags & FREC_FLAG_PLUS)
        frec_text_byte(text, '+');
    else if (flags & FREC_FLAG_SPACE)
        frec_text_byte(text, ' ');
}

static void number_capitalise(struct frec_text *text, size_t start)
{
    for (size_t i = start; i < text->length; i++)
        if (text->bytes[i] >= 'a' && text->bytes[i] <= 'z')
            text->bytes[i] -= 'a' - 'A';
}

static unsigned number_base(char lower_letter)
{
    if (lower_letter == 'x' || lower_letter == 'p')
        return 16;
    return lower_letter == 'o' ? 8 : lower_letter == 'b' ? 2 : 10;
}

void frec_put_integer(struct frec_text *text, uint64_t magnitude, bool negative, char letter,
                      struct frec_field field)
{
    size_t start = text->length;
    char lower = (char)(letter | ' ');
    unsigned base = number_base(lower);
    bool alternate = field.flags & FREC_FLAG_ALTERNATE;
    if (lower == 'd' || lower == 'i' || lower == 'p')
        number_sign(text, negative, field.flags);
    if (alternate && magnitude && (base == 16 || base == 2))
        frec_text_add(text, base == 16 ? "0x" : "0b", 2);

    size_t digits = text->length;
    if (magnitude || field.precision)
        frec_text_number(text, magnitude, base, field.precision > 0 ? (size_t)field.precision : 1);
    if (alternate && base == 8 && (text->length == digits || text->bytes[digits] != '0'))
        frec_text_insert(text, digits, '0', 1);
    if (letter != lower)
        number_capitalise(text, start);
    if (field.precision != FREC_ABSENT)
        field.flags &= ~(unsigned)FREC_FLAG_ZERO;
    number_pad(text, start, digits, field);
}

void frec_put_pointer(struct frec_text *text, uintptr_t address, struct frec_field field)
{
    if (address) {
        field.flags |= FREC_FLAG_ALTERNATE;
        frec_put_integer(text, address, false, 'p', field);
        return;
    }
    size_t start = text->length;
    frec_text_string(text, "(nil)");
    frec_pad(text, start, field);
}

static void number_exponent(struct frec_text *text, char letter, int exponent, size_t least)
{
    frec_text_byte(text, letter);
    frec_text_byte(text, exponent < 0 ? '-' : '+');
    frec_text_number(text, (uint64_t)(exponent < 0 ? -exponent : exponent), 10, least);
}

static void number_hexadecimal(struct frec_text *text, uint64_t mantissa, int exponent,
                               struct frec_field field)
{
    int kept = NUMBER_FRACTION_DIGITS;
    if (field.precision == FREC_ABSENT) {
        for (; kept && mantissa % 16 == 0; kept--)
            mantissa /= 16;
    } else if (field.precision < kept) {
        int dropped = 4 * (kept - field.precision);
        uint64_t unit = UINT64_C(1) << dropped;
        uint64_t rest = mantissa & (unit - 1);
        mantissa >>= dropped;
        mantissa += 2 * rest + (mantissa & 1) > unit; // half goes to even
        kept = field.precision;
    }
    frec_text_number(text, mantissa >> (4 * kept), 16, 1);
    if (kept || (field.flags & FREC_FLAG_ALTERNATE))
        frec_text_byte(text, '.');
    if (kept)
        frec_text_number(text, mantissa & ((UINT64_C(1) << (4 * kept)) - 1), 16, (size_t)kept);
    if (field.precision > kept)
        frec_text_repeat(text, '0', (size_t)(field.precision - kept));
    number_exponent(text, 'p', exponent, 1);
}

// The digits at [from, to); zeros lie on both sides of those that are stored.
static void number_digits(struct frec_text *text, const struct frec_decimal *decimal, int from,
                          int to)
{
    if (from < 0) {
        int zeros = (to < 0 ? to : 0) - from;
        frec_text_repeat(text, '0', (size_t)zeros);
        from += zeros;
    }
    int stored = (to < decimal->count ? to : decimal->count) - from;
    if (stored > 0) {
        frec_text_add(text, decimal->digits + from, (size_t)stored);
        from += stored;
    }
    frec_text_repeat(text, '0', (size_t)(to - from));
}

static void number_decimal(struct frec_text *text, uint64_t mantissa, int exponent, char style,
                           struct frec_field field)
{
    struct frec_decimal decimal;
    bool alternate = field.flags & FREC_FLAG_ALTERNATE;
    int precision = field.precision == FREC_ABSENT ? 6 : field.precision;
    int places = style == 'e' || (style == 'g' && !precision) ? precision + 1 : precision;
    frec_to_decimal(&decimal, mantissa, exponent, style == 'f', places);

    bool scientific = style == 'g' ? decimal.point < -3 || decimal.point > places : style == 'e';
    int point = scientific ? 1 : decimal.point;
    if (style == 'g')
        precision = (alternate ? places : decimal.count) - point;
    number_digits(text, &decimal, point > 0 ? 0 : -1, point > 0 ? point : 0);
    if (precision > 0 || alternate)
        frec_text_byte(text, '.');
    if (precision > 0)
        number_digits(text, &decimal, point, point + precision);
    if (scientific)
        number_exponent(text, 'e', decimal.point - 1, 2);
}

void frec_put_real(struct frec_text *text, uint64_t bits, char letter, struct frec_field field)
{
    const uint64_t one = UINT64_C(1) << NUMBER_FRACTION_BITS;
    int biased = (int)(bits >> NUMBER_FRACTION_BITS) & NUMBER_NOT_FINITE;
    uint64_t mantissa = (bits & (one - 1)) | (biased ? one : 0);
    int exponent = mantissa ? (biased ? biased : 1) - NUMBER_BIAS : 0;
    char style = (char)(letter | ' ');

    size_t start = text->length;
    number_sign(text, bits >> 63, field.flags);
    size_t digits = text->length;
    if (biased == NUMBER_NOT_FINITE) {
        frec_text_string(text, mantissa == one ? "inf" : "nan");
        field.flags &= ~(unsigned)FREC_FLAG_ZERO;
    } else if (style == 'a') {
        frec_text_string(text, "0x");
        digits = text->length;
        number_hexadecimal(text, mantissa, exponent, field);
    } else {
        number_decimal(text, mantissa, exponent - NUMBER_FRACTION_BITS, style, field);
    }
    if (letter != style)
        number_capitalise(text, start);
    number_pad(text, start, digits, field);
}
