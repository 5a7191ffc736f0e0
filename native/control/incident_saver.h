// The one thread that saves incidents. A process has it only with FLIGHTREC_INCIDENTS.
#ifndef FLIGHTREC_INCIDENT_SAVER_H
#define FLIGHTREC_INCIDENT_SAVER_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

enum { FREC_SAVER_HEIRS = 64 };

// Common to all instances. Beside the thread, only constructors, destructors and a new child of
// fork write to it, except where a member says otherwise.
struct frec_saver {
    uint64_t interval_ns;
    uint64_t identity;    // of the history that it saves; a child of fork has another
    void (*runner)(void); // tells which instance runs the thread; null for none
    // Instances that can start it again, when the one that runs it is unloaded.
    void (*heirs[FREC_SAVER_HEIRS])(void);
    uint32_t thread_id;
    uint32_t calls;    // any thread raises it to end the saver's sleep
    uint32_t waiters;  // threads that want the incident saved now
    uint32_t finished; // incidents that have been dealt with
    bool must_stop;
    bool told_unmatched;
    int told_error;
    uint64_t told_skipped; // as many as the last snapshot or message has counted
};

// Null unless incidents are saved.
extern struct frec_saver *frec_saver;

// From a constructor: not in a signal handler.
void frec_start_saver(void);
// In a child, after the store has become its own.
void frec_saver_forked(void);

#pragma GCC visibility pop

#endif
