// The table of threads that have recorded. Async-signal-safe, and errno is kept.
#ifndef FLIGHTREC_THREADS_H
#define FLIGHTREC_THREADS_H

#include "../base/compiler.h"
#include "layout.h"
#include "thread_place.h"

#pragma GCC visibility push(hidden)

// The calling thread's entry; null when the table is full of live threads.
struct frec_thread *frec_this_thread(void);
struct frec_thread *frec_search_threads(void);

// The calling thread's entry, or null if it has none yet.
FREC_INLINE struct frec_thread *frec_listed_thread(void)
{
    struct frec_thread *thread = frec_placed_thread();
    return FREC_LIKELY(thread) ? thread : frec_search_threads();
}

uint32_t frec_thread_id(void);
bool frec_thread_has_ended(const struct frec_thread *thread);
// Asks the kernel about some threads, and sets `has_ended` in those that have.
void frec_notice_ended_threads(void);
// By what was noticed. `likely` is where its entry was, or null.
bool frec_thread_is_known_gone(uint32_t id, const struct frec_thread *likely);
// How many processors the recording threads may run on.
unsigned frec_processor_count(void);
void frec_threads_forked(bool had_file);

void frec_read_own_name(struct frec_thread *thread);
// Asks the kernel for the name of every thread that still runs.
void frec_refresh_thread_names(void);

#pragma GCC visibility pop

#endif
