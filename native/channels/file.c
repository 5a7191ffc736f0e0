// Making, opening and growing channel files. All of it is async-signal-safe.
//
// No descriptor is kept, since a program may close them all and use the numbers again.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/directories.h"
#include "../base/manners.h"
#include "../base/memory.h"
#include "../include/flightrec.h"
#include "../store/image_file.h"
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
enum { SHARE_PAGE = 4096, SHARE_SUFFIX = 9 };

const char *recorder_export_file(void)
{
    const char *path = frec_getenv("RECORDER_SHARE");
    return path && *path ? path : "/tmp/recorder_share";
}

int frec_share_open_own(const char *path, struct stat *status)
{
    int file = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, status) != 0) {
        frec_share_close(file);
        return -1;
    }
    if (S_ISREG(status->st_mode) && status->st_uid == geteuid())
        return file;
    close(file);
    errno = S_ISREG(status->st_mode) ? EPERM : EINVAL;
    return -1;
}

bool frec_share_grow(int file, uint64_t mark)
{
    uint64_t length = (mark / SHARE_PAGE + 1) * SHARE_PAGE;

    if (length > FREC_SHARE_MAX_BYTES || frec_exceeds_file_limit(length))
        return frec_share_fail(EFBIG) != NULL;
    struct stat status;
    if (fstat(file, &status) != 0)
        return false;
    off_t more = (off_t)length - status.st_size;
    if (more <= 0 || fallocate(file, 0, status.st_size, more) == 0)
        return true;
    if (errno == EOPNOTSUPP || errno == ENOSYS)
        return ftruncate(file, (off_t)length) == 0;
    return false;
}

// The path is made absolute, since the program may change its directory before the file grows.
static struct recorder_chans *share_new_handle(const char *path)
{
    if (!path || !*path)
        return frec_share_fail(ENOENT);
    struct recorder_chans *set = frec_map(sizeof *set);
    if (!set)
        return NULL;
    if (frec_make_absolute(set->path, sizeof set->path - SHARE_SUFFIX, path) != 0) {
        munmap(set, sizeof *set);
        return frec_share_fail(ENAMETOOLONG);
    }
    return set;
}

static bool share_map_header(struct recorder_chans *set, int file)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return false;
    set->device = status.st_dev;
    set->inode = status.st_ino;
    set->extent = sizeof *set->header;
    void *header = NULL;
    set->window = frec_window_open(file, 0, sizeof *set->header, &set->broken, &header);
    set->header = header;
    return set->window != NULL;
}

static bool share_read_header(int file, struct frec_share_header *header)
{
    return pread(file, header, sizeof *header, 0) == (ssize_t)sizeof *header &&
           header->magic == RECORDER_CHAN_MAGIC && header->version == RECORDER_CHAN_VERSION &&
           header->commands.size == FREC_COMMAND_BYTES && header->commands.item_size == 1;
}

static bool share_start(struct recorder_chans *set, int file)
{
    if (!frec_share_grow(file, sizeof *set->header) || !share_map_header(set, file))
        return false;
    struct frec_share_header *header = set->header;
    header->version = RECORDER_CHAN_VERSION;
    header->serial = set->serial;
    header->mark = sizeof *header;
    recorder_ring_init(&header->commands, FREC_COMMAND_BYTES, 1);
    FREC_STORE(header->magic, RECORDER_CHAN_MAGIC, RELEASE); // viewers check it first
    return true;
}

// Builds the file beside its place and renames it. Cutting the old one short would kill a program
// or viewer of the original's that has it mapped.
static bool share_replace(struct recorder_chans *set, uint32_t salt)
{
    char *draft = frec_map(sizeof set->path);
    if (!draft)
        return false;
    char *suffix = stpcpy(draft, set->path);
    *suffix++ = '.';
    for (int digit = 0; digit < SHARE_SUFFIX - 1; digit++)
        suffix[digit] = "0123456789abcdef"[(salt >> (4 * digit)) & 15];
    int file = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool done = file >= 0 && share_start(set, file) && rename(draft, set->path) == 0;
    int error = errno;
    if (file >= 0 && !done)
        unlink(draft);
    frec_share_close(file);
    munmap(draft, sizeof set->path);
    errno = error;
    return done;
}

