// A process ends with its last thread. Where that is the collector, or the saver of incidents, it
// must end as if they had never been there.
#ifndef FLIGHTREC_LAST_THREAD_H
#define FLIGHTREC_LAST_THREAD_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

void frec_follow_main_thread(void);
void frec_stop_following_main_thread(void);
bool frec_main_thread_has_left(void);
// For a thread of ours that finds none of the program's left. If this returns, it is to end.
void frec_end_as_program_would(void);

#pragma GCC visibility pop

#endif
