// The totals behind RECORD_TIMING_BEGIN and RECORD_TIMING_END.
#include "../base/atomics.h"
#include "../include/flightrec.h"

enum { TIMING_EXPORT_INTERVAL_MS = 100 };

static uintptr_t timing_take(uintptr_t *total) // NOLINT(readability-non-const-parameter)
{
    return FREC_SWAP(*total, 0, RELAXED);
}

// The totals are counted apart, so a pass on another thread may fall into two reports by halves.
bool flightrec_timing_pass_(struct flightrec_timing_ *timing, intptr_t trace, uintptr_t hertz,
                            uintptr_t start, uintptr_t end, uintptr_t amount,
                            struct flightrec_timing_report_ *report)
{
    uintptr_t unstarted = 0;
    if (!FREC_LOAD(timing->started, RELAXED) && FREC_SWAP_IF(timing->started, unstarted, 1))
        FREC_STORE(timing->since, start, RELAXED);
    FREC_ADD(timing->busy, end - start, RELAXED);
    FREC_ADD(timing->amount, amount, RELAXED);
    FREC_ADD(timing->passes, 1, RELAXED);
    report->total = FREC_ADD(timing->total, amount, RELAXED) + amount;

    double interval_ms =
        trace == (intptr_t)RECORDER_CHAN_MAGIC ? TIMING_EXPORT_INTERVAL_MS : (double)trace;
    uintptr_t since = FREC_LOAD(timing->since, RELAXED);
    intptr_t elapsed = (intptr_t)(end - since);
    if (elapsed < 0 || (double)elapsed * 1e3 < interval_ms * (double)hertz ||
        !FREC_SWAP_IF(timing->since, since, end))
        return false;

    double seconds = (double)(elapsed ? elapsed : 1) / (double)hertz;
    uintptr_t passes = timing_take(&timing->passes);
    if (passes == 0)
        return false;
    report->amount_rate = (double)timing_take(&timing->amount) / seconds;
    report->pass_rate = (double)passes / seconds;
    report->microseconds =
        (double)timing_take(&timing->busy) * 1e6 / (double)hertz / (double)passes;
    return true;
}
