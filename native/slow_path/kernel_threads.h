// The table of each thread's last switch. One writer at a time.
#ifndef FLIGHTREC_KERNEL_THREADS_H
#define FLIGHTREC_KERNEL_THREADS_H

#include "../base/compiler.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// Null if it has none.
struct frec_kernel_thread *frec_find_watched(struct frec_kernel_table *table, uint32_t id);
// An entry in an unknown state, if it had none. Null if there is no room.
struct frec_kernel_thread *frec_list_watched(struct frec_kernel_table *table, uint32_t id,
                                             int64_t since_ns);

#pragma GCC visibility pop

#endif
