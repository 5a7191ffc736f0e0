// The hooks that -finstrument-functions calls. py/flightrec/history/spans.py knows these
// records.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../include/flightrec_spans.h"
#include "../tracer.h"

FREC_TRACER_RECORDER(frec_functions, "functions", 65536, "Entries to and exits from functions");
FREC_TRACER_FOLLOWS_PLUGINS()

// The compiler chose these names.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
FREC_EXPORT void __cyg_profile_func_enter(void *function, void *caller);
FREC_EXPORT void __cyg_profile_func_exit(void *function, void *caller);

// Not `record`, which keeps its frame: here the call becomes a jump, so that the instrumented
// function is the statement's caller, for `break`, `goto --run` and call stacks.
// The last word is a place on the stack, which tells this call from those of other coroutines.
__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function, void *caller)
{
    FLIGHTREC_SITE_(0, 2, FLIGHTREC_KINDS_(2, function, caller) | FLIGHTREC_LINKED_,
                    ">enter %p from %p");
    if (__builtin_expect(FLIGHTREC_ENABLED_(&frec_functions), 1))
        flightrec_record_timed3(&frec_functions, &flightrec_site_, (uintptr_t)function,
                                (uintptr_t)caller, (uintptr_t)__builtin_frame_address(0));
}

__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function, void *caller)
{
    // After a jump here the function's frame is gone, and our return address is its own.
    uintptr_t place =
        (uintptr_t)__builtin_frame_address(0) | (__builtin_return_address(0) == caller);
    FLIGHTREC_SITE_(0, 1, FLIGHTREC_KINDS_(1, function) | FLIGHTREC_LINKED_, "<leave %p");
    if (__builtin_expect(FLIGHTREC_ENABLED_(&frec_functions), 1))
        flightrec_record_timed2(&frec_functions, &flightrec_site_, (uintptr_t)function, place);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
