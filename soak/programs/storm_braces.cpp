// The storm's {} statements, which read like the log calls of checked.h.
#include "flightrec.hpp"

#define WRITE_AT(constant)                                                                         \
    if (level == (constant))                                                                       \
    FLIGHTREC_LOG(to, constant, "{} {} {:x} {} logged", writer, count, cause, text)

extern "C" void write_braces(recorder_info *to, flightrec_level level, uint64_t writer,
                             uint64_t count, uint64_t cause, const char *text)
{
    WRITE_AT(FLIGHTREC_LEVEL_TRACE);
    WRITE_AT(FLIGHTREC_LEVEL_DEBUG);
    WRITE_AT(FLIGHTREC_LEVEL_INFO);
    WRITE_AT(FLIGHTREC_LEVEL_WARNING);
    WRITE_AT(FLIGHTREC_LEVEL_ERROR);
    WRITE_AT(FLIGHTREC_LEVEL_CRITICAL);
}
