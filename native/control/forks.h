// What happens around `fork`.
#ifndef FLIGHTREC_FORKS_H
#define FLIGHTREC_FORKS_H

#include "../base/compiler.h"

#pragma GCC visibility push(hidden)

void frec_follow_forks(void);

#pragma GCC visibility pop

#endif
