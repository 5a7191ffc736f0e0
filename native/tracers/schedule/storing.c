// Writes the schedule into the store, so that it is whole wherever the process dies.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/memory.h"
#include "../../base/proc_files.h"
#include "../../base/unwatched.h"
#include "../../store/arena.h"
#include "../threads/holds.h"
#include "engine.h"

#include <string.h>
#include <sys/mman.h>

enum { FIRST_TURNS = 64, FIRST_BIRTHS = 64, LONGEST_ARGUMENTS = 1 << 16 };

struct frec_schedule *frec_schedule;
static size_t birth_room, size_limit;

static void keep_arguments(struct frec_schedule *schedule)
{
    char *text = frec_map(LONGEST_ARGUMENTS);
    size_t size = text ? frec_read_small_file("/proc/self/cmdline", text, LONGEST_ARGUMENTS) : 0;
    char *kept = size && size + 1 < LONGEST_ARGUMENTS ? frec_allocate(size) : NULL;
    if (kept) {
        schedule->arguments = memcpy(kept, text, size);
        schedule->arguments_size = (uint32_t)size;
    }
    if (text)
        munmap(text, LONGEST_ARGUMENTS);
}

// Turns grow as they come. Runs get all their room now, as a record may not ask the kernel for any;
// a forked child takes over that of its parent.
bool frec_begin_schedule(bool serial, size_t size, uint64_t seed, uint64_t lineage)
{
    static void *runs, *births;
    struct frec_schedule *schedule = frec_allocate(sizeof *schedule);
    if (!schedule)
        return false;
    *schedule =
        (struct frec_schedule){.version = FREC_SCHEDULE_VERSION,
                               .serial = serial,
                               .seed = seed,
                               .lineage = lineage,
                               .first_order = frec_coming_order(),
                               .capacity = serial ? FIRST_TURNS * sizeof(struct frec_turn) : size};
    size_limit = size;
    birth_room = serial ? FIRST_BIRTHS : FREC_SCHEDULE_THREADS;
    if (serial || !runs) {
        runs = frec_allocate_aligned((size_t)schedule->capacity, 128);
        births = frec_allocate(birth_room * sizeof *schedule->births);
    }
    if (!runs || !births)
        return false;
    schedule->entries = runs;
    schedule->births = births;
    keep_arguments(schedule);
    // Pairs with readers: a schedule that they find is whole.
    FREC_STORE(frec_store()->schedule, frec_schedule = schedule, RELEASE);
    return true;
}

// Null if there is no memory.
static void *larger_copy(const void *old, size_t used, size_t size)
{
    void *copy = frec_allocate(size);
    frec_begin_unwatched();
    if (copy)
        memcpy(copy, old, used);
    frec_end_unwatched();
    return copy;
}

// Only a serial schedule's table grows, and that with the lock.
void frec_store_birth(uint32_t number, uint32_t parent)
{
    struct frec_schedule *schedule = frec_schedule;
    if (number >= birth_room && number < FREC_SCHEDULE_THREADS) {
        size_t room = 2 * (size_t)number, each = sizeof *schedule->births;
        struct frec_birth *births = larger_copy(schedule->births, birth_room * each, room * each);
        if (births) {
            FREC_STORE(schedule->births, births, RELEASE); // pairs with readers
            birth_room = room;
        }
    }
    if (number >= birth_room || number >= FREC_SCHEDULE_THREADS) {
        schedule->full = true;
        return;
    }
    // The id tells it from a planned birth that never was, until the thread knows its own.
    schedule->births[number] = (struct frec_birth){.parent = parent, .id = UINT32_MAX};
    uint32_t count = FREC_LOAD(schedule->thread_count, RELAXED);
    while (count <= number && !FREC_SWAP_IF(schedule->thread_count, count, number + 1)) {
    }
}

void frec_store_thread_id(uint32_t number)
{
    if (number < birth_room)
        frec_schedule->births[number].id = frec_thread_id();
}

static bool has_room_for_turn(struct frec_schedule *schedule)
{
    if (schedule->used + sizeof(struct frec_turn) <= schedule->capacity)
        return true;
    size_t size = 4 * (size_t)schedule->capacity;
    size = size < size_limit ? size : size_limit;
    void *turns = schedule->used + sizeof(struct frec_turn) <= size
                      ? larger_copy(schedule->entries, (size_t)schedule->used, size)
                      : NULL;
    if (!turns)
        return false;
    FREC_STORE(schedule->entries, turns, RELEASE); // pairs with readers
    FREC_STORE(schedule->capacity, size, RELEASE);
    return true;
}

struct frec_turn *frec_begin_turn(uint32_t thread, bool timed_out)
{
    static struct frec_turn unstored;
    struct frec_schedule *schedule = frec_schedule;
    if (!schedule->serial)
        return &unstored;
    if (schedule->full || !has_room_for_turn(schedule)) {
        schedule->full = true;
        return &unstored;
    }
    struct frec_turn *turn = (void *)((char *)schedule->entries + schedule->used);
    *turn =
        (struct frec_turn){.order = frec_coming_order(), .thread = thread, .timed_out = timed_out};
    FREC_STORE(schedule->used, schedule->used + sizeof *turn, RELEASE); // pairs with readers
    return turn;
}

// std::thread and std::condition_variable call from libstdc++, which has no frame pointers.
void frec_find_place(struct frec_use *place, const struct frec_point *point)
{
    const struct frec_operation *operation = point->operation;
    place->flags = 0;
    place->frames[0] = (uintptr_t)operation->caller;
    place->frame_count = operation->caller != NULL;
    if (!operation->frame || !frec_schedule->serial)
        return;
    set_use_callers(place, operation);
    if (frec_engine.unwinds &&
        (operation->kind == FREC_THREAD || operation->kind == FREC_CONDITION ||
         point->kind == FREC_AT_FUTEX)) {
        frec_tracer_enter();
        frec_unwind_callers(place, operation->caller);
        frec_tracer_leave();
    }
}

void frec_end_turn(struct frec_turn *turn, const struct frec_point *point,
                   const struct frec_use *place)
{
    turn->point = (uint8_t)point->kind;
    turn->object = (uint8_t)point->operation->kind;
    turn->action = (uint8_t)point->action;
    _Static_assert(sizeof place->frames == sizeof turn->frames, "a turn has the frames of a use");
    frec_begin_unwatched();
    memcpy(turn->frames, place->frames, place->frame_count * sizeof *place->frames);
    frec_end_unwatched();
    turn->frame_count = (uint8_t)place->frame_count;
    turn->unwound = place->flags & FREC_USE_UNWOUND ? 1 : 0;
}

void frec_give_verdict(enum frec_verdict verdict, const char *message)
{
    struct frec_schedule *schedule = frec_schedule;
    if (schedule->verdict != FREC_DIVERGED) {
        strncpy(schedule->message, message, sizeof schedule->message - 1);
        schedule->verdict = verdict;
    }
    frec_complain(message, NULL);
}
