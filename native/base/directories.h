// The directories that the library keeps files in. Async-signal-safe, but errno may change.
#ifndef FLIGHTREC_DIRECTORIES_H
#define FLIGHTREC_DIRECTORIES_H

#include "compiler.h"
#include "text.h"

#pragma GCC visibility push(hidden)

// The program may change its working directory. If that has no name, the path stays as it is given.
// Returns 0 or ENAMETOOLONG.
int frec_make_absolute(char *path, size_t room, const char *given);
// Creates the directory, but not its parents, and leaves its absolute path in `path`. Returns 0, or
// an errno if there is no such path.
int frec_choose_directory(char *path, size_t room, const char *directory);

// Calls `visit` with each name, until that returns something other than 0. Returns that, or 0.
int frec_visit_directory(int directory, int (*visit)(const char *name, void *context),
                         void *context);

struct frec_listed_file {
    int64_t changed_ns;
    uint64_t size;
    char name[256];
};

// The total size of the regular files whose names end in `suffix`. Each is added to `files` as a
// struct frec_listed_file, unless that is null.
uint64_t frec_list_files(int directory, const char *suffix, struct frec_text *files);

#pragma GCC visibility pop

#endif
