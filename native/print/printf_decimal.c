// The exact decimal digits of a double, by long multiplication and division.
#include "printf.h"

#include <string.h>

enum {
    DECIMAL_GROUP = 1000000000,
    DECIMAL_GROUP_DIGITS = 9,
    DECIMAL_LIMBS = 36, // 1074 bits after the point or 1024 before it, and room to shift
};

// The least significant limb first. Those outside [low, high) are zero.
struct decimal_limbs {
    uint32_t limbs[DECIMAL_LIMBS];
    int low, high;
};

static void decimal_load(struct decimal_limbs *number, uint64_t mantissa, int shift)
{
    int first = shift / 32;
    shift %= 32;
    memset(number->limbs, 0, sizeof number->limbs);
    number->limbs[first] = (uint32_t)(mantissa << shift);
    number->limbs[first + 1] = (uint32_t)(mantissa >> (32 - shift));
    number->limbs[first + 2] = (uint32_t)(mantissa >> (32 - shift) >> 32);
    number->low = 0;
    number->high = first + 3;
}

// Appends nine digits. Zeros in front of the first digit only move the point.
static void decimal_append(struct frec_decimal *decimal, uint32_t group)
{
    int size = DECIMAL_GROUP_DIGITS;
    if (!decimal->count) {
        size = 0;
        for (uint32_t limit = 1; group >= limit; limit *= 10)
            size++;
        decimal->point -= DECIMAL_GROUP_DIGITS - size;
    }
    for (int i = size - 1; i >= 0; i--, group /= 10)
        decimal->digits[decimal->count + i] = (char)('0' + group % 10);
    decimal->count += size;
}

static void decimal_whole_part(struct frec_decimal *decimal, uint64_t mantissa, int shift)
{
    struct decimal_limbs number;
    uint32_t groups[DECIMAL_LIMBS];
    int group_count = 0;
    decimal_load(&number, mantissa, shift);
    while (number.high) {
        if (!number.limbs[number.high - 1]) {
            number.high--;
            continue;
        }
        uint64_t rest = 0;
        for (int i = number.high - 1; i >= 0; i--) {
            rest = rest << 32 | number.limbs[i];
            number.limbs[i] = (uint32_t)(rest / DECIMAL_GROUP);
            rest %= DECIMAL_GROUP;
        }
        groups[group_count++] = (uint32_t)rest;
    }
    decimal->point = group_count * DECIMAL_GROUP_DIGITS;
    while (group_count)
        decimal_append(decimal, groups[--group_count]);
}

static int decimal_wanted(const struct frec_decimal *decimal, bool fixed, int places)
{
    return fixed ? decimal->point + places : places;
}

// Appends digits of fraction / 2^bits, at least one more than is wanted. True if more remain.
static bool decimal_fraction(struct frec_decimal *decimal, uint64_t fraction, int bits, bool fixed,
                             int places)
{
    struct decimal_limbs number;
    int limb_count = (bits + 31) / 32;
    decimal_load(&number, fraction, limb_count * 32 - bits);
    number.high = limb_count;
    for (;;) {
        while (number.low < number.high && !number.limbs[number.low])
            number.low++;
        if (number.low == number.high)
            return false;
        if (decimal->count > decimal_wanted(decimal, fixed, places))
            return true;
        uint64_t carry = 0;
        for (int i = number.low; i < number.high; i++) {
            carry += (uint64_t)number.limbs[i] * DECIMAL_GROUP;
            number.limbs[i] = (uint32_t)carry;
            carry >>= 32;
        }
        decimal_append(decimal, (uint32_t)carry);
    }
}

static void decimal_round(struct frec_decimal *decimal, int kept, bool more_remain)
{
    if (kept >= decimal->count)
        return;
    if (kept < 0) {
        decimal->count = 0;
        return;
    }
    for (int i = kept + 1; i < decimal->count; i++)
        more_remain |= decimal->digits[i] != '0';
    char next = decimal->digits[kept];
    bool odd = kept && (decimal->digits[kept - 1] & 1);
    decimal->count = kept;
    if (next < '5' || (next == '5' && !more_remain && !odd))
        return;

    while (decimal->count && decimal->digits[decimal->count - 1] == '9')
        decimal->count--;
    if (decimal->count) {
        decimal->digits[decimal->count - 1]++;
    } else {
        decimal->digits[decimal->count++] = '1';
        decimal->point++;
    }
}

void frec_to_decimal(struct frec_decimal *decimal, uint64_t mantissa, int exponent, bool fixed,
                     int places)
{
    bool more_remain = false;
    decimal->count = 0;
    if (exponent >= 0) {
        decimal_whole_part(decimal, mantissa, exponent);
    } else {
        int bits = -exponent;
        uint64_t whole = bits < 64 ? mantissa >> bits : 0;
        decimal_whole_part(decimal, whole, 0);
        uint64_t fraction = bits < 64 ? mantissa - (whole << bits) : mantissa;
        more_remain = decimal_fraction(decimal, fraction, bits, fixed, places);
    }
    decimal_round(decimal, decimal_wanted(decimal, fixed, places), more_remain);
    while (decimal->count && decimal->digits[decimal->count - 1] == '0')
        decimal->count--;
    if (!decimal->count)
        decimal->point = 1;
}
