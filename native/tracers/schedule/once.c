// What the first thread to come does for all: pthread_once, and a function's static objects.
// Runs do not say who came first. Where that matters, the winner records before the others go on,
// so each thread waits for its turn before it tries.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "engine.h"

static void await_turn_unless_begun(struct frec_runner *self, const void *state)
{
    self->contest = state;
    frec_await(self, FREC_FOR_TURN);
    self->contest = NULL;
}

static void before_once(const struct frec_point *point)
{
    const pthread_once_t *once = (const void *)point->operation->object;
    struct frec_runner *self = frec_once_is_done(once) ? NULL : frec_able_to_wait();
    // ThreadSanitizer has a pthread_once of its own, which yields while it waits.
    if (!self || frec_engine.live < 2 || __tsan_get_current_fiber)
        return;
    if (frec_engine.follows_runs) {
        await_turn_unless_begun(self, once);
        return;
    }
    frec_set_need(self, &(struct frec_need){.kind = FREC_NEEDS_ONCE, .address = (uintptr_t)once});
    frec_wait_for_need(self, point);
}

FREC_EXPORT int pthread_once(pthread_once_t *once, void (*function)(void))
{
    before_once(FREC_POINT(FREC_AT_ONCE, once));
    return FREC_REAL(pthread_once)(once, function);
}

#if defined(__GLIBC__) && __has_include(<threads.h>)
#include <threads.h>

FREC_EXPORT void call_once(once_flag *once, void (*function)(void))
{
    before_once(FREC_POINT(FREC_AT_ONCE, once));
    FREC_REAL(call_once)(once, function);
}
#endif

typedef int guard_acquirer(void *guard);

// A plugin of a C program has a C++ library that only it can see.
static guard_acquirer *acquirer_for(const void *caller)
{
    Dl_info found;
    int saved = errno;
    void *module = dladdr(caller, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = module ? dlsym(module, "__cxa_guard_acquire") : NULL;
    if (module)
        FREC_REAL(dlclose)(module);
    errno = saved;
    return (guard_acquirer *)function;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
FREC_EXPORT guard_acquirer __cxa_guard_acquire;

int __cxa_guard_acquire(void *guard)
{
    __attribute__((section("flightrec_real"))) static struct frec_real real = {
        "__cxa_guard_acquire", NULL};
    struct frec_runner *self = frec_engine.follows_runs ? frec_able_to_wait() : NULL;
    if (self && frec_engine.live > 1)
        await_turn_unless_begun(self, guard);
    guard_acquirer *acquire = (guard_acquirer *)FREC_LOAD(real.function, RELAXED);
    acquire = acquire ? acquire : acquirer_for(__builtin_return_address(0));
    if (!acquire || acquire == __cxa_guard_acquire)
        acquire = (guard_acquirer *)frec_need_real(&real);
    return acquire(guard);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
