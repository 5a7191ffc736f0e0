// Where lines go, and the program's hooks. All copies of the library in a process share them.
// Async-signal-safe, but errno may change.
#ifndef FLIGHTREC_OUTPUT_H
#define FLIGHTREC_OUTPUT_H

#include "internal.h"

#pragma GCC visibility push(hidden)

// A null hook stands for the default, whose address differs between copies of the library.
struct frec_hooks {
    recorder_format_fn format;
    recorder_show_fn show;
    void *output;
};

struct frec_hooks frec_configured_hooks(void);
// The hooks that a caller gave, with the defaults made null.
struct frec_hooks frec_given_hooks(recorder_format_fn format, recorder_show_fn show, void *output);
// A callback for each byte value; null when there is no memory.
const recorder_type_fn *frec_custom_conversions(void);

unsigned frec_default_show(const char *text, size_t length, void *output);
// -1 for a stream without one.
int frec_output_descriptor(void *output);
// One write, unless the system takes less.
void frec_output_write(void *output, const char *bytes, size_t size);

#pragma GCC visibility pop

#endif
