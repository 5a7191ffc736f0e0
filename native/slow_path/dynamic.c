// Recorders made and destroyed at run time. A destroyed one stays readable until enough others of
// its size class have been destroyed after it; then it is used again.
#include "../base/atomics.h"
#include "../base/unwatched.h"
#include "../include/flightrec.h"
#include "../store/arena.h"
#include "../store/common.h"
#include "../store/events.h"
#include "../store/freeze.h"
#include "../store/incident_rules.h"
#include "../store/lanes.h"
#include "../store/layout.h"
#include "../store/store_users.h"
#include "../store/withheld.h"
#include "registry.h"

#include <errno.h>
#include <string.h>

enum { DESTROYED_KEPT = 16, SIZE_CLASSES = 64, DYNAMIC_DESCRIPTION = 160 };

struct dynamic_recorder {
    recorder_info info;
    struct frec_recorder entry;
    struct dynamic_recorder *destroyed_later;
    char name[FREC_DYNAMIC_NAME], description[DYNAMIC_DESCRIPTION];
};

struct dynamic_pool {
    uint32_t lock;
    struct destroyed_queue {
        struct dynamic_recorder *oldest, *newest;
        size_t count;
    } classes[SIZE_CLASSES];
};

static struct dynamic_pool *dynamic_pool(void)
{
    return frec_common(FREC_PART_DYNAMIC, sizeof(struct dynamic_pool));
}

static struct destroyed_queue *queue_for(struct dynamic_pool *pool, uint64_t size)
{
    return &pool->classes[size <= 1 ? 0 : (64 - __builtin_clzll(size - 1)) % SIZE_CLASSES];
}

// Here and below, a fork may cut another thread short: so `count` is never more than is linked.
static void keep_destroyed(struct dynamic_pool *pool, struct dynamic_recorder *made)
{
    struct destroyed_queue *queue = queue_for(pool, made->entry.size);
    frec_lock(&pool->lock);
    *(queue->count ? &queue->newest->destroyed_later : &queue->oldest) = made;
    queue->newest = made;
    FREC_STORE(queue->count, queue->count + 1, RELEASE);
    frec_unlock(&pool->lock);
}

static struct dynamic_recorder *take_destroyed(struct dynamic_pool *pool, size_t size)
{
    struct destroyed_queue *queue = queue_for(pool, size);
    frec_lock(&pool->lock);
    struct dynamic_recorder *made = queue->count > DESTROYED_KEPT ? queue->oldest : NULL;
    if (made) {
        queue->count--;
        FREC_STORE(queue->oldest, made->destroyed_later, RELEASE);
    }
    frec_unlock(&pool->lock);
    return made;
}

static void copy_label(char *place, size_t room, const char *text)
{
    memset(place, 0, room);
    for (size_t i = 0; text && text[i] && i + 1 < room; i++)
        place[i] = text[i];
}

static uint64_t records_written(const struct frec_recorder *entry)
{
    uint64_t count = entry->dropped;
    for (const struct frec_lane *lane = entry->shared_lane; lane; lane = lane->next)
        count += lane->head - lane->spent;
    for (const struct frec_lane *lane = entry->lanes; lane; lane = lane->next)
        count += lane->head - lane->spent;
    return count;
}

static void preserve_lanes(const struct frec_lane *lane)
{
    for (; lane; lane = lane->next)
        frec_preserve_slots(lane, 0, lane->head < lane->capacity ? lane->head : lane->capacity);
}

// An incident that has not been saved yet may have been this very recorder's.
static void preserve_destroyed(const struct dynamic_recorder *made)
{
    _Static_assert(sizeof *made <= FREC_PRESERVED_SIZE, "it is preserved as one block");
    frec_preserve_table(made, sizeof *made);
    frec_preserve_table(&frec_store()->forgotten, sizeof frec_store()->forgotten);
    preserve_lanes(made->entry.lanes);
    preserve_lanes(made->entry.shared_lane);
}

static recorder_info *create_recorder(const char *name, size_t size, const char *description,
                                      enum flightrec_scheme scheme, uint16_t flags)
{
    struct dynamic_pool *pool = dynamic_pool();
    struct dynamic_recorder *made = pool ? take_destroyed(pool, size) : NULL;
    bool reused = made != NULL;
    if (!pool || (!made && !(made = frec_allocate(sizeof *made))))
        return NULL;

    if (reused && frec_is_frozen())
        preserve_destroyed(made);
    if (reused)
        frec_events.release_channels(&made->info);
    // Readers compare `generation` before and after they read, and it is odd in between.
    struct frec_recorder *entry = &made->entry;
    FREC_ADD(entry->generation, 1, SEQ_CST);
    frec_begin_unwatched();
    FREC_ADD(frec_store()->forgotten, records_written(entry), RELAXED);
    frec_empty_lanes(entry);
    copy_label(made->name, sizeof made->name, name);
    copy_label(made->description, sizeof made->description, description);
    made->info = (recorder_info){.name = made->name,
                                 .description = made->description,
                                 .ring = {.size = size},
                                 .flightrec_entry = entry,
                                 .flightrec_flags = flags};
    entry->name = made->name;
    entry->description = made->description;
    entry->argument_names = NULL;
    entry->size = size;
    entry->scheme = frec_resolve_scheme(scheme, made->name);
    entry->flags = flags | frec_rule_flags_of_recorder(made->name);
    entry->extras = frec_extras_for(flags);
    entry->dropped = entry->stop_here = 0;
    entry->last_value = 0;
    FREC_STORE(entry->value, &made->info.trace, RELEASE);
    frec_end_unwatched();
    FREC_ADD(entry->generation, 1, SEQ_CST);

    if (!reused)
        frec_add_recorder(entry);
    frec_publish_recorder(entry, &made->info);
    frec_list_recorder(&made->info);
    frec_events.new_name(entry->name, &made->info.trace, entry, entry->flags);
    return &made->info;
}

static recorder_info *create_with_flags(const char *name, size_t size, const char *description,
                                        enum flightrec_scheme scheme, uint16_t flags)
{
    int error = errno;
    recorder_info *info = NULL;
    if (frec_await_store()) {
        info = create_recorder(name, size ? size : 1, description, scheme,
                               FREC_RECORDER_DYNAMIC | flags);
        frec_leave_store();
    }
    errno = error;
    return info;
}

recorder_info *flightrec_create(const char *name, size_t size, const char *description,
                                enum flightrec_scheme scheme)
{
    return create_with_flags(name, size, description, scheme, 0);
}

recorder_info *flightrec_create_without_strings(const char *name, size_t size,
                                                const char *description,
                                                enum flightrec_scheme scheme)
{
    return create_with_flags(name, size, description, scheme, FREC_RECORDER_NO_STRINGS);
}

void flightrec_destroy(recorder_info *recorder)
{
    if (!recorder || !(recorder->flightrec_flags & FREC_RECORDER_DYNAMIC))
        return;
    int error = errno;
    if (frec_await_store()) {
        if (frec_retire_recorder(recorder)) // else it has been destroyed already
            keep_destroyed(dynamic_pool(), (struct dynamic_recorder *)recorder);
        frec_leave_store();
    }
    errno = error;
}
