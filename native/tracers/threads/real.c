// Finds the functions that the wrappers stand in front of.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "operations.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

// Where glibc still has the condition variables of LinuxThreads, dlsym may find those. Programs
// that were linked to them get the new ones too, which is sound as we replace the whole set.
static void *find_new_condition_function(const char *name)
{
#if defined(__GLIBC__) && !defined(__aarch64__) && !defined(__riscv)
    if (strncmp(name, "pthread_cond_", 13) == 0 && !strstr(name, "clock")) {
        void *found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
        if (!found)
            dlerror();
        return found;
    }
#endif
    (void)name;
    return NULL;
}

// A program that has linked the tracer may be given it again by `flightrec run`. Only the first
// traces; it asks the second what comes after that.
FREC_EXPORT void *flightrec_threads_find_real_(const char *name);
void *flightrec_threads_find_real_(const char *name)
{
    return frec_find_real(name);
}

static void *skip_second_tracer(void *found, const char *name)
{
    Dl_info module;
    if (!dladdr(found, &module) || !module.dli_fname ||
        !strstr(module.dli_fname, "libflightrec-threads.so"))
        return found;
    void *(*find)(const char *) =
        (void *(*)(const char *))dlsym(RTLD_NEXT, "flightrec_threads_find_real_");
    return find ? find(name) : found;
}

void *frec_find_real(const char *name)
{
    int saved = errno;
    void *found = find_new_condition_function(name);
    if (!found)
        found = dlsym(RTLD_NEXT, name);
    if (!found) {
        fprintf(stderr, "flightrec: no %s to call: the thread tracer needs a shared C library\n",
                name);
        abort();
    }
    found = skip_second_tracer(found, name);
    errno = saved;
    return found;
}
