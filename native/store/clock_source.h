// The machine's clocks: which counter may be trusted, and the quickest way to the system's time.
#ifndef FLIGHTREC_CLOCK_SOURCE_H
#define FLIGHTREC_CLOCK_SOURCE_H

#include "../base/compiler.h"

#include <time.h>

#pragma GCC visibility push(hidden)

typedef int frec_clock_reader(clockid_t, struct timespec *);

// The kernel's own function in the vDSO. libc's takes three more cold pages to reach it, and is
// returned only where the program has replaced it, or has no vDSO.
frec_clock_reader *frec_quickest_clock_reader(void);
// Only for prefetching, which a wrong address does no harm.
void frec_guess_kernel_clock_data(uintptr_t addresses[2]);
// For a thread that may not read the counter, as the vDSO does; or that a debugger is stepping.
int frec_read_clock_by_system_call(clockid_t clock, struct timespec *now);

// 0 if records may carry the cycle counter; else why not, as an enum frec_store_flag.
uint32_t frec_counter_objection(void);
bool frec_counter_is_forbidden(void);

#pragma GCC visibility pop

#endif
