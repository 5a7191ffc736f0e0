// From a recorder's name in the source to its object and its text. Part of recorder.h.
//
// A name that is a macro expands, as in the original. It stays as written if the macro plainly
// stands for no name: for nothing, a digit, or something in parentheses, as DEBUG or errno may.
#ifndef FLIGHTREC_RECORDER_NAMES_H
#define FLIGHTREC_RECORDER_NAMES_H

// Variadic macros are an extension in C++98, and no other pragma keeps GCC from saying so.
#if defined(__cplusplus) && __cplusplus < 201103L
#pragma GCC system_header
#endif

// Each takes the result for the name as written, which only the outermost macro can make.
// With their error about an unknown recorder, compilers quote one of the lines that say "needs".
#ifdef FLIGHTREC_NAMES_AS_WRITTEN
#define FLIGHTREC_OBJECT_(written, ...) written // needs RECORDER or RECORDER_DECLARE
#define FLIGHTREC_NAME_(written, ...) written
#else
#define FLIGHTREC_OBJECT_(written, ...)                                                            \
    FLIGHTREC_NAMED_(FLIGHTREC_OBJECT_OF_, /* needs RECORDER or RECORDER_DECLARE */                \
                     written, FLIGHTREC_UNLESS_GROUP_(__VA_ARGS__))
#define FLIGHTREC_NAME_(written, ...)                                                              \
    FLIGHTREC_NAMED_(FLIGHTREC_NAME_OF_, written, FLIGHTREC_UNLESS_GROUP_(__VA_ARGS__))
#endif

#define FLIGHTREC_OBJECT_OF_(name) recorder_info_for_##name // needs RECORDER or RECORDER_DECLARE
#define FLIGHTREC_NAME_OF_(name) #name
#define FLIGHTREC_NAMED_(make, written, name) FLIGHTREC_NAMED_AS_(make, written, name)
#define FLIGHTREC_NAMED_AS_(make, written, name)                                                   \
    FLIGHTREC_SECOND_(FLIGHTREC_NO_NAME_##name(written), make(name), ~)
#define FLIGHTREC_UNLESS_GROUP_(name) FLIGHTREC_SECOND_(FLIGHTREC_GROUP_ name, name, ~)
#define FLIGHTREC_GROUP_(...) ~, 0,
#define FLIGHTREC_SECOND_(...) FLIGHTREC_SECOND_OF_(__VA_ARGS__)
#define FLIGHTREC_SECOND_OF_(first, second, ...) second

#define FLIGHTREC_NO_NAME_(written) ~, written
#define FLIGHTREC_NO_NAME_0(written) ~, written
#define FLIGHTREC_NO_NAME_1(written) ~, written
#define FLIGHTREC_NO_NAME_2(written) ~, written
#define FLIGHTREC_NO_NAME_3(written) ~, written
#define FLIGHTREC_NO_NAME_4(written) ~, written
#define FLIGHTREC_NO_NAME_5(written) ~, written
#define FLIGHTREC_NO_NAME_6(written) ~, written
#define FLIGHTREC_NO_NAME_7(written) ~, written
#define FLIGHTREC_NO_NAME_8(written) ~, written
#define FLIGHTREC_NO_NAME_9(written) ~, written

#endif
