// Where lines go, and the program's hooks. All instances in a process share them.
// Async-signal-safe, but errno may change.
#ifndef FLIGHTREC_OUTPUT_H
#define FLIGHTREC_OUTPUT_H

#include "../include/flightrec.h"

#pragma GCC visibility push(hidden)

// A null hook stands for the default, whose address differs between instances.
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
// The descriptor that an output is or has; -1 for a stream without one.
enum { FREC_OUTPUT_FIRST_STREAM = 256 }; // a smaller `output` is a descriptor
int frec_output_number(void *output);
// One write, unless the system takes less.
void frec_output_write(void *output, const char *bytes, size_t size);
void frec_descriptor_write(int descriptor, const char *bytes, size_t size);

// output_file.c: the output's number, unless the program has closed a file of ours.
enum { FREC_OUTPUT_LOST = -2 };
int frec_output_descriptor(void *output);
// Makes a file the configured output. `as_stream` gives it a FILE, and is not for signal handlers.
bool frec_output_to_file(const char *path, bool append, bool as_stream);

bool frec_show_is_default(void);

#pragma GCC visibility pop

#endif
