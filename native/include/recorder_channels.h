// Channels, with the interface of c3d/recorder. Programs include recorder.h, not this file.
// docs/reference/channels.md is the manual.
#ifndef RECORDER_CHANNELS_H
#define RECORDER_CHANNELS_H

#include "recorder_ring.h"

#define RECORDER_CHAN_VERSION 0x010200
#define RECORDER_EXPORT_SIZE 2048

#ifdef __cplusplus
extern "C" {
#endif

typedef struct recorder_chans *recorder_chans_p;
typedef struct recorder_chan *recorder_chan_p;

typedef enum recorder_type {
    RECORDER_NONE, // nothing has been recorded yet
    RECORDER_INVALID,
    RECORDER_SIGNED,
    RECORDER_UNSIGNED,
    RECORDER_REAL
} recorder_type;

typedef union recorder_data {
    intptr_t signed_value;
    uintptr_t unsigned_value;
#if __SIZEOF_POINTER__ > 4
    double real_value;
#else
    float real_value;
#endif
} recorder_data;

// RECORDER_SHARE, or the default.
const char *recorder_export_file(void);

// Writing. What returns a pointer returns null on failure, and sets errno.
recorder_chans_p recorder_chans_new(const char *file);
void recorder_chans_delete(recorder_chans_p set);
recorder_chan_p recorder_chan_new(recorder_chans_p set, recorder_type type, size_t samples,
                                  const char *name, const char *description, const char *unit,
                                  recorder_data min, recorder_data max);
void recorder_chan_delete(recorder_chan_p channel);
// A sample is two recorder_data: ticks, then the value. The oldest are overwritten.
size_t recorder_chan_write(recorder_chan_p channel, const void *samples, size_t count);
size_t recorder_chan_writable(recorder_chan_p channel);
ringidx_t recorder_chan_writer(recorder_chan_p channel);

// Reading. A set holds the channels that existed when it was opened.
recorder_chans_p recorder_chans_open(const char *file);
void recorder_chans_close(recorder_chans_p set);
// False once the file has been made anew or cut short: open it again.
bool recorder_chans_valid(recorder_chans_p set);
// Queues a trace specification for the program. False if it does not fit.
bool recorder_chans_configure(recorder_chans_p set, const char *specification);

recorder_chan_p recorder_chan_find(recorder_chans_p set, const char *pattern,
                                   recorder_chan_p after);
const char *recorder_chan_name(recorder_chan_p channel);
const char *recorder_chan_description(recorder_chan_p channel);
const char *recorder_chan_unit(recorder_chan_p channel);
recorder_data recorder_chan_min(recorder_chan_p channel);
recorder_data recorder_chan_max(recorder_chan_p channel);
recorder_type recorder_chan_type(recorder_chan_p channel);
size_t recorder_chan_size(recorder_chan_p channel);
size_t recorder_chan_item_size(recorder_chan_p channel);

// A cursor starts at 0; null means the one in the file. `out` has room for 2 * count elements.
size_t recorder_chan_readable(recorder_chan_p channel, ringidx_t *cursor);
size_t recorder_chan_read(recorder_chan_p channel, recorder_data *out, size_t count,
                          ringidx_t *cursor);
ringidx_t recorder_chan_reader(recorder_chan_p channel);

#ifdef __cplusplus
}
#endif

#endif
