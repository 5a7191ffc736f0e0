// Keeps the threads' names in the store. No record asks for them, as that takes a system call.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/proc_files.h"
#include "common.h"
#include "layout.h"
#include "threads.h"

#include <string.h>
#include <sys/prctl.h>

// Relaxed: a reader may see a name while it changes, and shows it as text either way.
static void store_thread_name(struct frec_thread *thread, const char name[FREC_THREAD_NAME])
{
    for (size_t i = 0; i < FREC_THREAD_NAME; i++)
        FREC_STORE(thread->name[i], name[i], RELAXED);
}

void frec_read_own_name(struct frec_thread *thread)
{
    char name[FREC_THREAD_NAME] = "";
    if (prctl(PR_GET_NAME, name) == 0)
        store_thread_name(thread, name);
}

static void read_thread_name(struct frec_thread *thread)
{
    char name[FREC_THREAD_NAME + 1] = "";
    if (frec_read_thread_file(FREC_LOAD(thread->id, RELAXED), "comm", name, sizeof name)) {
        name[strlen(name) - 1] = 0; // the newline
        store_thread_name(thread, name);
    }
}

void frec_refresh_thread_names(void)
{
    struct frec_store *store = frec_store();
    for (size_t i = 0; i < FREC_LOAD(store->thread_count, RELAXED); i++) {
        // Pairs with the release in new_entry.
        struct frec_thread *thread = FREC_LOAD(store->threads[i].thread, ACQUIRE);
        if (thread && !FREC_LOAD(thread->has_ended, RELAXED))
            read_thread_name(thread);
    }
}
