// A thread's system calls, made ahead of its records.
#ifndef FLIGHTREC_PREPARE_H
#define FLIGHTREC_PREPARE_H

#include "../base/compiler.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

void frec_prepare_by_record(struct frec_thread *thread);
// In a child that has left its parent's rings behind. `own` may be null.
void frec_forget_preparation(struct frec_thread *own);
// Gives a new recorder what the threads that are prepared already will need.
void frec_prepare_recorder(struct frec_recorder *recorder);
// The calling thread's enum frec_preparation while it stores a record, else FREC_UNPREPARED.
uint32_t frec_preparation_in_record(void);

#pragma GCC visibility pop

#endif