static bool share_create(struct recorder_chans *set)
{
    struct stat status;
    int old = frec_share_open_own(set->path, &status);
    if (old < 0 && errno != ENOENT)
        return false;
    struct frec_share_header before;
    bool watched = old >= 0 && share_read_header(old, &before);

    struct timespec now = {0, 0};
    clock_gettime(CLOCK_REALTIME, &now);
    set->serial = (uint32_t)(now.tv_nsec / 1000);
    if (watched && before.serial == set->serial)
        set->serial++;

    bool done = share_replace(set, (uint32_t)now.tv_nsec ^ (uint32_t)getpid());
    if (done && watched) { // a new serial tells its viewers to open the path again
        off_t place = offsetof(struct frec_share_header, serial);
        (void)!pwrite(old, &set->serial, sizeof set->serial, place);
    } else if (!done && !set->window && errno == EACCES && old >= 0 && status.st_nlink == 1) {
        // The file is ours, but its directory is not.
        done = fchmod(old, 0600) == 0 && ftruncate(old, 0) == 0 && share_start(set, old);
    }
    frec_share_close(old);
    return done;
}

recorder_chans_p recorder_chans_new(const char *file)
{
    struct recorder_chans *set = share_new_handle(file);
    if (!set || share_create(set))
        return set;
    int error = errno;
    recorder_chans_close(set);
    return frec_share_fail(error);
}

bool frec_channels_current(const struct recorder_chans *set)
{
    return FREC_LOAD(set->header->magic, RELAXED) == RECORDER_CHAN_MAGIC &&
           FREC_LOAD(set->header->serial, RELAXED) == set->serial &&
           !FREC_LOAD(set->broken, RELAXED);
}

bool frec_share_is_same(const struct recorder_chans *set, const struct stat *status)
{
    return status->st_dev == set->device && status->st_ino == set->inode &&
           (uint64_t)status->st_size >= FREC_LOAD(set->extent, RELAXED);
}

bool recorder_chans_valid(recorder_chans_p set)
{
    if (!set)
        return false;
    frec_keep_guard();
    struct stat status;
    return (lstat(set->path, &status) != 0 || frec_share_is_same(set, &status)) &&
           frec_channels_current(set);
}

void recorder_chans_delete(recorder_chans_p set)
{
    if (!set)
        return;
    frec_export_end_all();
    for (struct recorder_chan *channel = set->first, *next; channel; channel = next) {
        next = channel->next;
        recorder_chan_delete(channel);
    }
    recorder_chans_close(set);
}

static bool share_load(struct recorder_chans *set, int file)
{
    struct frec_share_header header;
    struct stat status;
    if (!share_read_header(file, &header))
        return frec_share_fail(EINVAL) != NULL;
    if (fstat(file, &status) != 0 || !share_map_header(set, file))
        return false;
    set->serial = header.serial;
    for (off_t offset = header.head; offset;)
        offset = frec_share_load_channel(set, file, offset, status.st_size);
    return true;
}

recorder_chans_p recorder_chans_open(const char *file)
{
    struct recorder_chans *set = share_new_handle(file);
    if (!set)
        return NULL;
    struct stat status;
    int descriptor = frec_share_open_own(set->path, &status);
    bool done = descriptor >= 0 && share_load(set, descriptor);
    frec_share_close(descriptor);
    if (done)
        return set;
    int error = errno;
    recorder_chans_close(set);
    return frec_share_fail(error);
}

void recorder_chans_close(recorder_chans_p set)
{
    if (!set)
        return;
    for (struct recorder_chan *channel = set->first, *next; channel; channel = next) {
        next = channel->next;
        frec_share_free_channel(channel);
    }
    if (set->window)
        frec_window_close(set->window);
    munmap(set, sizeof *set);
}
#endif
