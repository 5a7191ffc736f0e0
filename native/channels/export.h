// What trace specifications ask of channels. Async-signal-safe, except where noted.
// A failure is recorded in recorder_error, with its cause.
#ifndef FLIGHTREC_CHANNEL_EXPORT_H
#define FLIGHTREC_CHANNEL_EXPORT_H

#include <signal.h>

#include "../include/flightrec.h"
#include "../slow_path/slow_path.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// Publishes a recorder's arguments under the comma-separated `names`; an empty name skips one, and
// no name at all ends the export. Makes the file if need be, sets `argument_names`, and turns a
// trace value of 0 into RECORDER_CHAN_MAGIC.
bool frec_export_recorder(struct frec_recorder *recorder, const char *names,
                          bool prefix_with_recorder);

// Ends every export and starts a new channel file.
bool frec_export_share(const char *path);

// Starts the thread that takes viewers' commands, if there is a channel file and no such thread.
// Not async-signal-safe. Until it is called, records look for commands themselves.
void frec_export_start_poller(void);

// frec_export_record for the fast path: it needs no frec_call, and keeps errno itself.
void frec_export_values(recorder_info *info, const struct frec_site *site, const uint64_t *args,
                        uint64_t ticks);

// For a SIGBUS handler: true if the fault came from a channel file that was cut short. It has then
// been mended, and the handler only has to return.
bool frec_channel_absorb_fault(const siginfo_t *fault);
// Frees the channels of a destroyed recorder, which no record can reach any more.
void frec_export_release(recorder_info *info);
// Whether this is the channels' handler for SIGBUS, which passes other signals on.
bool frec_is_channel_guard(const struct sigaction *action);

// Feeds a finished record, whose trace value is not 0, to its recorder's channels, if it has any.
void frec_export_record(const struct frec_call *call);
// In a child, after the store has become its own.
void frec_channels_forked(void);

#pragma GCC visibility pop

#endif
