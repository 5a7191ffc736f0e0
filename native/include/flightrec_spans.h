// Spans, call stacks and counters. Programs include flightrec.h, not this file.
#ifndef FLIGHTREC_SPANS_H
#define FLIGHTREC_SPANS_H

// Variadic macros are an extension in C++98, and no other pragma keeps GCC from saying so.
#if defined(__cplusplus) && __cplusplus < 201103L
#pragma GCC system_header
#endif

#include "recorder.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---------------------------------------------------------------- spans

// Like `record`, but the record begins a span that ends with the enclosing block. A declaration.
#define FLIGHTREC_SPAN(name, ...)                                                                  \
    FLIGHTREC_SPAN_(__COUNTER__, &FLIGHTREC_OBJECT_(recorder_info_for_##name, name),               \
                    ">" __VA_ARGS__)

struct flightrec_begun_span_ {
    recorder_info *info;
    uintptr_t order; // of the beginning, or all ones if the recorder was off then
    struct flightrec_site *end;
};

// The spans of coroutines do not end in turn, so each end names its beginning.
#define FLIGHTREC_LINKED_ (UINT64_C(1) << FLIGHTREC_LINKED_SHIFT_)

#define FLIGHTREC_END_SPAN_(span)                                                                  \
    (void)__extension__(                                                                           \
        { FLIGHTREC_KEEP_FRAME_(flightrec_record_timed1(span->info, span->end, span->order)); })

#define FLIGHTREC_ORDER_OF_(...) (flightrec_record_numbered(__VA_ARGS__) & __UINTPTR_MAX__)

// Not RECORDER_ENABLED again: a span that began must end, or all after it would stay indented.
FLIGHTREC_INLINE_ void flightrec_finish_span_(const struct flightrec_begun_span_ *span)
{
    if (span->order != __UINTPTR_MAX__)
        FLIGHTREC_END_SPAN_(span);
}

// FLIGHTREC_CALL_, with the order number as its value.
#define FLIGHTREC_NUMBERED_(info, ...)                                                             \
    __extension__({                                                                                \
        FLIGHTREC_APPLY_(FLIGHTREC_APPLY_NUMBERED_(FLIGHTREC_SHAPE_(__VA_ARGS__)), info,           \
                         FLIGHTREC_COUNT_(__VA_ARGS__), __VA_ARGS__);                              \
    })
#define FLIGHTREC_APPLY_NUMBERED_(shape) FLIGHTREC_PASTE_NUMBERED_(shape)
#define FLIGHTREC_PASTE_NUMBERED_(shape) shape##NUMBERED_
#define FLIGHTREC_BARE_CALL_NUMBERED_(info, count, format)                                         \
    FLIGHTREC_SITE_(0, 0, 0, format);                                                              \
    FLIGHTREC_KEEP_FRAME_(FLIGHTREC_ORDER_OF_(info, &flightrec_site_, FLIGHTREC_NULL_))
#define FLIGHTREC_SHORT_CALL_NUMBERED_(info, count, ...)                                           \
    FLIGHTREC_CALL_WITH_(FLIGHTREC_ORDER_OF_(info, &flightrec_site_, flightrec_words_), 0, count,  \
                         __VA_ARGS__)
#define FLIGHTREC_OVERLONG_CALL_NUMBERED_(...) FLIGHTREC_OVERLONG_CALL_(~, 0, __VA_ARGS__)
#define FLIGHTREC_LONG_CALL_NUMBERED_ FLIGHTREC_SHORT_CALL_NUMBERED_

#define FLIGHTREC_SPAN_NAME_(number) flightrec_span_##number##_
#define FLIGHTREC_SPAN_(number, info, ...)                                                         \
    __attribute__((cleanup(flightrec_finish_span_), unused)) const struct flightrec_begun_span_    \
    FLIGHTREC_SPAN_NAME_(number) = {                                                               \
        info, FLIGHTREC_ENABLED_(info) ? FLIGHTREC_NUMBERED_(info, __VA_ARGS__) : __UINTPTR_MAX__, \
        __extension__({                                                                            \
            FLIGHTREC_SITE_(0, 0, FLIGHTREC_LINKED_, "<end");                                      \
            &flightrec_site_;                                                                      \
        })}

// ---------------------------------------------------------------- call stacks and counters

// From now on each record carries up to `frames` return addresses (at most 48); 0 ends that.
// Returns 0, or an errno.
int flightrec_record_stacks(recorder_info *recorder, unsigned frames);

// From now on each record carries these counters of its thread, named as `perf list` does and
// separated by commas: "task-clock,page-faults". Null or "" ends that. Returns 0, or the errno of
// the first counter that is unknown or unavailable; the others are recorded all the same.
int flightrec_record_counters(recorder_info *recorder, const char *names);

#ifdef __cplusplus
}
#endif

#endif
