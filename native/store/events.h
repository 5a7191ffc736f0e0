// The only way from a folder to a later one. control/start.c says who answers.
// All may come in a signal handler, except where noted. The caller saves errno around them.
#ifndef FLIGHTREC_EVENTS_H
#define FLIGHTREC_EVENTS_H

#include "../include/flightrec.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

struct frec_call;

extern const struct frec_events {
    // The first use of this instance.
    void (*start)(void);
    // A thread is being prepared.
    void (*prepare_thread)(struct frec_thread *thread);
    // A recorder or tweak has appeared, and earlier specifications may name it. `flags` are its
    // enum frec_recorder_flag. Normally called from a constructor.
    void (*new_name)(const char *name, intptr_t *value, struct frec_recorder *recorder_or_null,
                     uint32_t flags);
    // attention.mailbox is set. Called before the record that noticed is taken.
    void (*apply_mailbox)(void);
    // A viewer has sent a specification.
    int (*apply_spec)(const char *text);
    // A record is finished, and its recorder is traced, or has channels.
    void (*print_trace)(const struct frec_call *call);
    void (*export_record)(const struct frec_call *call);
    void (*export_values)(recorder_info *info, const struct frec_site *site, const uint64_t *args,
                          uint64_t ticks);
    // The memory of a destroyed recorder is about to be used again. Never in a signal handler.
    void (*release_channels)(recorder_info *info);
} frec_events;

#pragma GCC visibility pop

#endif
