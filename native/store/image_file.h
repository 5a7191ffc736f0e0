// What ring files and the snapshots that a program writes have in common. Async-signal-safe.
#ifndef FLIGHTREC_IMAGE_FILE_H
#define FLIGHTREC_IMAGE_FILE_H

#include "../base/compiler.h"
#include "layout.h"

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

struct frec_image frec_image_of(const struct frec_store *store, enum frec_image_kind kind);
// Writing past the process's limit would raise SIGXFSZ.
bool frec_exceeds_file_limit(uint64_t size);
// Returns 0 or an errno.
int frec_write_at(int descriptor, const void *data, size_t size, uint64_t offset);
// `size` is a multiple of 8.
bool frec_is_zero(const void *data, size_t size);
// DIRECTORY/PROGRAM.PID. This and the next return the new end of the path.
char *frec_name_process_file(char *path, const char *directory, const struct frec_store *store);
// A dot and the number.
char *frec_append_number(char *end, uint64_t number);
const char *frec_file_trouble(int error);

#pragma GCC visibility pop

#endif
