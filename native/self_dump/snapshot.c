// An image of the store that is whole although other threads go on recording.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "snapshot.h"
#include "../base/atomics.h"
#include "../base/descriptors.h"
#include "../base/manners.h"
#include "../base/memory.h"
#include "../base/unwatched.h"
#include "../include/flightrec.h"
#include "../print/printf.h"
#include "../slow_path/kernel_events.h"
#include "../store/arena.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/freeze.h"
#include "../store/image_file.h"
#include "../store/lanes.h"
#include "../store/layout.h"
#include "../store/threads.h"
#include "../store/values.h"
#include "frozen_view.h"
#include "lane_view.h"
#include "snapshot_strings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PIECE_BLOCK = 512, SNAPSHOT_STRING_BYTES = 1 << 26 };

// In a mapping of its own: a signal stack has no room for it.
struct snapshot_file {
    int descriptor, error;
    uint64_t size;
    const struct frec_cause *cause; // of an incident, whose history is frozen; or null
    uint64_t room;                  // for an incident
    struct frec_image image;
    char temporary[FREC_PATH_SIZE + FREC_PART_SUFFIX_ROOM];
    char map_text[4096];
    struct frec_string_set strings;
};

static void put_snapshot_bytes(struct snapshot_file *file, const void *data, size_t size)
{
    if (!file->error && file->cause) // the program knows nothing of this descriptor
        file->error = file->size + size > file->room                      ? FREC_NO_ROOM
                      : frec_has_mark(file->descriptor, FREC_MARK_OUTPUT) ? 0
                                                                          : EBADF;
    if (!file->error)
        file->error = frec_write_at(file->descriptor, data, size, file->size);
    file->size += size;
}

// Writes `data` as the memory at `address`, leaving out runs of zeros. The size is a multiple of 8.
static void put_memory(struct snapshot_file *file, const void *address, const void *data,
                       size_t size)
{
    const char *bytes = data;
    for (size_t start = 0, end = 0; start < size; start = end) {
        size_t stored_end = start;
        while (end < size) {
            size_t block = size - end < PIECE_BLOCK ? size - end : PIECE_BLOCK;
            if (!frec_is_zero(bytes + end, block)) {
                if (stored_end != end)
                    break;
                stored_end = end + block;
            }
            end += block;
        }
        struct frec_piece piece = {(uintptr_t)address + start, end - start, stored_end - start};
        put_snapshot_bytes(file, &piece, sizeof piece);
        put_snapshot_bytes(file, bytes + start, stored_end - start);
    }
}

// The slots that could not be copied whole are left as zeros, which readers take for absent.
static struct frec_lane_view view_present(struct frec_lane *lane, struct frec_lane *still,
                                          struct frec_lane *counts)
{
    struct frec_lane_view view = frec_view_still(lane, still, 0, false);
    if (!lane->shared && view.first > frec_first_intact(lane, view.end))
        still->slots[(view.first - 1) % lane->capacity] = (struct frec_slot){0};
    counts->head = lane->shared ? FREC_LOAD(lane->head, RELAXED) : view.end;
    counts->spent = FREC_LOAD(lane->spent, RELAXED);
    return view;
}

FREC_RACES static void put_lane(struct snapshot_file *file, struct frec_lane *lane,
                                struct frec_lane *header)
{
    size_t size = frec_still_size(lane), mapped = file->cause ? 2 * size : size;
    struct frec_lane *still = file->error ? NULL : frec_map(mapped);
    if (!still) {
        file->error = file->error ? file->error : ENOMEM;
        return;
    }
    *header = (struct frec_lane){.slots = lane->slots,
                                 .capacity = lane->capacity,
                                 .byte_capacity = lane->byte_capacity,
                                 .bytes = lane->bytes,
                                 .next = lane->next,
                                 .recorder = lane->recorder,
                                 .shared = lane->shared};
    struct frec_lane_view view = file->cause
                                     ? frec_view_frozen(lane, still, file->cause->order, header)
                                     : view_present(lane, still, header);
    header->bytes_head = still->bytes_head;
    frec_find_strings(&file->strings, &view);
    put_memory(file, lane->slots, still->slots, size - sizeof *still);
    munmap(still, mapped);
}

static void put_preserved_table(const struct frec_preserved *block, void *file)
{
    put_memory(file, block->address, block->bytes, block->table_size);
}

// Lays the moment of the incident over the tables of the present.
FREC_RACES static void put_incident(struct snapshot_file *file, const struct frec_store *store)
{
    frec_for_each_preserved_table(put_preserved_table, file);
    frec_thaw_history();
    for (uint32_t i = 0; i < FREC_LOAD(store->thread_count, ACQUIRE); i++) {
        const struct frec_thread *thread = FREC_LOAD(store->threads[i].thread, ACQUIRE);
        if (thread)
            put_memory(file, &thread->writing, &(uint64_t){0}, sizeof(uint64_t));
    }
    struct frec_incidents incidents;
    frec_copy_racing(&incidents, store->incidents, sizeof incidents);
    incidents.saved++;
    incidents.cause = *file->cause;
    put_memory(file, store->incidents, &incidents, sizeof incidents);
}

