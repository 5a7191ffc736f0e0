#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "amounts.h"
#include "manners.h"

#include <string.h>

struct amount_unit {
    const char *names; // in lower case, each followed by a space
    uint64_t factor;
};

#define AMOUNT_BLANKS " \t\r\n"

static bool amount_unit_is(const char *text, const char *names)
{
    text += strspn(text, AMOUNT_BLANKS);
    for (; *names; names = strchr(names, ' ') + 1) {
        size_t same = 0;
        while (text[same] && names[same] != ' ' &&
               (text[same] >= 'A' && text[same] <= 'Z' ? text[same] | 32 : text[same]) ==
                   names[same])
            same++;
        if (!text[same + strspn(text + same, AMOUNT_BLANKS)] && names[same] == ' ')
            return true;
    }
    return false;
}

// Integers only, and no locale: this runs before main, in whatever state the program is.
static bool amount_from(const char *text, const struct amount_unit *unit, uint64_t *amount)
{
    static const char digits[] = "0123456789";
    text += strspn(text, AMOUNT_BLANKS);
    const char *point = text + strspn(text, digits), *end = point;
    if (*point == '.')
        end += 1 + strspn(point + 1, digits);
    while (unit->names && !amount_unit_is(end, unit->names))
        unit++;
    if (!strpbrk(text, digits) || !unit->names)
        return false;
    uint64_t whole = 0, part = 0;
    for (; text < point; text++) {
        whole = whole * 10 + (uint64_t)(*text - '0');
        if (whole >= UINT64_MAX / 16 / unit->factor)
            return false;
    }
    while (--end > point)
        part = (part + (uint64_t)(*end - '0') * unit->factor) / 10;
    *amount = whole * unit->factor + part;
    return true;
}

bool frec_parse_size(const char *text, uint64_t *bytes)
{
    static const struct amount_unit units[] = {{" b ", 1},
                                               {"k kb ki kib ", 1 << 10},
                                               {"m mb mi mib ", 1 << 20},
                                               {"g gb gi gib ", 1 << 30},
                                               {"t tb ti tib ", UINT64_C(1) << 40},
                                               {NULL, 0}};
    return amount_from(text, units, bytes);
}

bool frec_parse_duration(const char *text, uint64_t *ns)
{
    static const struct amount_unit units[] = {{"ns ", 1},
                                               {"us \302\265s ", 1000},
                                               {"ms msec ", 1000000},
                                               {"s sec ", 1000000000},
                                               {"m min ", UINT64_C(60000000000)},
                                               {"h ", UINT64_C(3600000000000)},
                                               {NULL, 0}};
    return amount_from(text, units, ns);
}

void frec_size_from_environment(const char *name, uint64_t *bytes)
{
    const char *text = frec_getenv(name);
    if (text && *text && !frec_parse_size(text, bytes))
        frec_complain(name, " is ignored, as '", text, "' is not a size: write it as 200M or 2G",
                      NULL);
}

void frec_duration_from_environment(const char *name, uint64_t *ns)
{
    const char *text = frec_getenv(name);
    if (text && *text && !frec_parse_duration(text, ns))
        frec_complain(name, " is ignored, as '", text, "' is not a time: write it as 500ms or 10s",
                      NULL);
}

void frec_switch_from_environment(const char *name, bool *is_on)
{
    const char *text = frec_getenv(name);
    if (!text || !*text)
        return;
    if (amount_unit_is(text, "1 yes true on "))
        *is_on = true;
    else if (amount_unit_is(text, "0 no false off "))
        *is_on = false;
    else
        frec_complain(name, " is ignored, as '", text, "' is neither 1 nor 0", NULL);
}
