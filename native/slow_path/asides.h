// Asides: the library's own records.
#ifndef FLIGHTREC_ASIDES_H
#define FLIGHTREC_ASIDES_H

#include "../include/flightrec.h"
#include "../store/builtins.h"

// An aside is numbered N.k, so that it uses up no order number.
#define FREC_ASIDE(name, ...)                                                                      \
    FLIGHTREC_STATEMENT_(FLIGHTREC_SITE_NOTE, &recorder_info_for_##name, __VA_ARGS__)

#endif
