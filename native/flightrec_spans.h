// Spans, call stacks and counters. Programs include flightrec.h, not this file.
#ifndef FLIGHTREC_SPANS_H
#define FLIGHTREC_SPANS_H
#endif
