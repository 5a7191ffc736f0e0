// Trace specifications. docs/tracing.md has the grammar.
#ifndef FLIGHTREC_SPEC_H
#define FLIGHTREC_SPEC_H

#pragma GCC visibility push(hidden)

// Like recorder_trace_set, but async-signal-safe: it starts no thread and calls no stdio.
int frec_apply_spec(const char *text);

// Applies RECORDER_TRACES, then RECORDER_TWEAKS. Not for signal handlers.
void frec_apply_environment(void);

#pragma GCC visibility pop

#endif
