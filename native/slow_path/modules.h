// The list of loaded modules.
#ifndef FLIGHTREC_MODULES_H
#define FLIGHTREC_MODULES_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

// Brings the list of modules up to date. It takes the loader's lock: not for signal handlers.
void frec_notice_modules(void);
bool frec_is_in_program(const void *address);

#pragma GCC visibility pop

#endif
