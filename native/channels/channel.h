// The channel file, and the private handles on it.
//
// Any process of the same user may write to the file or cut it short at any time. So a handle keeps
// its own copy of every size and text, and each mapping of the file is guarded (channels/guard.c).
#ifndef FLIGHTREC_CHANNEL_H
#define FLIGHTREC_CHANNEL_H

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <unistd.h>

#include "../base/atomics.h"
#include "../include/flightrec.h"
#include "../store/common.h"
#include "../store/layout.h"

#ifndef RECORDER_STANDALONE
#pragma GCC visibility push(hidden)

// ---------------------------------------------------------------- the file, as the original has it

enum { FREC_COMMAND_BYTES = 1024 };

struct frec_share_header {
    uint32_t magic, version, serial;
    off_t head, free_list, mark;
    recorder_ring_t commands;
    char command_bytes[FREC_COMMAND_BYTES];
};

struct frec_sample {
    uintptr_t ticks, value;
};

struct frec_share_channel {
    uint32_t type;
    off_t next;                    // from the start of the file
    off_t name, description, unit; // from the start of the channel
    recorder_data min, max;
    recorder_ring_t ring;
    struct frec_sample samples[];
};

// ---------------------------------------------------------------- handles

// Pages of the file in memory. Once the file fails under them they are zeros, and `*broken` is set.
struct frec_window {
    char *start;
    size_t length;
    bool *broken;
};

struct recorder_chans {
    struct frec_share_header *header;
    struct frec_window *window;
    struct recorder_chan *first;
    uint64_t device, inode;
    uint64_t extent; // how much of the file its channels need
    ringidx_t command_cursor;
    uint32_t serial;
    bool broken;
    char path[FREC_PATH_SIZE];
};

struct recorder_chan {
    struct frec_share_channel *shared;
    size_t size;
    uint32_t type;                        // an export's; the file's copy is only for readers
    uint32_t plain_kinds;                 // see export_plain_kinds; 0 unless size is a power of 2
    const struct frec_site *untyped_site; // the last statement that could not give it a type
    struct recorder_chans *set;
    struct recorder_chan *next;
    struct frec_window *window;
    off_t offset;
    ringidx_t settled;       // every sample before this one is known to be finished
    int64_t unsettled_since; // 0, or when a reader began to wait for a writer
    size_t handle_size;
    const char *description, *unit;
    char name[];
};

static inline size_t frec_sample_place(const struct recorder_chan *channel, ringidx_t index)
{
    size_t size = channel->size;
    return size & (size - 1) ? index % size : index & (size - 1);
}

// Readers load `commit` with acquire, and `writer` again after copying (recorder_chan_read).
static inline ringidx_t frec_reserve_sample(struct frec_share_channel *shared)
{
    return FREC_ADD(shared->ring.writer, 1, ACQUIRE);
}

static inline void frec_finish_sample(struct frec_share_channel *shared, size_t place,
                                      struct frec_sample sample)
{
    FREC_STORE(shared->samples[place].ticks, sample.ticks, RELEASE);
    FREC_STORE(shared->samples[place].value, sample.value, RELEASE);
    FREC_ADD(shared->ring.commit, 1, RELEASE);
}

static inline void frec_put_sample(const struct recorder_chan *channel, struct frec_sample sample)
{
    struct frec_share_channel *shared = channel->shared;
    frec_finish_sample(shared, frec_sample_place(channel, frec_reserve_sample(shared)), sample);
}

// ------------------------------------------------------------- what all instances have in common

enum { FREC_MAX_WINDOWS = 16384 };

struct frec_channel_state {
    struct recorder_chans *exports; // the file that specifications export to
    const char *last_path;          // of the one before
    struct frec_window *windows;    // FREC_MAX_WINDOWS of them
    void (*guard)(int, siginfo_t *, void *);
    uint32_t changing_thread; // holds the lock
    uint32_t arming_thread;
    uint32_t polling_thread;
    pid_t poller_process; // a child of fork has no poller
};

static inline struct frec_channel_state *frec_channel_state(void)
{
    return frec_common(FREC_PART_CHANNELS, sizeof(struct frec_channel_state));
}

// ---------------------------------------------------------------- channels/guard.c

// Null on failure. `*address` gets the place of `offset`, which need not start a page.
struct frec_window *frec_window_open(int file, off_t offset, size_t length, bool *broken,
                                     void **address);
void frec_window_close(struct frec_window *window);
// For a window that a record may still be writing to: its addresses stay valid for ever.
void frec_window_retire(struct frec_window *window);
// Sees to it that a fault in a window, on this thread, comes to us. Two system calls.
void frec_guard_windows(void);
// The same, unless this thread has done so lately.
void frec_keep_guard(void);
int64_t frec_coarse_ms(void);

// Makes the calling thread the one in `*holder`. False if a live thread has it, this one included.
bool frec_claim_role(uint32_t *holder);

// ---------------------------------------------------------------- channels/file.c

#define FREC_SHARE_MAX_BYTES (UINT64_C(1) << (RECORDER_64BIT ? 40 : 30))

static inline void *frec_share_fail(int error)
{
    errno = error;
    return NULL;
}

static inline void frec_share_close(int file)
{
    int error = errno;
    if (file >= 0)
        close(file);
    errno = error;
}

// Opens a plain file of this user's. ELOOP means a link, and EPERM another user's file.
int frec_share_open_own(const char *path, struct stat *status);
// Makes the file longer than `mark`, with real blocks where the file system can promise them.
bool frec_share_grow(int file, uint64_t mark);
// Whether that is the set's own file, and long enough for its channels.
bool frec_share_is_same(const struct recorder_chans *set, const struct stat *status);
// Whether the mapped header is still that of the file which was opened. No system call.
bool frec_channels_current(const struct recorder_chans *set);

// ---------------------------------------------------------------- channels/list.c

// Serialises changes to channel lists. Signals wait meanwhile, and nothing may be recorded.
bool frec_channels_lock(sigset_t *saved);
void frec_channels_unlock(const sigset_t *saved);

// These want the lock. `recorder` is null, or goes before the name with a slash.
struct frec_channel_plan {
    recorder_type type;
    size_t samples;
    const char *recorder, *name;
    size_t name_length;
    const char *description, *unit;
    recorder_data min, max;
};
struct recorder_chan *frec_channel_add(struct recorder_chans *set,
                                       const struct frec_channel_plan *plan);
void frec_channel_unlist(struct recorder_chan *channel);

// Adds the channel at `offset` to the set. Returns the offset of the next, or 0 at any damage.
off_t frec_share_load_channel(struct recorder_chans *set, int file, off_t offset, off_t file_size);
void frec_share_free_channel(struct recorder_chan *channel);

// ---------------------------------------------------------------- channels/export.c

void frec_export_end_all(void);
// Ends the exports if their file was cut short or taken over. Returns the file, if it is sound.
struct recorder_chans *frec_export_check_file(void);

// ---------------------------------------------------------------- channels/commands.c

// Applies what viewers have sent, unless a poller thread sees to that.
void frec_poll_without_thread(void);
int64_t frec_poll_interval_ms(void);

#pragma GCC visibility pop
#endif

#endif
