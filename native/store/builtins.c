#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "builtins.h"
#include "../include/flightrec.h"
#include "layout.h"

#define DEFINE_BUILTIN_RECORDER(id, slots, scheme, text)                                           \
    recorder_info recorder_info_for_##id = {.name = #id,                                           \
                                            .description = (text),                                 \
                                            .ring = {.size = (slots)},                             \
                                            .flightrec_scheme = FLIGHTREC_##scheme,                \
                                            .flightrec_flags = FREC_RECORDER_BUILTIN};
#define DEFINE_BUILTIN_TWEAK(id, value, text)                                                      \
    recorder_tweak recorder_info_for_##id = {.trace = (value),                                     \
                                             .name = #id,                                          \
                                             .description = (text),                                \
                                             .flightrec_flags = FREC_RECORDER_BUILTIN};
#define BUILTIN_ADDRESS(id, ...) &recorder_info_for_##id,

FREC_BUILTIN_RECORDERS(DEFINE_BUILTIN_RECORDER)
FREC_BUILTIN_TWEAKS(DEFINE_BUILTIN_TWEAK)
recorder_info *const frec_builtin_recorders[] = {FREC_BUILTIN_RECORDERS(BUILTIN_ADDRESS) NULL};
recorder_tweak *const frec_builtin_tweaks[] = {FREC_BUILTIN_TWEAKS(BUILTIN_ADDRESS) NULL};
