// The channels of a file: adding, removing and loading them. All of it is async-signal-safe.
// Each has a mapping of its own, so nothing moves when the file grows.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../base/memory.h"
#include "../base/waiting.h"
#include "../include/flightrec.h"
#include "channel.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef RECORDER_STANDALONE
enum { SHARE_ALIGNMENT = 16, SHARE_MAX_TEXT = 65536 };

bool frec_channels_lock(sigset_t *saved)
{
    struct frec_channel_state *state = frec_channel_state();
    if (!state || FREC_LOAD(state->changing_thread, RELAXED) == (uint32_t)syscall(SYS_gettid))
        return frec_share_fail(state ? EDEADLK : ENOMEM) != NULL;
    frec_hold_signals(saved);
    frec_guard_windows();
    sigdelset(saved, SIGBUS);
    while (!frec_claim_role(&state->changing_thread))
        frec_sleep(100 * FREC_MICROSECOND);
    return true;
}

void frec_channels_unlock(const sigset_t *saved)
{
    FREC_STORE(frec_channel_state()->changing_thread, 0, RELEASE); // pairs with frec_claim_role
    frec_allow_signals(saved);
}

void frec_share_free_channel(struct recorder_chan *channel)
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
        frec_share_free_channel(channel);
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
        if (mark < (off_t)set->extent || (uint64_t)mark > FREC_SHARE_MAX_BYTES ||
            mark % (off_t)sizeof(uintptr_t)) {
            errno = ESTALE;
            return 0;
        }
        end = ((uint64_t)mark + length + SHARE_ALIGNMENT - 1) & ~(uint64_t)(SHARE_ALIGNMENT - 1);
        if (!frec_share_grow(file, end))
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
    if (!plan->samples || plan->samples > FREC_SHARE_MAX_BYTES / sizeof(struct frec_sample))
        return frec_share_fail(plan->samples ? EFBIG : EINVAL);
    struct stat status;
    int file = frec_share_open_own(set->path, &status);
    if (file < 0)
        return NULL;
    bool sound = frec_share_is_same(set, &status) && frec_channels_current(set);
    struct recorder_chan *channel = sound ? share_append(set, file, plan) : frec_share_fail(ESTALE);
    frec_share_close(file);
    return channel;
}

recorder_chan_p recorder_chan_new(recorder_chans_p set, recorder_type type, size_t samples,
                                  const char *name, const char *description, const char *unit,
                                  recorder_data min, recorder_data max)
{
    if (!set || !name)
        return frec_share_fail(EINVAL);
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
    int file = frec_share_open_own(set->path, &status);
    bool done = false;
    off_t at = file >= 0 && frec_share_is_same(set, &status) ? expected : 0;
    for (int steps = 0; at > 0 && at < status.st_size && steps < FREC_MAX_WINDOWS; steps++) {
        off_t link = at + (off_t)offsetof(struct frec_share_channel, next);
        if (pread(file, &at, sizeof at, link) != (ssize_t)sizeof at)
            break;
        if (at == channel->offset) {
            done = pwrite(file, &after, sizeof after, link) == (ssize_t)sizeof after;
            break;
        }
    }
    frec_share_close(file);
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
    frec_share_free_channel(channel);
}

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

off_t frec_share_load_channel(struct recorder_chans *set, int file, off_t offset, off_t file_size)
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
#endif
