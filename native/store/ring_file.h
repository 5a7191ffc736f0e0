// What ring_file.c and ring_file_forks.c share.
#ifndef FLIGHTREC_RING_FILE_H
#define FLIGHTREC_RING_FILE_H

#include "common.h"
#include "layout.h"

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

bool frec_has_ring_file(void);
// A zeroed mapping of new space in the ring file, or null.
void *frec_map_in_file(size_t size);
void frec_ring_file_start(void);
// If an instance of the first release has made the file, it gets this one's format version.
void frec_ring_file_join(void);

void frec_ring_file_before_fork(void);
// In a child: leaves the parent's file. False if there was none.
bool frec_ring_file_detach(void);
// If an ancestor had a file, this child gets one: at once, or at its first record if it may wait.
void frec_ring_file_forked(bool may_wait);
bool frec_ring_file_is_due(void);
void frec_make_due_ring_file(void);

#pragma GCC visibility pop

#endif
