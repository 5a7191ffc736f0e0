#include "withheld.h"
#include "../include/flightrec.h"

_Static_assert((int)FLIGHTREC_NO_STRINGS_ == FREC_RECORDER_NO_STRINGS, "one flag");

// With room for a wide terminator: a log function may pass it on to printf's %ls.
_Alignas(4) const char frec_withheld_text[16] = "<withheld>";

const char *flightrec_withheld_(void)
{
    return frec_withheld_text;
}
