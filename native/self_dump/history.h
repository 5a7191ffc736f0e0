// Reads the process's own records back, merged by order. Async-signal-safe, and safe beside
// writers. It shows what py/flightrec/stores/layout/own shows.
#ifndef FLIGHTREC_HISTORY_H
#define FLIGHTREC_HISTORY_H

#include "../include/flightrec.h"
#include "../print/printf.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

struct frec_record {
    const char *recorder_name;
    const struct frec_site *site;
    uint64_t order;
    uint64_t ticks; // placed between its neighbours, for a fast record
    uint32_t suborder;
    uint32_t thread_id;
    uint32_t depth;
    uint32_t slots;
    int error;
    uint64_t args[FREC_MAX_ARGS]; // site->arg_count of them
    unsigned copied;              // bit n: argument n is copies[n], which zeros follow
    struct frec_bytes copies[FREC_MAX_ARGS];
};

struct frec_history;
typedef bool frec_wanted_fn(const struct frec_recorder *recorder, void *context);

// `wanted` is asked once for each recorder; null wants all. With `only_new`, it gives the records
// that no such reading has had before, nor the parent of a fork. Null when there is no memory.
struct frec_history *frec_history_open(frec_wanted_fn *wanted, void *context, bool only_new);
// These narrow a reading that has not begun, to its last records or those from an order number on.
// The second returns whether some of those are known to have been overwritten.
void frec_history_keep_last(struct frec_history *history, size_t count);
bool frec_history_keep_since(struct frec_history *history, uint64_t order);
// Null at the end. The record and its copies last until the next call.
const struct frec_record *frec_history_next(struct frec_history *history);
// Slots that were overwritten before this reading could show them.
uint64_t frec_history_lost(const struct frec_history *history);
void frec_history_close(struct frec_history *history);

#pragma GCC visibility pop

#endif
