// The library's own recorders and tweaks. They exist before any of the program's, and all instances
// of the library in a process share them by name.
#ifndef FLIGHTREC_BUILTINS_H
#define FLIGHTREC_BUILTINS_H

#include "../include/recorder.h"

#define FREC_BUILTIN_RECORDERS(X)                                                                  \
    X(recorder, 32, SHARED, "Configuration and dumps")                                             \
    X(recorder_warning, 8, SHARED, "The library's warnings")                                       \
    X(recorder_error, 8, SHARED, "The library's errors")                                           \
    X(recorder_signals, 32, SHARED, "Signal handlers and signals")                                 \
    X(recorder_traces, 64, SHARED, "Trace specifications")                                         \
    X(recorder_process, 256, SHARED, "Start, forks and modules")                                   \
    X(recorder_marks, 4096, ADAPTIVE, "Calls of flightrec_order()")

#define FREC_BUILTIN_TWEAKS(X)                                                                     \
    X(recorder_location, 0, "Show file and line: 1, or a width")                                   \
    X(recorder_function, 0, "Show the function: 1, or a width")                                    \
    X(recorder_order, 1, "Show order numbers")                                                     \
    X(recorder_reltime, 1, "Show the time since the start")                                        \
    X(recorder_abstime, 0, "Show the time of day, in UTC")                                         \
    X(recorder_time_precision, RECORDER_64BIT ? 6 : 3, "Decimals in times")                        \
    X(recorder_indent, 20, "Indentation at which lines start again from the left")                 \
    X(recorder_dump_sleep, 100, "Milliseconds between idle background dumps")                      \
    X(recorder_configuration_sleep, 100, "Milliseconds between looks for a viewer's commands")     \
    X(recorder_export_size, RECORDER_EXPORT_SIZE, "Samples in each new channel")                   \
    X(recorder_alt_stack_size, 65536, "Bytes in a thread's signal stack; 0 for none")              \
    X(recorder_signals_mask, (intptr_t)0xC3013DD8U, "Signals that are hooked by default")          \
    X(recorder_signals_repeating, 0x40011400, "Signals that dump and go on")                       \
    X(recorder_signals_exiting, (intptr_t)0x830029D8U, "Signals that dump and end the process")    \
    X(recorder_string_size, 128, "Most bytes copied for a %s; 0 keeps only the pointer")           \
    X(recorder_blob_size, 1024, "Most bytes copied for a struct or array")                         \
    X(recorder_lock_memory, 0, "Fault in and lock the rings, for real-time programs")

#define FREC_DECLARE_RECORDER(name, ...) extern recorder_info recorder_info_for_##name;
#define FREC_DECLARE_TWEAK(name, ...) extern recorder_tweak recorder_info_for_##name;
FREC_BUILTIN_RECORDERS(FREC_DECLARE_RECORDER)
FREC_BUILTIN_TWEAKS(FREC_DECLARE_TWEAK)

// Each ends in a null.
extern __attribute__((visibility("hidden"))) recorder_info *const frec_builtin_recorders[];
extern __attribute__((visibility("hidden"))) recorder_tweak *const frec_builtin_tweaks[];

// A built-in tweak's value, which another thread or a debugger may be changing.
#define FREC_TWEAK(name) __atomic_load_n(&recorder_info_for_##name.trace, __ATOMIC_RELAXED)

#endif
