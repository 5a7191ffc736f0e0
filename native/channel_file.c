// Making, opening and growing channel files. All of it is async-signal-safe.
//
// No descriptor is kept, since a program may close them all and use the numbers again. Each channel
// has a mapping of its own, so nothing moves when the file grows.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core.h"

enum { SHARE_PAGE = 4096, SHARE_ALIGNMENT = 16, SHARE_SUFFIX = 9, SHARE_MAX_TEXT = 65536 };
#define SHARE_MAX_BYTES (UINT64_C(1) << (RECORDER_64BIT ? 40 : 30))

const char *recorder_export_file(void)
{
    const char *path = frec_getenv("RECORDER_SHARE");
    return path && *path ? path : "/tmp/recorder_share";
}

static void *share_fail(int error)
{
    errno = error;
    return NULL;
}

static void share_close(int file)
{
    int error = errno;
    if (file >= 0)
        close(file);
    errno = error;
}

bool frec_channels_lock(sigset_t *saved)
{
    struct frec_channel_state *state = frec_channel_state();
    if (!state || FREC_LOAD(state->changing_thread, RELAXED) == (uint32_t)syscall(SYS_gettid))
        return share_fail(state ? EDEADLK : ENOMEM) != NULL;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, saved);
    frec_guard_windows();
    sigdelset(saved, SIGBUS);
    while (!frec_claim_role(&state->changing_thread))
        nanosleep(&(struct timespec){0, 100000}, NULL);
    return true;
}

void frec_channels_unlock(const sigset_t *saved)
{
    FREC_STORE(frec_channel_state()->changing_thread, 0, RELEASE); // pairs with frec_claim_role
    pthread_sigmask(SIG_SETMASK, saved, NULL);
}

// ---------------------------------------------------------------- the file

// Opens a plain file of this user's. ELOOP means a link, and EPERM another user's file.
static int share_open_own(const char *path, struct stat *status)
{
    int file = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, status) != 0) {
        share_close(file);
        return -1;
    }
    if (S_ISREG(status->st_mode) && status->st_uid == geteuid())
        return file;
    close(file);
    errno = S_ISREG(status->st_mode) ? EPERM : EINVAL;
    return -1;
}

// Makes the file longer than `mark`, with real blocks where the file system can promise them.
static bool share_grow(int file, uint64_t mark)
{
    uint64_t length = (mark / SHARE_PAGE + 1) * SHARE_PAGE;
    struct rlimit limit;
    // Passing the limit would raise SIGXFSZ.
    if (length > SHARE_MAX_BYTES ||
        (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur))
        return share_fail(EFBIG) != NULL;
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
        return share_fail(ENOENT);
    struct recorder_chans *set = frec_map(sizeof *set);
    if (!set)
        return NULL;
    size_t used = 0;
    if (*path != '/' && syscall(SYS_getcwd, set->path, sizeof set->path) > 0) {
        used = strlen(set->path);
        set->path[used++] = '/';
    }
    if (used + strlen(path) + SHARE_SUFFIX >= sizeof set->path) {
        munmap(set, sizeof *set);
        return share_fail(ENAMETOOLONG);
    }
    memcpy(set->path + used, path, strlen(path) + 1);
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
    if (!share_grow(file, sizeof *set->header) || !share_map_header(set, file))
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
    share_close(file);
    munmap(draft, sizeof set->path);
    errno = error;
    return done;
}

static bool share_create(struct recorder_chans *set)
{
    struct stat status;
    int old = share_open_own(set->path, &status);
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
    share_close(old);
    return done;
}

recorder_chans_p recorder_chans_new(const char *file)
{
    struct recorder_chans *set = share_new_handle(file);
    if (!set || share_create(set))
        return set;
    int error = errno;
    recorder_chans_close(set);
    return share_fail(error);
}

bool frec_channels_current(const struct recorder_chans *set)
{
    return FREC_LOAD(set->header->magic, RELAXED) == RECORDER_CHAN_MAGIC &&
           FREC_LOAD(set->header->serial, RELAXED) == set->serial &&
           !FREC_LOAD(set->broken, RELAXED);
}

static bool share_is_same(const struct recorder_chans *set, const struct stat *status)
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
    return (lstat(set->path, &status) != 0 || share_is_same(set, &status)) &&
           frec_channels_current(set);
}

// ---------------------------------------------------------------- channels

static void share_free_channel(struct recorder_chan *channel)
{
    if (channel->window)
        frec_window_close(channel->window);
    munmap(channel, channel->handle_size);
}

static struct recorder_chan *share_new_channel(size_t text_size)
{
    struct recorder_chan *channel = frec_map(sizeof *channel + text_size);
    if (channel)
        channel->handle_size = sizeof *channel + text_size;
    return channel;
}

