// What a program can ask of one channel: its description and its samples.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/pattern.h"
#include "../include/flightrec.h"
#include "channel.h"

#include <string.h>

#ifndef RECORDER_STANDALONE
enum { SAMPLES_LOOKS = 64, SAMPLES_PATIENCE_MS = 100 };

recorder_chan_p recorder_chan_find(recorder_chans_p set, const char *pattern, recorder_chan_p after)
{
    struct frec_pattern compiled;
    if (!set || (pattern && !frec_pattern_compile(&compiled, pattern, strlen(pattern))))
        return NULL;
    struct recorder_chan *channel = after ? after->next : set->first;
    while (channel && pattern && !frec_pattern_matches(&compiled, channel->name))
        channel = channel->next;
    return channel;
}

static struct frec_share_channel *samples_shared(const struct recorder_chan *channel)
{
    frec_keep_guard();
    return channel->shared;
}

const char *recorder_chan_name(recorder_chan_p channel)
{
    return channel->name;
}

const char *recorder_chan_description(recorder_chan_p channel)
{
    return channel->description;
}

const char *recorder_chan_unit(recorder_chan_p channel)
{
    return channel->unit;
}

recorder_data recorder_chan_min(recorder_chan_p channel)
{
    return samples_shared(channel)->min;
}

recorder_data recorder_chan_max(recorder_chan_p channel)
{
    return samples_shared(channel)->max;
}

recorder_type recorder_chan_type(recorder_chan_p channel)
{
    uint32_t type = FREC_LOAD(samples_shared(channel)->type, RELAXED);
    return type <= RECORDER_REAL ? (recorder_type)type : RECORDER_INVALID;
}

size_t recorder_chan_size(recorder_chan_p channel)
{
    return channel->size;
}

size_t recorder_chan_item_size(recorder_chan_p channel)
{
    (void)channel;
    return sizeof(struct frec_sample);
}

ringidx_t recorder_chan_writer(recorder_chan_p channel)
{
    return FREC_LOAD(samples_shared(channel)->ring.writer, RELAXED);
}

ringidx_t recorder_chan_reader(recorder_chan_p channel)
{
    return FREC_LOAD(samples_shared(channel)->ring.reader, RELAXED);
}

size_t recorder_chan_writable(recorder_chan_p channel)
{
    return recorder_ring_writable(&samples_shared(channel)->ring);
}

size_t recorder_chan_write(recorder_chan_p channel, const void *samples, size_t count)
{
    frec_keep_guard();
    if (!frec_channels_current(channel->set))
        return 0;
    for (size_t i = 0; i < count; i++) {
        struct frec_sample sample;
        memcpy(&sample, (const char *)samples + i * sizeof sample, sizeof sample);
        frec_put_sample(channel, sample);
    }
    return count;
}

static size_t samples_between(ringidx_t from, ringidx_t to, size_t most)
{
    size_t count = (intptr_t)(to - from) > 0 ? to - from : 0;
    return count < most ? count : most;
}

// The end of the finished samples. `commit` only counts them: while it trails `writer`, the one
// that is missing may be any. So we wait for the two to meet, unless a writer seems to have died.
static ringidx_t samples_end(struct recorder_chan *channel)
{
    recorder_ring_t *ring = &channel->shared->ring;
    ringidx_t commit = 0;
    bool met = false;
    for (int look = 0; look < SAMPLES_LOOKS && !met; look++) {
        commit = FREC_LOAD(ring->commit, ACQUIRE); // pairs with frec_put_sample
        met = FREC_LOAD(ring->writer, RELAXED) == commit;
    }
    int64_t since = FREC_LOAD(channel->unsettled_since, RELAXED);
    if (met || (since && frec_coarse_ms() - since > SAMPLES_PATIENCE_MS) ||
        !FREC_LOAD(channel->settled, RELAXED))
        FREC_STORE(channel->settled, commit, RELEASE); // for other threads that read this handle
    if (met || !since)
        FREC_STORE(channel->unsettled_since, met ? 0 : frec_coarse_ms(), RELAXED);
    return FREC_LOAD(channel->settled, ACQUIRE);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the original's signature
size_t recorder_chan_readable(recorder_chan_p channel, ringidx_t *cursor)
{
    recorder_ring_t *ring = &samples_shared(channel)->ring;
    if (!frec_channels_current(channel->set))
        return 0;
    ringidx_t from = FREC_LOAD(*(cursor ? cursor : &ring->reader), RELAXED);
    return samples_between(from, samples_end(channel), channel->size);
}

// How many of the samples from `from` to `end` have been overwritten, or are being.
static size_t samples_lapped(const struct recorder_chan *channel, ringidx_t from, ringidx_t end)
{
    ringidx_t oldest = FREC_LOAD(channel->shared->ring.writer, RELAXED) - channel->size;
    return samples_between(from, oldest, samples_between(from, end, SIZE_MAX));
}

size_t recorder_chan_read(recorder_chan_p channel, recorder_data *out, size_t count,
                          ringidx_t *cursor)
{
    recorder_ring_t *ring = &samples_shared(channel)->ring;
    if (!cursor)
        cursor = &ring->reader;
    ringidx_t from = FREC_LOAD(*cursor, RELAXED);
    while (frec_channels_current(channel->set)) {
        ringidx_t end = samples_end(channel);
        ringidx_t first = from + samples_lapped(channel, from, end);
        size_t taken = samples_between(first, end, count < channel->size ? count : channel->size);
        for (size_t i = 0; i < taken; i++) {
            // Pairs with frec_put_sample: whoever sees a newer sample sees its `writer` below.
            const struct frec_sample *sample =
                &channel->shared->samples[frec_sample_place(channel, first + i)];
            out[2 * i].unsigned_value = FREC_LOAD(sample->ticks, ACQUIRE);
            out[2 * i + 1].unsigned_value = FREC_LOAD(sample->value, ACQUIRE);
        }
        size_t spoilt = samples_lapped(channel, first, first + taken);
        if (!frec_channels_current(channel->set) || !FREC_SWAP_IF(*cursor, from, first + taken))
            continue;
        if (first + spoilt != from)
            FREC_ADD(ring->overflow, first + spoilt - from, RELAXED);
        if (spoilt)
            memmove(out, out + 2 * spoilt, (taken - spoilt) * sizeof(struct frec_sample));
        return taken - spoilt;
    }
    return 0;
}
#endif
