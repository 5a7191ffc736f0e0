// Asks the dynamic loader, which takes its lock: not for signal handlers.
#ifndef FLIGHTREC_LOADER_H
#define FLIGHTREC_LOADER_H

#include "compiler.h"

#pragma GCC visibility push(hidden)

// The program headers of the module that holds an address, which tell it from others; or 0.
uintptr_t frec_module_around(uintptr_t address);

#pragma GCC visibility pop

#endif
