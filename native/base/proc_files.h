// The small files in which the kernel describes a process. Async-signal-safe, but errno may change.
// These go round the C library, whose wrappers a sanitizer takes for the program's own descriptors.
#ifndef FLIGHTREC_PROC_FILES_H
#define FLIGHTREC_PROC_FILES_H

#include "compiler.h"

#pragma GCC visibility push(hidden)

// Its start, with a terminator. Returns the length: 0, and errno, if it cannot be read.
size_t frec_read_small_file(const char *path, char *text, size_t room);
// The same for a file in a thread's directory.
size_t frec_read_thread_file(uint32_t thread, const char *name, char *text, size_t room);
// Whether any line is wanted. `is_wanted` gets the first 79 bytes of each.
bool frec_find_line(const char *path, char line_end,
                    bool (*is_wanted)(const char *line, void *context), void *context);
// The number after a label such as "Seccomp:" in the calling thread's status, or -1.
int64_t frec_thread_status(const char *label);
// Calls `visit` with the id of each thread, until that returns an errno. Returns 0, or an errno.
int frec_visit_threads(int (*visit)(uint32_t thread, void *context), void *context);

#pragma GCC visibility pop

#endif
