// The tracepoint provider, in the shape that lttng-ust(3) prescribes.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER flightrec_bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "peer_lttng.h"

#if !defined(PEER_LTTNG_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define PEER_LTTNG_H
#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(flightrec_bench, step, LTTNG_UST_TP_ARGS(long, i, long, count),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, i, i)
                                                   lttng_ust_field_integer(long, count, count)))
#endif

#include <lttng/tracepoint-event.h>
