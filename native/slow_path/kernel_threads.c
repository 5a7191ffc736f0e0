#include "kernel_threads.h"

// An entry lies within so many places of its id's own, and a place is never emptied again.
enum { WATCHED_PROBES = 64 };

// Threads mostly have neighbouring ids, which would otherwise fill all the places of a later one.
static struct frec_kernel_thread *watched_place(struct frec_kernel_table *table, uint32_t id,
                                                uint32_t probe)
{
    return &table->threads[(id + probe * 1567) % FREC_KERNEL_THREADS];
}

struct frec_kernel_thread *frec_find_watched(struct frec_kernel_table *table, uint32_t id)
{
    for (uint32_t probe = 0; probe < WATCHED_PROBES; probe++) {
        struct frec_kernel_thread *entry = watched_place(table, id, probe);
        if (entry->id == id || !entry->id)
            return entry->id ? entry : NULL;
    }
    return NULL;
}

struct frec_kernel_thread *frec_list_watched(struct frec_kernel_table *table, uint32_t id,
                                             int64_t since_ns)
{
    struct frec_kernel_thread *entry = frec_find_watched(table, id), *doubtful = NULL;
    if (entry)
        return entry;
    for (uint32_t probe = 0; probe < WATCHED_PROBES && !entry; probe++) {
        struct frec_kernel_thread *place = watched_place(table, id, probe);
        if (!place->id || place->state == FREC_RUN_ENDED)
            entry = place;
        else if (place->since_ns < table->unbroken_ns) // its end may be among the lost events
            doubtful = place;
    }
    entry = entry ? entry : doubtful;
    if (entry)
        *entry = (struct frec_kernel_thread){.id = id, .since_ns = since_ns};
    return entry;
}
