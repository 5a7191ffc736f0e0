// Records the cases of braces_oracle.cpp with sites like those of flightrec.hpp, dumps and saves.
#include <stdio.h>
#include <string.h>

#include "flightrec.h"
#include "store/sites.h"

RECORDER(cases, 1 << 12, "");

// Returns what follows its terminator.
static char *from_hex(char *to, const char *digits)
{
    for (unsigned byte; sscanf(digits, "%2x", &byte) == 1; digits += 2)
        *to++ = (char)byte;
    *to = 0;
    return to + 1;
}

static enum flightrec_kind kind_of(char type)
{
    return strchr("fd", type)   ? FLIGHTREC_KIND_DOUBLE
           : strchr("ps", type) ? FLIGHTREC_KIND_POINTER
           : strchr("bc", type) ? FLIGHTREC_KIND_INT32
           : type == 'i'        ? FLIGHTREC_KIND_INT64
                                : FLIGHTREC_KIND_UINT64;
}

int main(void)
{
    char type, string[512], spelled[512];
    unsigned long long word;
    int first, second;
    while (scanf(" %c %llu %d %d %511s %511s", &type, &word, &first, &second, string, spelled) ==
           6) {
        char text[256], texts[512];
        from_hex(text, string);
        char *format = stpcpy(texts, type == 's' ? "unfit %s" : "unfit") + 1;
        sprintf(from_hex(format, spelled), "%c,i,i,", type);
        uint64_t kinds = kind_of(type) | FLIGHTREC_KIND_INT32 << 4 | FLIGHTREC_KIND_INT32 << 8;
        struct flightrec_site site;
        if (!flightrec_site_for(texts, "", 0, "", 3, kinds,
                                FLIGHTREC_SITE_LITERAL | FLIGHTREC_SITE_BRACES, &site))
            return 1;
        word = type == 's' ? (uintptr_t)text : type == 'p' ? (uintptr_t)word : word;
        flightrec_record_words(RECORDER_INFO(cases), &site,
                               (const uint64_t[]){word, (uint64_t)first, (uint64_t)second});
    }
    recorder_dump_for("cases");
    return flightrec_save("saved");
}