// Maps `length` bytes of the channel and puts it first in its set; or frees it.
static bool share_adopt(struct recorder_chans *set, struct recorder_chan *channel, int file,
                        size_t length)
{
    void *shared = NULL;
    channel->window = frec_window_open(file, channel->offset, length, &set->broken, &shared);
    if (!channel->window) {
        share_free_channel(channel);
        return false;
    }
    channel->shared = shared;
    channel->set = set;
    channel->next = set->first;
    set->first = channel;
    if ((uint64_t)channel->offset + length > set->extent)
        FREC_STORE(set->extent, (uint64_t)channel->offset + length, RELAXED);
    return true;
}

// Returns the place of `length` new bytes, or 0. A child of fork may be adding channels too.
static off_t share_reserve(struct recorder_chans *set, int file, size_t length)
{
    off_t mark = FREC_LOAD(set->header->mark, RELAXED);
    uint64_t end;
    do {
        if (mark < (off_t)set->extent || (uint64_t)mark > SHARE_MAX_BYTES ||
            mark % (off_t)sizeof(uintptr_t)) {
            errno = ESTALE;
            return 0;
        }
        end = ((uint64_t)mark + length + SHARE_ALIGNMENT - 1) & ~(uint64_t)(SHARE_ALIGNMENT - 1);
        if (!share_grow(file, end))
            return 0;
    } while (!FREC_SWAP_IF(set->header->mark, mark, (off_t)end));
    return mark;
}

static void share_push(off_t *list, struct recorder_chan *channel)
{
    off_t first = FREC_LOAD(*list, RELAXED);
    do
        channel->shared->next = first;
    while (!FREC_SWAP_IF(*list, first, channel->offset)); // publishes the channel to viewers
}

static struct recorder_chan *share_append(struct recorder_chans *set, int file,
                                          const struct frec_channel_plan *plan)
{
    size_t text_size = (plan->recorder ? strlen(plan->recorder) + 1 : 0) + plan->name_length +
                       strlen(plan->description) + strlen(plan->unit) + 3;
    size_t text_at = sizeof(struct frec_share_channel) + plan->samples * sizeof(struct frec_sample);
    off_t offset = share_reserve(set, file, text_at + text_size);
    struct recorder_chan *channel = offset ? share_new_channel(text_size) : NULL;
    if (!channel)
        return NULL;
    char *text = channel->name;
    if (plan->recorder)
        text = stpcpy(stpcpy(text, plan->recorder), "/");
    channel->description = text = (char *)mempcpy(text, plan->name, plan->name_length) + 1;
    channel->unit = text = stpcpy(text, plan->description) + 1;
    memcpy(text, plan->unit, strlen(plan->unit) + 1);
    channel->offset = offset;
    channel->size = plan->samples;
    channel->type = plan->type;
    if (!share_adopt(set, channel, file, text_at + text_size))
        return NULL;

    struct frec_share_channel *shared = channel->shared;
    shared->type = plan->type;
    shared->name = (off_t)text_at;
    shared->description = shared->name + (channel->description - channel->name);
    shared->unit = shared->name + (channel->unit - channel->name);
    shared->min = plan->min;
    shared->max = plan->max;
    recorder_ring_init(&shared->ring, plan->samples, sizeof(struct frec_sample));
    memcpy((char *)shared + text_at, channel->name, text_size);
    share_push(&set->header->head, channel);
    return channel;
}

struct recorder_chan *frec_channel_add(struct recorder_chans *set,
                                       const struct frec_channel_plan *plan)
{
    if (!plan->samples || plan->samples > SHARE_MAX_BYTES / sizeof(struct frec_sample))
        return share_fail(plan->samples ? EFBIG : EINVAL);
    struct stat status;
    int file = share_open_own(set->path, &status);
    if (file < 0)
        return NULL;
    bool sound = share_is_same(set, &status) && frec_channels_current(set);
    struct recorder_chan *channel = sound ? share_append(set, file, plan) : share_fail(ESTALE);
    share_close(file);
    return channel;
}

recorder_chan_p recorder_chan_new(recorder_chans_p set, recorder_type type, size_t samples,
                                  const char *name, const char *description, const char *unit,
                                  recorder_data min, recorder_data max)
{
    if (!set || !name)
        return share_fail(EINVAL);
    struct frec_channel_plan plan = {.type = type,
                                     .samples = samples,
                                     .name = name,
                                     .name_length = strlen(name),
                                     .description = description ? description : "",
                                     .unit = unit ? unit : "",
                                     .min = min,
                                     .max = max};
    sigset_t saved;
    if (!frec_channels_lock(&saved))
        return NULL;
    struct recorder_chan *channel = frec_channel_add(set, &plan);
    frec_channels_unlock(&saved);
    return channel;
}

