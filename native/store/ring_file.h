// What ring_file.c and ring_file_forks.c share.
#ifndef FLIGHTREC_RING_FILE_H
#define FLIGHTREC_RING_FILE_H

#include "core.h"

#include <sys/types.h>

#pragma GCC visibility push(hidden)

enum { FREC_RING_NAME_ROOM = 96, FREC_COPY_BLOCK = 4096 };

struct frec_ring_file {
    uint32_t lock;
    bool told_full;
    int descriptor;
    dev_t device;
    ino_t inode;
    _Alignas(8) uint64_t size;
    // The lists as they were before a fork: the parent goes on adding to those in its file.
    struct frec_recorder *recorders;
    struct frec_tweak *tweaks;
    struct frec_module *modules;
    char directory[FREC_PATH_SIZE - FREC_RING_NAME_ROOM];
};

static inline struct frec_ring_file *frec_ring_file(void)
{
    return frec_common(FREC_PART_RING_FILE, sizeof(struct frec_ring_file));
}

bool frec_is_ring_file(const struct frec_ring_file *file, int descriptor);
// Wants the lock. Returns 0 or an errno.
int frec_move_into_file(struct frec_ring_file *file);
void frec_tell_no_ring_file(const char *directory, int error);

// ring_file_forks.c: lets later children say in this file that they could make none.
void frec_map_missing_files(const struct frec_ring_file *file);

#pragma GCC visibility pop

#endif
