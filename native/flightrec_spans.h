// Spans, call stacks and counters. Programs include flightrec.h, not this file.
#ifndef FLIGHTREC_SPANS_H
#define FLIGHTREC_SPANS_H

#include "recorder.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---------------------------------------------------------------- spans

// Like `record`, but the record begins a span that ends with the enclosing block. A declaration.
#define FLIGHTREC_SPAN(name, ...)                                                                  \
    FLIGHTREC_SPAN_(__COUNTER__, &FLIGHTREC_OBJECT_(recorder_info_for_##name, name),               \
                    ">" __VA_ARGS__)

struct flightrec_span_ {
    recorder_info *info; // null if the recorder was off at the beginning
    struct flightrec_site *end;
};

#define FLIGHTREC_END_SPAN_(span)                                                                  \
    (void)__extension__({ FLIGHTREC_KEEP_FRAME_(flightrec_record_timed0(span->info, span->end)); })

// Not RECORDER_ENABLED again: a span that began must end, or all after it would stay indented.
FLIGHTREC_INLINE_ void flightrec_end_span_(const struct flightrec_span_ *span)
{
    if (span->info)
        FLIGHTREC_END_SPAN_(span);
}

#define FLIGHTREC_SPAN_NAME_(number) flightrec_span_##number##_
#define FLIGHTREC_SPAN_(number, info, ...)                                                         \
    __attribute__((cleanup(flightrec_end_span_), unused)) const struct flightrec_span_             \
    FLIGHTREC_SPAN_NAME_(number) = {                                                               \
        FLIGHTREC_ENABLED_(info)                                                                   \
            ? (FLIGHTREC_CALL_(flightrec_record_timed, 0, info, __VA_ARGS__), info)                \
            : FLIGHTREC_NULL_,                                                                     \
        __extension__({                                                                            \
            FLIGHTREC_SITE_(0, 0, 0, "<end");                                                      \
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
