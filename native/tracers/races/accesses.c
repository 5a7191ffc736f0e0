// Loads, stores and atomic operations of up to 64 bits. The compiler chose these names.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "switching.h"

#include <dlfcn.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

frec_switching_point *frec_switch;

// Each instrumented file calls this from a constructor.
void __tsan_init(void)
{
    static bool has_looked;
    if (!has_looked &&
        !(frec_switch = (frec_switching_point *)dlsym(RTLD_DEFAULT, "flightrec_switching_point_")))
        dlerror();
    has_looked = true;
}

#define ACCESS(name, access)                                                                       \
    void __tsan_##name(void *address)                                                              \
    {                                                                                              \
        FREC_SWITCH(access, address);                                                              \
    }
#define ACCESSES(prefix, size)                                                                     \
    ACCESS(prefix##read##size, FREC_ACCESS_LOAD)                                                   \
    ACCESS(prefix##write##size, FREC_ACCESS_STORE)                                                 \
    ACCESS(prefix##read_write##size, FREC_ACCESS_STORE)
#define ALL_SIZES(prefix)                                                                          \
    ACCESSES(prefix, 1)                                                                            \
    ACCESSES(prefix, 2) ACCESSES(prefix, 4) ACCESSES(prefix, 8) ACCESSES(prefix, 16)

ALL_SIZES()
ALL_SIZES(unaligned_)
ALL_SIZES(volatile_)
ALL_SIZES(unaligned_volatile_)
// These have a second argument, which is of no use here.
ACCESS(read_range, FREC_ACCESS_LOAD)
ACCESS(write_range, FREC_ACCESS_STORE)
ACCESS(vptr_read, FREC_ACCESS_LOAD)
ACCESS(vptr_update, FREC_ACCESS_STORE)

FREC_ATOMICS(8, uint8_t)
FREC_ATOMICS(16, uint16_t)
FREC_ATOMICS(32, uint32_t)
FREC_ATOMICS(64, uint64_t)

void __tsan_atomic_thread_fence(int order)
{
    (void)order;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void *__tsan_memcpy(void *to, const void *from, size_t size)
{
    FREC_SWITCH(FREC_ACCESS_STORE, to);
    return memmove(to, from, size); // clang copies a structure onto itself with it
}

void *__tsan_memmove(void *to, const void *from, size_t size)
{
    FREC_SWITCH(FREC_ACCESS_STORE, to);
    return memmove(to, from, size);
}

void *__tsan_memset(void *to, int byte, size_t size)
{
    FREC_SWITCH(FREC_ACCESS_STORE, to);
    return memset(to, byte, size);
}

// What only a race detector needs. Headers make some of these calls when they see the option.
#define IGNORED(name)                                                                              \
    __attribute__((weak)) void name(void)                                                          \
    {                                                                                              \
    }

IGNORED(__tsan_func_entry)
IGNORED(__tsan_func_exit)
IGNORED(__tsan_atomic_signal_fence)
IGNORED(__tsan_ignore_thread_begin)
IGNORED(__tsan_ignore_thread_end)
IGNORED(__tsan_acquire)
IGNORED(__tsan_release)
IGNORED(__tsan_mutex_create)
IGNORED(__tsan_mutex_destroy)
IGNORED(__tsan_mutex_pre_lock)
IGNORED(__tsan_mutex_post_lock)
IGNORED(__tsan_mutex_pre_unlock)
IGNORED(__tsan_mutex_post_unlock)
IGNORED(__tsan_mutex_pre_signal)
IGNORED(__tsan_mutex_post_signal)
IGNORED(__tsan_mutex_pre_divert)
IGNORED(__tsan_mutex_post_divert)
IGNORED(AnnotateHappensBefore)
IGNORED(AnnotateHappensAfter)
IGNORED(AnnotateBenignRaceSized)
IGNORED(AnnotateIgnoreReadsBegin)
IGNORED(AnnotateIgnoreReadsEnd)
IGNORED(AnnotateIgnoreWritesBegin)
IGNORED(AnnotateIgnoreWritesEnd)

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
