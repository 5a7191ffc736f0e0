// Keeps the threads' names in the store. No record asks for them, as that takes a system call.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "common.h"
#include "layout.h"
#include "threads.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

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
    static const char directory[] = "/proc/self/task/";
    char path[sizeof directory + sizeof "4294967295/comm"];
    char *start = path + sizeof path - sizeof "/comm";
    memcpy(start, "/comm", sizeof "/comm");
    for (uint32_t id = FREC_LOAD(thread->id, RELAXED); id; id /= 10)
        *--start = (char)('0' + id % 10);
    start -= sizeof directory - 1;
    memcpy(start, directory, sizeof directory - 1);

    int file = open(start, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    char name[FREC_THREAD_NAME] = "";
    ssize_t length = read(file, name, sizeof name);
    close(file);
    if (length > 0) {
        name[length - 1] = 0; // the newline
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
