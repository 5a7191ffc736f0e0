// Who is using the store, so that nothing is moved or unloaded under them.
#ifndef FLIGHTREC_STORE_USERS_H
#define FLIGHTREC_STORE_USERS_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

// Between these two, no module is unloaded under a reader of `value` pointers, and the store is not
// moved into a file. False, with nothing to leave, while it is being moved.
bool frec_enter_store(void);
void frec_leave_store(void);
// Like frec_enter_store, but it waits. False only if the library cannot start.
bool frec_await_store(void);
// False if some thread stayed between frec_enter_store and frec_leave_store for a second.
bool frec_await_store_users(void);
void frec_store_users_forked(void);

#pragma GCC visibility pop

#endif
