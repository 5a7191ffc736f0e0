#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "thread_place.h"
#include "../base/atomics.h"
#include "../base/loader.h"
#include "anchor.h"
#include "common.h"
#include "layout.h"

#include <pthread.h>
#include <sys/auxv.h>

__thread struct frec_thread *frec_thread_variable;
__attribute__((section(".data"))) ptrdiff_t frec_thread_distance; // on the page of the sites

#ifdef __GLIBC__

enum { KEYS_IN_DESCRIPTOR = 32, DESCRIPTOR_WORDS = 2048 / sizeof(void *) };

// All instances use one key, which is never deleted.
struct thread_key {
    ptrdiff_t distance;
    pthread_key_t key;
};

static const struct thread_key *place_in_key;

// glibc keeps the first keys in the thread's descriptor, each behind the count of its uses. A key
// that was used before is no good: other threads may still hold its old values.
__attribute__((no_sanitize("address", "thread"))) static ptrdiff_t
distance_of_key(pthread_key_t key)
{
    const volatile uintptr_t *words = (const volatile uintptr_t *)pthread_self();
    uintptr_t probe = ~(uintptr_t)words;
    size_t index = 1;
    pthread_setspecific(key, (void *)probe);
    while (index < DESCRIPTOR_WORDS && words[index] != probe)
        index++;
    pthread_setspecific(key, NULL);
    bool usable = index < DESCRIPTOR_WORDS && !words[index] && words[index - 1] == 1;
    return usable ? (const volatile char *)&words[index] - frec_thread_pointer() : 0;
}

static void find_unused_key(struct thread_key *found)
{
    pthread_key_t unfit[KEYS_IN_DESCRIPTOR + 1];
    size_t count = 0;
    while (pthread_key_create(&found->key, NULL) == 0) {
        bool in_descriptor = found->key < KEYS_IN_DESCRIPTOR;
        if (in_descriptor && (found->distance = distance_of_key(found->key)))
            break;
        unfit[count++] = found->key;
        if (!in_descriptor || count > KEYS_IN_DESCRIPTOR)
            break;
    }
    while (count)
        pthread_key_delete(unfit[--count]);
}

// Not inlined, so that no compiler asks for the variable's address before it is known to be safe.
__attribute__((noinline)) static ptrdiff_t distance_of_variable(void)
{
    return (char *)&frec_thread_variable - frec_thread_pointer();
}

void frec_choose_thread_place(void)
{
    if (frec_module_around((uintptr_t)&flightrec_anchor) == getauxval(AT_PHDR)) {
        FREC_STORE(frec_thread_distance, distance_of_variable(), RELAXED);
        return;
    }
    struct thread_key *shared = frec_common(FREC_PART_THREAD_KEY, sizeof *shared);
    if (shared && !shared->distance)
        find_unused_key(shared);
    place_in_key = shared;
    FREC_STORE(frec_thread_distance, shared ? shared->distance : 0, RELAXED);
}

bool frec_thread_place_lasts(void)
{
    return frec_thread_distance && !place_in_key;
}

void frec_place_thread(struct frec_thread *thread)
{
    if (frec_thread_place_lasts())
        *(struct frec_thread **)(frec_thread_pointer() + frec_thread_distance) = thread;
    else if (frec_thread_distance)
        pthread_setspecific(place_in_key->key, thread);
}

#else

void frec_choose_thread_place(void)
{
    FREC_STORE(frec_thread_distance, 1, RELAXED); // any but 0
}

bool frec_thread_place_lasts(void)
{
    return true;
}

void frec_place_thread(struct frec_thread *thread)
{
    frec_thread_variable = thread;
}

#endif
