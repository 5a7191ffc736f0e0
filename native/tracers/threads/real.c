// Finds the functions that the wrappers stand in front of.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/atomics.h"
#include "../../base/manners.h"
#include "operations.h"

#include <dlfcn.h>
#include <string.h>

// Where glibc still has the condition variables of LinuxThreads, dlsym may find those. Programs
// that were linked to them get the new ones too, which is sound as we replace the whole set.
static void *find_new_condition_function(const char *name)
{
#if defined(__GLIBC__) && !defined(__aarch64__) && !defined(__riscv)
    // ThreadSanitizer must see the waits, and its functions have no version.
    if (!__tsan_get_current_fiber && strncmp(name, "pthread_cond_", 13) == 0 &&
        !strstr(name, "clock")) {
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
FREC_EXPORT void *flightrec_threads_next_(const char *name);
typedef void *finder(const char *name);

// A lookup that fails allocates, and the allocator may lock; so it is tried only if it will
// succeed.
static finder *second_tracer(void)
{
    enum { UNKNOWN, ABSENT, PRESENT };
    static int presence;
    if (FREC_LOAD(presence, RELAXED) == UNKNOWN) {
        Dl_info next;
        bool present = dladdr(dlsym(RTLD_NEXT, "pthread_mutex_lock"), &next) && next.dli_fname &&
                       strstr(next.dli_fname, "libflightrec-threads.so");
        FREC_STORE(presence, present ? PRESENT : ABSENT, RELAXED);
    }
    if (FREC_LOAD(presence, RELAXED) == ABSENT)
        return NULL;
    finder *volatile found = (finder *)dlsym(RTLD_NEXT, "flightrec_threads_next_");
    return found; // volatile: dlsym goes by its caller, so the call must not become a jump
}

static void *find_next(const char *name)
{
    int saved = errno;
    finder *second = second_tracer();
    void *found = second ? second(name) : find_new_condition_function(name);
    if (!found && !second && !(found = dlsym(RTLD_NEXT, name)))
        dlerror();
    errno = saved;
    return found;
}

void *flightrec_threads_next_(const char *name)
{
    return find_next(name);
}

void *frec_need_real(struct frec_real *real)
{
    void *found = find_next(real->name);
    if (!found) {
        frec_complain("no ", real->name, " to call: the thread tracer needs a shared C library",
                      NULL);
        abort();
    }
    FREC_STORE(real->function, found, RELAXED);
    return found;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
extern __attribute__((visibility("hidden"))) struct frec_real __start_flightrec_real[],
    __stop_flightrec_real[];

bool frec_behind_thread_sanitizer;

static void *module_of(const void *address)
{
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fbase : NULL;
}

static void notice_thread_sanitizer(void)
{
    // NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    extern FREC_EXPORT __attribute__((weak)) void __tsan_init(void);
    if (!__tsan_init)
        return;
    void *first = module_of(dlsym(RTLD_DEFAULT, "pthread_create"));
    if (first != module_of((void *)__tsan_init) || first == module_of(__start_flightrec_real))
        return;
    frec_behind_thread_sanitizer = true;
    frec_complain("this program has ThreadSanitizer linked in, so its threads' starts and ends go "
                  "unrecorded: build it with gcc, or with clang's -shared-libsan",
                  NULL);
}

// dlsym takes the loader's lock. A signal handler must not need that, nor a thread that a plugin's
// constructor is waiting for.
__attribute__((constructor(101))) static void find_every_real(void)
{
    frec_tracer_enter();
    for (struct frec_real *real = __start_flightrec_real; real != __stop_flightrec_real; real++)
        FREC_STORE(real->function, find_next(real->name), RELAXED);
    notice_thread_sanitizer();
    frec_tracer_leave();
}
