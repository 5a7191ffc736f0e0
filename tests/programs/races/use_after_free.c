// A use after free: an entry is looked up under the lock, but its reference is taken too late.
#include "recorder.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

RECORDER(cache, 64, "Lookups and evictions");

static struct entry {
    char *text;
    _Atomic int references;
} *cached;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void release(struct entry *entry)
{
    if (--entry->references == 0) {
        record(cache, "freeing the entry");
        free(entry->text);
        free(entry);
    }
}

static struct entry *look_up(void)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = cached;
#ifdef CORRECTED
    if (entry)
        entry->references++;
#endif
    pthread_mutex_unlock(&lock);
    record(cache, "lookup: %s", entry ? "hit" : "miss");
#ifndef CORRECTED
    if (entry)
        entry->references++;
#endif
    return entry;
}

static void *evict(void *unused)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = cached;
    cached = NULL;
    pthread_mutex_unlock(&lock);
    release(entry);
    return unused;
}

int main(void)
{
    cached = malloc(sizeof *cached);
    cached->text = strdup("index.html");
    cached->references = 1;
    record(cache, "cached %s", cached->text);
    pthread_t evictor;
    pthread_create(&evictor, NULL, evict, NULL);
    struct entry *entry = look_up();
    if (entry) {
        if (strcmp(entry->text, "index.html") != 0)
            abort();
        release(entry);
    }
    return pthread_join(evictor, NULL);
}
