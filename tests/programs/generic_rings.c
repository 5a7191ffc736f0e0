// Checks recorder_ring.h, as C and as C++, with nothing but recorder_ring.c.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "recorder_ring.h"

// clang-format off
RECORDER_RING_DECLARE(small, int, 5)
RECORDER_RING_DEFINE(small, int, 5)
RECORDER_RING_DECLARE(text, char, 100);
RECORDER_RING_DEFINE(text, char, 100);
RECORDER_RING_TYPE_DECLARE(Words, const char *)
// clang-format on

static const int numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
static ringidx_t asked_from, asked_to;

static bool refuse(recorder_ring_p ring, ringidx_t from, ringidx_t to)
{
    asked_from = from;
    asked_to = to;
    return !ring;
}

static bool agree(recorder_ring_p ring, ringidx_t from, ringidx_t to)
{
    return !refuse(ring, from, to);
}

static bool fill_up(recorder_ring_p ring, ringidx_t from, ringidx_t to)
{
    small_write(numbers, to - ring->commit);
    return agree(ring, from, to);
}

static void start_at(ringidx_t index)
{
    recorder_ring_init(&small.ring, 5, sizeof(int));
    small.ring.reader = small.ring.writer = small.ring.commit = index;
}

static void counts_are_true(void)
{
    int out[12];
    assert(small_readable() == 0 && small_writable() == 4 && !small_peek());
    assert(small_read(out, 3) == 0 && small.ring.reader == 0);
    assert(small_write(numbers, 3) == 3 && small_readable() == 3 && small_writable() == 1);
    assert(small_peek() == (int *)(&small.ring + 1));

    ringidx_t cursor = 1, start = 0;
    assert(small_block_read(out, 9, &cursor, refuse, NULL) == 2 && out[1] == 2 && cursor == 3);
    assert(asked_from == 1 && asked_to == 10 && small.ring.reader == 0);
    assert(small_block_write(numbers + 3, 4, refuse, NULL, &start) == 2 && start == 3);
    assert(asked_from == 3 && asked_to == 7 && small.ring.commit == 5 && small_writable() == 0);
    assert(small_block_write(numbers, 1, refuse, refuse, NULL) == 0);
    assert(small_block_read(out, 5, NULL, NULL, agree) == 5 && out[0] == 0 && out[4] == 4);
    assert(small_block_read(out, 2, NULL, fill_up, NULL) == 2 && out[1] == 1);
}

static void lapping(ringidx_t first)
{
    int out[12];
    start_at(first);
    assert(small_write(numbers, 12) == 12 && small_readable() == 5 && small_writable() == 0);
    assert(small_block_read(out, 12, NULL, NULL, refuse) == 4 && out[0] == 8 && out[3] == 11);
    assert(asked_from == first && asked_to == first + 8 && small.ring.overflow == 8);
    assert(small.ring.reader == first + 12 && small_readable() == 0 && small_writable() == 4);

    start_at(first);
    small_write(numbers, 7);
    assert(*small_peek() == 3 && small.ring.overflow == 3 && small_readable() == 4);
}

static void unfinished_writers(void)
{
    int out[12];
    start_at(0);
    small.ring.writer = 9;
    assert(small_read(out, 2) == 0 && small.ring.reader == 0 && !small_peek());
    assert(small_block_write(numbers, 2, NULL, refuse, NULL) == 2 && small.ring.commit == 2);
    assert(asked_from == 0 && asked_to == 9);
}

static void heap_rings_and_atomics(void)
{
    const char *in[] = {"a", "b"}, *out[2];
    Words *words = Words_new(3);
    assert(Words_write(words, in, 2, NULL, NULL, NULL) == 2 && *Words_peek(words) == in[0]);
    assert(Words_readable(words) == 2 && Words_writable(words) == 0);
    assert(Words_read(words, out, 2, NULL, NULL, NULL) == 2 && out[1] == in[1]);
    Words_delete(words);
    assert(!recorder_ring_new(SIZE_MAX / 2, 4));

    unsigned value = 1, expected = 0;
    assert(recorder_ring_fetch_add(value, 2) == 1 && recorder_ring_add_fetch(value, -1) == 2);
    assert(!recorder_ring_compare_exchange(value, expected, 7) && expected == 2);
    assert(recorder_ring_compare_exchange(value, expected, 7) && recorder_ring_load(value) == 7);
    recorder_ring_store(value, 9);
    assert(value == 9);
}

// Blocking writers send runs of one letter, whose length the letter gives, to a blocking reader.
enum { WRITERS = 4, MESSAGES = 500 };

static bool await_room(recorder_ring_p ring, ringidx_t from, ringidx_t to)
{
    while ((intptr_t)(to - recorder_ring_load(ring->reader)) >= (intptr_t)ring->size)
        usleep(20);
    return from != to;
}

static bool await_commit(recorder_ring_p ring, ringidx_t from, ringidx_t to)
{
    while ((intptr_t)(recorder_ring_load(ring->commit) - to) < 0)
        usleep(20);
    return from != to;
}

static void *send_messages(void *unused)
{
    for (size_t i = 0; i < MESSAGES; i++) {
        char message[27];
        size_t length = 2 + i % 26;
        memset(message, (int)('A' + i % 26), length);
        assert(text_block_write(message, length, await_room, await_commit, NULL) == length);
    }
    return unused;
}

static void messages_arrive_whole(void)
{
    pthread_t threads[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&threads[i], NULL, send_messages, NULL);
    ringidx_t cursor = 0;
    for (int i = 0; i < WRITERS * MESSAGES; i++) {
        char message[27];
        assert(text_block_read(message, 1, &cursor, await_commit, agree) == 1);
        size_t rest = (size_t)(1 + message[0] - 'A');
        assert(rest <= 26);
        assert(text_block_read(message + 1, rest, &cursor, await_commit, agree) == rest);
        assert(memcmp(message, message + 1, rest) == 0);
        recorder_ring_store(text.ring.reader, cursor);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    assert(text_readable() == 0 && text.ring.overflow == 0);
}

int main(int count, char **words)
{
    alarm(100);
    counts_are_true();
    lapping(0);
    lapping(UINTPTR_MAX / 2 - 3);
    unfinished_writers();
    heap_rings_and_atomics();
    if (count > 1 && strcmp(words[1], "threads") == 0)
        messages_arrive_whole();
    puts("done");
    return 0;
}
