#include "flightrec.hpp"

extern "C" void write_braces(recorder_info *to)
{
    FLIGHTREC_LOG(to, FLIGHTREC_LEVEL_ERROR, "{:>{}} {:.1f} {:?} {}", 1, 4, 0.5F, "text", true);
}