// The rings come first, so that the tables cover every record in them. The lanes' headers lie
// among the tables, and must stay as they were when their rings were copied.
FREC_RACES static void put_store(struct snapshot_file *file, struct frec_store *store)
{
    size_t room = 64, count = 0;
    struct frec_recorder *newest = FREC_LOAD(store->recorders, ACQUIRE);
    for (const struct frec_recorder *recorder = newest; recorder; recorder = recorder->next)
        room += frec_lanes_at_most(recorder);
    struct saved_lane {
        struct frec_lane header;
        const struct frec_lane *address;
    } *saved = frec_map(room * sizeof *saved);
    if (!saved) {
        file->error = ENOMEM;
        return;
    }
    for (const struct frec_recorder *recorder = newest; recorder; recorder = recorder->next) {
        struct frec_lane *lists[] = {FREC_LOAD(recorder->lanes, ACQUIRE),
                                     FREC_LOAD(recorder->shared_lane, ACQUIRE)};
        for (size_t i = 0; i < 2; i++)
            for (struct frec_lane *lane = lists[i]; lane && count < room; lane = lane->next) {
                saved[count].address = lane;
                put_lane(file, lane, &saved[count++].header);
            }
    }
    for (const struct frec_chunk *chunk = frec_chunks(); chunk; chunk = chunk->next)
        if (!chunk->holds_rings)
            put_memory(file, chunk, chunk, (size_t)chunk->size);
    if (file->cause)
        put_incident(file, store);
    for (size_t i = 0; i < count; i++)
        put_memory(file, saved[i].address, &saved[i].header, sizeof saved[i].header);
    put_memory(file, &store->recorders, &(union {
                   struct frec_recorder *first;
                   uint64_t room;
               }){newest},
               8);
    munmap(saved, room * sizeof *saved);
}

static void put_permanent_strings(struct snapshot_file *file)
{
    uint64_t end = file->size + SNAPSHOT_STRING_BYTES;
    for (unsigned i = 0; i < file->strings.count && file->size < end; i++) {
        struct frec_bytes string = frec_found_string(&file->strings, i);
        struct frec_piece piece = {(uintptr_t)string.bytes, string.size, string.size};
        if (string.size) {
            put_snapshot_bytes(file, &piece, sizeof piece);
            put_snapshot_bytes(file, string.bytes, string.size);
        }
    }
}

static void put_memory_map(struct snapshot_file *file)
{
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return;
    bool is_in_background = file->cause != NULL;
    maps = is_in_background ? frec_adopt_descriptor(maps) : maps;
    for (ssize_t size; (!is_in_background || frec_has_mark(maps, FREC_MARK_OUTPUT)) &&
                       (size = read(maps, file->map_text, sizeof file->map_text)) > 0;)
        put_snapshot_bytes(file, file->map_text, (size_t)size);
    if (is_in_background)
        frec_close_if_adopted(maps);
    else
        close(maps);
}

int frec_open_part(char *part, const char *path)
{
    char *end = stpcpy(stpcpy(part, path), ".part-");
    uint64_t unique = frec_read_counter() << 22 | frec_thread_id();
    for (int digit = 0; digit < 16; digit++, unique >>= 4)
        *end++ = "0123456789abcdef"[unique & 15];
    *end = 0;
    return open(part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC | O_LARGEFILE, 0600);
}

static void put_snapshot(struct snapshot_file *file, struct frec_store *store)
{
    frec_mirror_values();
    frec_refresh_thread_names();
    frec_close_clock_window();
    frec_collect_kernel_events();
    file->image = frec_image_of(store, FREC_IMAGE_SNAPSHOT);
    put_snapshot_bytes(file, &file->image, sizeof file->image);
    put_store(file, store);
    put_snapshot_bytes(file, &(struct frec_piece){0}, sizeof(struct frec_piece));
    put_permanent_strings(file);
    put_snapshot_bytes(file, &(struct frec_piece){0}, sizeof(struct frec_piece));
    put_memory_map(file);
    put_snapshot_bytes(file, "", 1);
}

int frec_write_incident(int descriptor, const struct frec_cause *cause, uint64_t room)
{
    struct snapshot_file *file = frec_map(sizeof *file);
    if (!file)
        return ENOMEM;
    frec_begin_unwatched();
    file->descriptor = descriptor;
    file->cause = cause;
    file->room = room;
    put_snapshot(file, frec_store());
    int error = file->error;
    frec_end_unwatched();
    munmap(file, sizeof *file);
    return error;
}

static int write_snapshot(struct snapshot_file *file, struct frec_store *store, const char *path)
{
    file->descriptor = frec_open_part(file->temporary, path);
    if (file->descriptor < 0)
        return errno;
    put_snapshot(file, store);
    if (close(file->descriptor) != 0 && !file->error)
        file->error = errno;
    if (!file->error && rename(file->temporary, path) != 0)
        file->error = errno;
    if (file->error)
        unlink(file->temporary);
    return file->error;
}

int flightrec_save(const char *path)
{
    if (!path || strlen(path) >= FREC_PATH_SIZE)
        return path ? ENAMETOOLONG : EINVAL;
    struct frec_store *store = frec_store();
    struct snapshot_file *file = store ? frec_map(sizeof *file) : NULL;
    if (!file)
        return ENOMEM;
    int saved = errno, cancel_state = frec_hold_cancellation();
    frec_begin_unwatched();
    int error = write_snapshot(file, store, path);
    frec_end_unwatched();
    frec_allow_cancellation(cancel_state);
    munmap(file, sizeof *file);
    errno = saved;
    return error;
}
