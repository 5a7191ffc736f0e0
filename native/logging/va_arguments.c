// Works out the types in a va_list from its format, as printf does.
#include "va_arguments.h"
#include "../store/layout.h"

#include <string.h>

static bool va_spells(const struct frec_conversion *conversion, char letter)
{
    return memchr(conversion->start, letter, (size_t)(conversion->end - conversion->start));
}

// %D, %O, %U and the length v are the original recorder's own.
bool frec_va_is_known(const struct frec_conversion *conversion)
{
    if (conversion->meaning >= FREC_MEANS_PERCENT)
        return !va_spells(conversion, '*');
    char letter = conversion->letter;
    return conversion->meaning != FREC_MEANS_UNKNOWN && letter != 'D' && letter != 'O' &&
           letter != 'U' && conversion->end[-2] != 'v';
}

unsigned frec_va_type(const struct frec_conversion *conversion)
{
    char length = conversion->end[-2];
    switch (conversion->meaning) {
    case FREC_MEANS_SIGNED:
        return conversion->bits == 64 ? FLIGHTREC_KIND_INT64 : FLIGHTREC_KIND_INT32;
    case FREC_MEANS_UNSIGNED:
        return conversion->bits == 64 ? FLIGHTREC_KIND_UINT64 : FLIGHTREC_KIND_UINT32;
    case FREC_MEANS_CHARACTER:
        return FLIGHTREC_KIND_INT32;
    case FREC_MEANS_REAL:
        return length == 'L' || length == 'q' || (length == 'l' && conversion->odd_length)
                   ? FREC_VA_LONG_DOUBLE
                   : FLIGHTREC_KIND_DOUBLE;
    default:
        return FLIGHTREC_KIND_POINTER;
    }
}

static unsigned va_signed(unsigned type)
{
    return type == FLIGHTREC_KIND_UINT32 || type == FLIGHTREC_KIND_UINT64 ? type - 1 : type;
}

enum { VA_DISPUTED = 255 };

static void va_set_type(uint8_t *types, unsigned room, int argument, unsigned type)
{
    if ((unsigned)argument >= room)
        return;
    if (!types[argument])
        types[argument] = (uint8_t)type;
    else if (va_signed(types[argument]) != va_signed(type))
        types[argument] = VA_DISPUTED;
}

void frec_va_types(const char *format, uint8_t *types, unsigned room)
{
    struct frec_format_reader reader = {.custom_letters = NULL};
    struct frec_conversion conversion;
    memset(types, FLIGHTREC_KIND_WORD, room);
    for (const char *at = format; (at = strchr(at, '%')); at = conversion.end) {
        frec_read_conversion(&reader, at, &conversion);
        if (!frec_va_is_known(&conversion))
            break;
        va_set_type(types, room, conversion.width_argument, FLIGHTREC_KIND_INT32);
        va_set_type(types, room, conversion.precision_argument, FLIGHTREC_KIND_INT32);
        va_set_type(types, room, conversion.argument, frec_va_type(&conversion));
    }
    for (unsigned i = 0; i < room; i++)
        if (types[i] == VA_DISPUTED)
            types[i] = FLIGHTREC_KIND_WORD;
}

// Readers would take the conversion for one of recorder_configure_type.
static bool va_looks_custom(const struct frec_conversion *conversion, const unsigned char *letters)
{
    for (const char *at = conversion->start + 1; at < conversion->end; at++)
        if (frec_is_custom_letter(letters, *at))
            return true;
    return false;
}

bool frec_va_describe(struct flightrec_site *site, const unsigned char *custom_letters)
{
    struct frec_format_reader reader = {.custom_letters = NULL};
    struct frec_conversion conversion;
    unsigned used = 0, pointers = 0;
    for (const char *at = site->format; (at = strchr(at, '%')); at = conversion.end) {
        frec_read_conversion(&reader, at, &conversion);
        if (!frec_va_is_known(&conversion) || va_looks_custom(&conversion, custom_letters) ||
            (conversion.meaning == FREC_MEANS_STRING && conversion.odd_length))
            return false;
        const int arguments[] = {conversion.width_argument, conversion.precision_argument,
                                 conversion.argument};
        for (unsigned i = 0; i < 3; i++) {
            if (arguments[i] >= FREC_MAX_ARGS)
                return false;
            used |= arguments[i] == FREC_ABSENT ? 0 : 1U << arguments[i];
        }
        if (conversion.argument == FREC_ABSENT ||
            frec_va_type(&conversion) != FLIGHTREC_KIND_POINTER)
            continue;
        if (pointers >> conversion.argument & 1) // one copy may not serve both uses
            return false;
        pointers |= 1U << conversion.argument;
    }

    uint8_t types[FREC_MAX_ARGS];
    frec_va_types(site->format, types, FREC_MAX_ARGS);
    site->kinds = 0;
    for (site->arg_count = 0; used >> site->arg_count; site->arg_count++) {
        uint64_t type = types[site->arg_count];
        if (type == FLIGHTREC_KIND_WORD || type == FREC_VA_LONG_DOUBLE)
            return false;
        site->kinds |= type << (4 * site->arg_count);
    }
    return true;
}
