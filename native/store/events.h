// The calls that the recording core makes into the rest of the library, by the file that answers.
// All may come in a signal handler, except where noted. The core saves errno around them.
#ifndef FLIGHTREC_EVENTS_H
#define FLIGHTREC_EVENTS_H

#include "internal.h"

#pragma GCC visibility push(hidden)

// printf_plan.c: fills in `copied`, `wide`, `precision` and `flags` from the format and the kinds.
void frec_plan_site(struct frec_site *site);

// trace.c: prints a finished record whose recorder is traced.
void frec_print_trace(const struct frec_call *call);

// dump_background.c, mailbox.c and channel_commands.c: in the child of a fork, after the store has
// become the child's.
void frec_dump_forked(void);
void frec_mailbox_forked(void);
void frec_channels_forked(void);

// channel_export.c: feeds a finished record, whose trace value is not 0, to its recorder's
// channels, if it has any.
void frec_export_record(const struct frec_call *call);

// spec.c: a recorder or tweak has appeared, and earlier specifications may name it.
// `flags` are its enum frec_recorder_flag. Normally called from a constructor.
void frec_spec_new_name(const char *name, intptr_t *value, struct frec_recorder *recorder_or_null,
                        uint32_t flags);

// spec.c: this copy has started and its built-in names exist; no program record has been taken.
void frec_spec_start(struct frec_startup *request);

// mailbox.c: attention.mailbox is set. Called before the record that noticed is taken.
void frec_apply_mailbox(void);

// signals.c: a thread is being prepared.
void frec_signals_visit_thread(struct frec_thread *thread);

// stop.c: the function that debuggers break on.
void frec_stop_hook(void);
// stop.c: `order` has reached stop.from. False drops the record, to keep the history still.
bool frec_stop_admits(uint64_t order);
// stop.c: a record is finished, and its order has reached stop.from or attention.breaks is set.
void frec_stop_after(const struct frec_call *call);

// extras.c: fills `block` for a recorder whose `extras` is not 0. Returns the bytes used, or 0.
enum { FREC_EXTRAS_SIZE = 512 };
size_t frec_collect_extras(const struct frec_call *call, struct frec_extras *block);

#pragma GCC visibility pop

#endif
