// The shortest decimal that lies nearer to a real than to either of its neighbours.
#include "../base/text.h"
#include "braces.h"
#include "printf.h"

#include <string.h>

enum {
    SHORTEST_DIGITS = 19,      // fit a word, and are two more than a double ever needs
    SHORTEST_ALL_DIGITS = 790, // more than there are, so that nothing is rounded
    SHORTEST_LEAST_FIXED = -4,
    SHORTEST_MOST_FIXED = 15,
};

// mantissa x 2^exponent. The neighbour below a power of two is half as far as the one above.
struct shortest_binary {
    uint64_t mantissa;
    int exponent;
    bool lopsided;
};

// The SHORTEST_DIGITS digits of a number that follow the place 10^point.
struct shortest_scaled {
    uint64_t digits;
    int point;
    bool exact;
};

static struct shortest_binary shortest_split(uint64_t bits, int fraction_bits, int exponent_bits)
{
    uint64_t one = UINT64_C(1) << fraction_bits, fraction = bits & (one - 1);
    int biased = (int)(bits >> fraction_bits) & ((1 << exponent_bits) - 1);
    int bias = (1 << (exponent_bits - 1)) - 1 + fraction_bits;
    return (struct shortest_binary){biased ? fraction | one : fraction,
                                    (biased ? biased : 1) - bias, !fraction && biased > 1};
}

static struct shortest_binary shortest_binary_of(uint64_t bits, bool single)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    float narrow = (float)real;
    if (!single || flightrec_double_bits_(narrow) != bits)
        return shortest_split(bits, 52, 11);
    uint32_t narrow_bits;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    return shortest_split(narrow_bits, 23, 8);
}

// On the scale of `like`, which is no smaller; or on its own if that is null.
static struct shortest_scaled shortest_scale(uint64_t mantissa, int exponent,
                                             const struct shortest_scaled *like)
{
    struct frec_decimal decimal;
    frec_to_decimal(&decimal, mantissa, exponent, false, SHORTEST_ALL_DIGITS);
    struct shortest_scaled scaled = {.point = like ? like->point : decimal.point};
    int wanted = SHORTEST_DIGITS - (scaled.point - decimal.point);
    for (int i = 0; i < wanted; i++)
        scaled.digits = scaled.digits * 10 + (i < decimal.count ? decimal.digits[i] - '0' : 0);
    scaled.exact = decimal.count <= wanted;
    return scaled;
}

// The result times 10^`*exponent`. It does not end in 0.
static uint64_t shortest_digits(struct shortest_binary real, int *exponent)
{
    uint64_t quarters = 4 * real.mantissa;
    struct shortest_scaled above = shortest_scale(quarters + 2, real.exponent - 2, NULL);
    struct shortest_scaled value = shortest_scale(quarters, real.exponent - 2, &above);
    struct shortest_scaled below =
        shortest_scale(quarters - 2 + real.lopsided, real.exponent - 2, &above);
    bool owns_ends = real.mantissa % 2 == 0; // half goes to even when it is read back
    uint64_t least = below.digits + !(below.exact && owns_ends);
    uint64_t most = above.digits - (above.exact && !owns_ends);

    uint64_t unit = 1;
    *exponent = above.point - SHORTEST_DIGITS;
    for (; most / (10 * unit) * (10 * unit) >= least; unit *= 10)
        ++*exponent;
    uint64_t digits = value.digits / unit, twice_rest = 2 * (value.digits % unit);
    bool up = twice_rest > unit || (twice_rest == unit && (!value.exact || digits % 2));
    return digits + (digits * unit < least || (up && (digits + 1) * unit <= most));
}

void frec_put_shortest(struct frec_text *text, uint64_t bits, bool single, bool alternate)
{
    struct shortest_binary real = shortest_binary_of(bits, single);
    int exponent = 0;
    size_t start = text->length;
    frec_text_number(text, real.mantissa ? shortest_digits(real, &exponent) : 0, 10, 1);
    if (text->starved)
        return;
    int count = (int)(text->length - start), leading = exponent + count - 1;
    if (leading < SHORTEST_LEAST_FIXED || leading > SHORTEST_MOST_FIXED) {
        if (count > 1 || alternate)
            frec_text_insert(text, start + 1, '.', 1);
        frec_text_string(text, leading < 0 ? "e-" : "e+");
        frec_text_number(text, (uint64_t)(leading < 0 ? -leading : leading), 10, 2);
    } else if (exponent >= 0) {
        frec_text_repeat(text, '0', (size_t)exponent);
        frec_text_string(text, alternate ? ".0" : "");
    } else {
        if (leading < 0)
            frec_text_insert(text, start, '0', (size_t)-leading);
        frec_text_insert(text, start + 1 + (size_t)(leading < 0 ? 0 : leading), '.', 1);
    }
}
