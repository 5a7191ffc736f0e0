// Decides, once for each site, what its records must copy.
#include "../base/printf_parse.h"
#include "../include/flightrec.h"
#include "common.h"
#include "layout.h"
#include "sites.h"
#include "withheld.h"

#include <string.h>

enum { PLAN_NO_LIMIT = -1, PLAN_FROM_ARGUMENT = -2 };

// Each member has a bit for each argument.
struct plan_uses {
    unsigned narrow, wide; // read as such a string
    unsigned passing;      // without the + that promises that it stays
    unsigned otherwise;    // read as anything else, which needs its word
    unsigned as_string;    // given to any string conversion,
    unsigned as_custom;    // or to one that the program's own function may serve
    unsigned unbounded;    // no one precision covers all its uses
};

static unsigned plan_bit(const struct frec_site *site, int argument)
{
    return argument >= 0 && argument < site->arg_count ? 1U << argument : 0;
}

static bool plan_is_number(const struct frec_site *site, int argument)
{
    return plan_bit(site, argument) && frec_kind(site, (unsigned)argument) != FLIGHTREC_KIND_BLOB;
}

static void plan_string(struct frec_site *site, const struct frec_conversion *conversion,
                        struct plan_uses *uses)
{
    unsigned bit = plan_bit(site, conversion->argument);
    int32_t *limit = &site->precision[conversion->argument];
    int32_t precision = conversion->field.precision;
    if (conversion->precision_argument != FREC_ABSENT) {
        precision = PLAN_FROM_ARGUMENT - conversion->precision_argument;
        if (!plan_is_number(site, conversion->precision_argument))
            uses->otherwise |= bit;
    }

    if (!((uses->narrow | uses->wide) & bit) || precision == PLAN_NO_LIMIT)
        *limit = precision;
    else if (precision >= 0 && *limit >= 0)
        *limit = precision > *limit ? precision : *limit;
    else if (precision != *limit)
        uses->unbounded |= bit;

    *(conversion->wide ? &uses->wide : &uses->narrow) |= bit;
    if (!(conversion->field.flags & FREC_FLAG_PLUS) || (site->flags & FLIGHTREC_SITE_WHOLE))
        uses->passing |= bit;
}

const unsigned char *frec_custom_letters_for(const struct frec_site *site)
{
    const struct frec_store *store = frec_store();
    return store && !(site->flags & FLIGHTREC_SITE_LITERAL) ? store->custom_letters : NULL;
}

static struct plan_uses plan_read_format(struct frec_site *site)
{
    struct frec_format_reader reader = {.custom_letters = frec_custom_letters_for(site)};
    struct plan_uses uses = {0};
    struct frec_conversion conversion;
    for (const char *at = site->text; (at = strchr(at, '%')); at = conversion.end) {
        frec_read_conversion(&reader, at, &conversion);
        uses.otherwise |= plan_bit(site, conversion.width_argument);
        uses.otherwise |= plan_bit(site, conversion.precision_argument);
        if (conversion.meaning == FREC_MEANS_ERROR)
            site->flags |= FREC_SITE_ERRNO;
        unsigned bit = plan_bit(site, conversion.argument);
        uses.as_string |= conversion.meaning == FREC_MEANS_STRING ? bit : 0;
        if (conversion.meaning == FREC_MEANS_CUSTOM || conversion.meaning == FREC_MEANS_UNKNOWN)
            uses.as_custom |= bit;
        if (bit && conversion.meaning == FREC_MEANS_STRING && !conversion.odd_length)
            plan_string(site, &conversion, &uses);
        else
            uses.otherwise |= bit;
        if (!*conversion.end && (site->flags & FLIGHTREC_SITE_WHOLE) && (uses.narrow & bit) &&
            conversion.argument + 1 == site->arg_count)
            site->flags |= FREC_SITE_ENDS_IN_STRING;
    }
    return uses;
}

// A copy replaces the pointer, so an argument that is also shown in another way keeps its pointer.
void frec_plan_site(struct frec_site *site, unsigned marked)
{
    for (unsigned i = 0; i < FREC_MAX_ARGS; i++)
        site->precision[i] = PLAN_NO_LIMIT;
    struct plan_uses uses = plan_read_format(site);
    unsigned strings = uses.passing & ~uses.otherwise & ~(uses.narrow & uses.wide);

    site->copied = site->wide = 0;
    for (unsigned i = 0; i < site->arg_count; i++) {
        enum flightrec_kind kind = frec_kind(site, i);
        uint16_t bit = (uint16_t)(1U << i);
        bool pointer = frec_may_be_string(site->kinds, i, uses.wide & bit);
        bool bounded = !(uses.unbounded & bit) || site->precision[i] == PLAN_NO_LIMIT;
        if (pointer && bounded && (strings & bit)) {
            site->copied |= bit;
            site->wide |= uses.wide & bit;
            continue;
        }
        site->precision[i] = marked & bit ? FREC_WITHHELD_IF_MARKED : PLAN_NO_LIMIT;
        if (kind == FLIGHTREC_KIND_BLOB || kind == FLIGHTREC_KIND_TEXT || (marked & bit))
            site->copied |= bit;
    }
}

// An address is withheld too if a trace, a dump or a reader would follow it.
void frec_plan_without_strings(struct frec_site *site)
{
    int32_t planned[FREC_MAX_ARGS];
    memcpy(planned, site->precision, sizeof planned);
    struct plan_uses uses = plan_read_format(site);
    memcpy(site->precision, planned, sizeof planned);

    site->wide = 0;
    for (unsigned i = 0; i < site->arg_count; i++) {
        enum flightrec_kind kind = frec_kind(site, i);
        bool may_point = kind == FLIGHTREC_KIND_POINTER || kind == FLIGHTREC_KIND_WORD ||
                         kind == FLIGHTREC_LONG_(UINT) || kind == FLIGHTREC_LONG_(INT);
        if (!((site->copied | (may_point ? uses.as_string | uses.as_custom : 0)) >> i & 1))
            continue;
        site->copied |= (uint16_t)(1U << i);
        site->precision[i] = FREC_ALWAYS_WITHHELD;
        site->kinds ^= (uint64_t)(kind ^ FLIGHTREC_KIND_POINTER) << (4 * i);
    }
}
