#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "snapshot_strings.h"
#include "../base/printf_parse.h"
#include "../print/printf.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/sites.h"
#include "../store/slots.h"
#include "lane_view.h"

#include <string.h>

enum { STRINGS_LONGEST = 1 << 20 }; // as much as a reader shows

static void strings_add(struct frec_string_set *set, struct frec_string_place wanted)
{
    uint64_t hash = (wanted.address + (uint64_t)wanted.precision) * UINT64_C(0x9E3779B97F4A7C15);
    for (uint32_t at = (uint32_t)(hash >> 32);; at++) {
        struct frec_string_place *place = &set->places[at % FREC_STRING_PLACES];
        if (place->address == wanted.address && place->precision == wanted.precision &&
            place->wide == wanted.wide)
            return;
        if (!place->address) {
            *place = wanted;
            set->used[set->count++] = at % FREC_STRING_PLACES;
            return;
        }
    }
}

static uint64_t strings_argument(const struct frec_lane_view *view, uint64_t index, int argument)
{
    const struct frec_slot *slot = frec_slot_at(view->lane, index + argument / FREC_SLOT_ARGS);
    return slot->args[argument % FREC_SLOT_ARGS];
}

static void strings_of_record(struct frec_string_set *set, const struct frec_lane_view *view,
                              uint64_t index, const struct frec_site *site)
{
    struct frec_format_reader reader = {.custom_letters = frec_store()->custom_letters};
    struct frec_conversion use;
    for (const char *at = site->text; (at = strchr(at, '%')); at = use.end) {
        frec_read_conversion(&reader, at, &use);
        if (use.meaning != FREC_MEANS_STRING || !(use.field.flags & FREC_FLAG_PLUS) ||
            use.argument < 0 || use.argument >= site->arg_count ||
            use.precision_argument >= site->arg_count || site->copied >> use.argument & 1)
            continue;
        int precision = use.precision_argument == FREC_ABSENT
                            ? use.field.precision
                            : (int)strings_argument(view, index, use.precision_argument);
        if (precision < 0 || precision > STRINGS_LONGEST)
            precision = STRINGS_LONGEST;
        uintptr_t address = (uintptr_t)strings_argument(view, index, use.argument);
        if (address && set->count < FREC_MOST_STRINGS)
            strings_add(set, (struct frec_string_place){address, precision, use.wide});
    }
}

void frec_find_strings(struct frec_string_set *set, const struct frec_lane_view *view)
{
    for (uint64_t index = view->first; index < view->end; index++) {
        uint32_t word = frec_slot_at(view->lane, index)->site;
        const struct frec_site *site =
            word >> FREC_SLOT_PART_SHIFT ? NULL : frec_site_numbered(word & FREC_SITE_NUMBER);
        if (site && index + frec_parts(site->arg_count) <= view->end && strchr(site->text, '+'))
            strings_of_record(set, view, index, site);
    }
}

struct frec_bytes frec_found_string(struct frec_string_set *set, unsigned number)
{
    struct frec_string_place place = set->places[set->used[number]];
    struct frec_bytes string =
        frec_string_at(&set->readable, place.address, place.wide, place.precision);
    size_t unit = place.wide ? sizeof(uint32_t) : 1;
    if (string.bytes && string.size < (size_t)place.precision * unit)
        string.size += unit;
    return string;
}
