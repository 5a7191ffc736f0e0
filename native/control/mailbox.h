// Specifications that a debugger has left for the program.
#ifndef FLIGHTREC_MAILBOX_H
#define FLIGHTREC_MAILBOX_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

void frec_apply_mailbox(void);
void frec_mailbox_forked(void);

#pragma GCC visibility pop

#endif