// Follows the list through the file itself: a child of fork may have put channels in it.
static bool share_unlink(struct recorder_chan *channel)
{
    struct recorder_chans *set = channel->set;
    off_t expected = channel->offset, after = channel->shared->next;
    if (FREC_SWAP_IF(set->header->head, expected, after))
        return true;
    struct stat status;
    int file = share_open_own(set->path, &status);
    bool done = false;
    off_t at = file >= 0 && share_is_same(set, &status) ? expected : 0;
    for (int steps = 0; at > 0 && at < status.st_size && steps < FREC_MAX_WINDOWS; steps++) {
        off_t link = at + (off_t)offsetof(struct frec_share_channel, next);
        if (pread(file, &at, sizeof at, link) != (ssize_t)sizeof at)
            break;
        if (at == channel->offset) {
            done = pwrite(file, &after, sizeof after, link) == (ssize_t)sizeof after;
            break;
        }
    }
    share_close(file);
    return done;
}

void frec_channel_unlist(struct recorder_chan *channel)
{
    struct recorder_chans *set = channel->set;
    if (frec_channels_current(set) && share_unlink(channel))
        share_push(&set->header->free_list, channel);
    struct recorder_chan **link = &set->first;
    while (*link && *link != channel)
        link = &(*link)->next;
    if (*link)
        *link = channel->next;
}

void recorder_chan_delete(recorder_chan_p channel)
{
    sigset_t saved;
    if (!channel || !frec_channels_lock(&saved))
        return;
    frec_channel_unlist(channel);
    frec_channels_unlock(&saved);
    share_free_channel(channel);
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

// ---------------------------------------------------------------- opening

// The size of the text at `place` with its NUL, or 0 if it has none.
static size_t share_text_size(int file, off_t place)
{
    char piece[256];
    for (size_t size = 0; size < SHARE_MAX_TEXT; size += sizeof piece) {
        ssize_t got = pread(file, piece, sizeof piece, place + (off_t)size);
        const char *end = got > 0 ? memchr(piece, 0, (size_t)got) : NULL;
        if (end || got < (ssize_t)sizeof piece)
            return end ? size + (size_t)(end - piece) + 1 : 0;
    }
    return 0;
}

// Adds the channel at `offset` to the set. Returns the offset of the next, or 0 at any damage.
static off_t share_load_channel(struct recorder_chans *set, int file, off_t offset, off_t file_size)
{
    struct frec_share_channel stored;
    if (offset < (off_t)sizeof *set->header || offset % (off_t)sizeof(uintptr_t) ||
        pread(file, &stored, sizeof stored, offset) != (ssize_t)sizeof stored)
        return 0;
    off_t room = file_size - offset - (off_t)sizeof stored;
    if (room < 0 || !stored.ring.size || stored.ring.item_size != sizeof(struct frec_sample) ||
        stored.ring.size > (uint64_t)room / sizeof(struct frec_sample))
        return 0;

    off_t places[] = {stored.name, stored.description, stored.unit};
    size_t sizes[3];
    for (int i = 0; i < 3; i++) {
        bool inside = places[i] > 0 && places[i] < file_size - offset;
        sizes[i] = inside ? share_text_size(file, offset + places[i]) : 0;
        if (!sizes[i])
            return 0;
    }
    struct recorder_chan *channel = share_new_channel(sizes[0] + sizes[1] + sizes[2]);
    if (!channel)
        return 0;
    char *text = channel->name;
    for (int i = 0; i < 3; text += sizes[i++])
        (void)!pread(file, text, sizes[i] - 1, offset + places[i]);
    channel->description = channel->name + sizes[0];
    channel->unit = channel->description + sizes[1];
    channel->offset = offset;
    channel->size = stored.ring.size;
    size_t length = sizeof stored + channel->size * sizeof(struct frec_sample);
    // Newer channels lie further on, so a list that does not descend is a loop.
    return share_adopt(set, channel, file, length) && stored.next < offset ? stored.next : 0;
}

static bool share_load(struct recorder_chans *set, int file)
{
    struct frec_share_header header;
    struct stat status;
    if (!share_read_header(file, &header))
        return share_fail(EINVAL) != NULL;
    if (fstat(file, &status) != 0 || !share_map_header(set, file))
        return false;
    set->serial = header.serial;
    for (off_t offset = header.head; offset;)
        offset = share_load_channel(set, file, offset, status.st_size);
    return true;
}

recorder_chans_p recorder_chans_open(const char *file)
{
    struct recorder_chans *set = share_new_handle(file);
    if (!set)
        return NULL;
    struct stat status;
    int descriptor = share_open_own(set->path, &status);
    bool done = descriptor >= 0 && share_load(set, descriptor);
    share_close(descriptor);
    if (done)
        return set;
    int error = errno;
    recorder_chans_close(set);
    return share_fail(error);
}

void recorder_chans_close(recorder_chans_p set)
{
    if (!set)
        return;
    for (struct recorder_chan *channel = set->first, *next; channel; channel = next) {
        next = channel->next;
        share_free_channel(channel);
    }
    if (set->window)
        frec_window_close(set->window);
    munmap(set, sizeof *set);
}
