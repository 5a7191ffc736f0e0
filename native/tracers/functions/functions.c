// The hooks that -finstrument-functions calls. py/flightrec/analysis/spans.py knows these records.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../tracer.h"

FREC_TRACER_RECORDER(frec_functions, "functions", 65536, "Entries to and exits from functions");
FREC_TRACER_FOLLOWS_PLUGINS()

// The compiler chose these names.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
FREC_EXPORT void __cyg_profile_func_enter(void *function, void *caller);
FREC_EXPORT void __cyg_profile_func_exit(void *function, void *caller);

// Not `record`, which keeps its frame: here the call becomes a jump, so that the instrumented
// function is the statement's caller, for `break`, `goto --run` and call stacks.
__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function, void *caller)
{
    FLIGHTREC_SITE_(0, 2, FLIGHTREC_KINDS_(2, function, caller), ">enter %p from %p");
    if (__builtin_expect(FLIGHTREC_ENABLED_(&frec_functions), 1))
        flightrec_record_timed2(&frec_functions, &flightrec_site_, (uintptr_t)function,
                                (uintptr_t)caller);
}

__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function, void *caller)
{
    (void)caller;
    FLIGHTREC_SITE_(0, 1, FLIGHTREC_KINDS_(1, function), "<leave %p");
    if (__builtin_expect(FLIGHTREC_ENABLED_(&frec_functions), 1))
        flightrec_record_timed1(&frec_functions, &flightrec_site_, (uintptr_t)function);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
