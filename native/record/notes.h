// The library's own records.
#ifndef FLIGHTREC_NOTES_H
#define FLIGHTREC_NOTES_H

#include "../include/flightrec.h"
#include "../store/builtins.h"

// A record of the library's own: numbered N.k, so that it uses up no order number.
#define FREC_NOTE(name, ...)                                                                       \
    FLIGHTREC_STATEMENT_(FLIGHTREC_SITE_NOTE, &recorder_info_for_##name, __VA_ARGS__)

#endif
