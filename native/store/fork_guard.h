// Keeps a parent from changing its ring file while a child copies from it.
#ifndef FLIGHTREC_FORK_GUARD_H
#define FLIGHTREC_FORK_GUARD_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

void frec_guard_fork(void);
void frec_end_fork_in_parent(void);
// In the child: first when it has its own copy of the store, and then when it may record.
void frec_release_parent(void);
void frec_end_fork_in_child(void);
bool frec_another_thread_forks(void);
void frec_await_fork(void);
// Takes the turn of a thread that forks. False, with nothing to undo, if this thread has it.
bool frec_keep_forks_out(void);
void frec_let_forks_in(void);

#pragma GCC visibility pop

#endif
