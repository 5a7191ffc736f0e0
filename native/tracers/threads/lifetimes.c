// Wrappers for the creation, exit, joining, detaching and cancellation of threads.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/atomics.h"
#include "../../base/manners.h"
#include "../../base/own_threads.h"
#include "../../store/layout.h"
#include "operations.h"
#include "scheduler.h"

#include <pthread.h>
#include <string.h>

// A statement that the program's own locks, in an output hook, cannot come back to.
#define RECORD_LIFE(...)                                                                           \
    do {                                                                                           \
        frec_tracer_enter();                                                                       \
        if (frec_tracer.inside == 1)                                                               \
            FLIGHTREC_STATEMENT_(0, &frec_threads, __VA_ARGS__);                                   \
        frec_tracer_leave();                                                                       \
    } while (0)

// What a creator hands to its new thread.
struct launch {
    void *(*function)(void *);
    int (*c11_function)(void *);
    void *argument;
    struct frec_runner *runner; // the scheduler's, or null
    size_t stack_size;
    sigset_t mask; // to put back, if it starts with its signals held
    unsigned number;
    bool holds_signals;
    bool detached;
    bool from_heap;
    bool taken;
};

// A call of free would give an arena to each thread that never allocates.
static struct launch launch_pool[256];
static unsigned launch_count;
static FREC_THREAD_LOCAL bool launched;

static struct launch *take_launch(unsigned number)
{
    struct launch *launch = &launch_pool[number % (sizeof launch_pool / sizeof *launch_pool)];
    // Acquire, with the release in return_launch: its last user has finished reading it.
    if (!FREC_SWAP(launch->taken, true, ACQUIRE))
        return launch;
    int saved = errno;
    launch = calloc(1, sizeof *launch);
    errno = saved;
    if (launch)
        launch->from_heap = true;
    return launch;
}

static void return_launch(struct launch *launch)
{
    if (launch->from_heap)
        free(launch); // NOLINT(clang-analyzer-unix.Malloc): never one of the pool
    else
        FREC_STORE(launch->taken, false, RELEASE);
}

static void read_attributes(struct launch *launch, const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    int state = PTHREAD_CREATE_JOINABLE;
    pthread_attr_init(&defaults);
    pthread_attr_getdetachstate(attributes ? attributes : &defaults, &state);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &launch->stack_size);
    pthread_attr_destroy(&defaults);
    launch->detached = state == PTHREAD_CREATE_DETACHED;
}

// Then the thread does not inherit its creator's.
static bool names_signal_mask(const pthread_attr_t *attributes)
{
#ifdef PTHREAD_ATTR_NO_SIGMASK_NP
    sigset_t mask;
    return attributes && pthread_attr_getsigmask_np(attributes, &mask) == 0;
#else
    (void)attributes;
    return false;
#endif
}

// ---------------------------------------------------------------- in the new thread

static void end_life(enum frec_life life)
{
    frec_before(&(struct frec_operation){.kind = FREC_THREAD}, FREC_DESTROY);
    if (life == FREC_CANCELLED)
        RECORD_LIFE("thread %#lx cancelled", (unsigned long)pthread_self());
    else
        RECORD_LIFE("thread %#lx ended", (unsigned long)pthread_self());
    frec_thread_ends(life);
}

static void end_by_unwinding(void *unused)
{
    (void)unused;
    frec_tracer.inside = 0; // an asynchronous cancellation may have struck in the tracer
    end_life(frec_tracer.exiting ? FREC_EXITED : FREC_CANCELLED);
}

static void *run_traced_thread(void *argument)
{
    const struct launch *given = argument;
    void *(*function)(void *) = given->function;
    int (*c11_function)(void *) = given->c11_function;
    void *parameter = given->argument;
    uintptr_t start = function ? (uintptr_t)function : (uintptr_t)c11_function;

    launched = true;
    // The C library keeps a thread's descriptor at the top of its stack.
    frec_tracer.stack_low = (uintptr_t)pthread_self() - given->stack_size / 2;
    frec_tracer.stack_high = (uintptr_t)__builtin_frame_address(0);
    if (frec_scheduler)
        frec_scheduler->begin(given->number, given->runner, start);
    frec_tracer_enter();
    struct frec_lock_table *table = frec_own_table();
    if (table)
        table->start = start;
    frec_tracer_leave();
    if (given->detached)
        RECORD_LIFE("thread %#lx start as #%u in %#lx, detached", (unsigned long)pthread_self(),
                    given->number, (unsigned long)start);
    else
        RECORD_LIFE("thread %#lx start as #%u in %#lx, joinable", (unsigned long)pthread_self(),
                    given->number, (unsigned long)start);
    if (given->holds_signals)
        frec_allow_signals(&given->mask);
    return_launch(argument);

    frec_cleanup cleanup;
    _pthread_cleanup_push(&cleanup, end_by_unwinding, NULL);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): thrd_join expects its result in the pointer
    void *result = function ? function(parameter) : (void *)(intptr_t)c11_function(parameter);
    _pthread_cleanup_pop(&cleanup, 0);
    end_life(FREC_EXITED);
    return result;
}

void frec_exit_thread(const struct frec_operation *operation)
{
    frec_report(operation, FREC_RELEASE);
    frec_tracer.exiting = true;
    if (!launched) // the main thread: no frame of ours is below this one
        end_life(FREC_EXITED);
}

FREC_EXPORT void pthread_exit(void *result)
{
    frec_exit_thread(FREC_OPERATION(FREC_THREAD, pthread_self()));
    FREC_REAL(pthread_exit)(result);
    __builtin_unreachable();
}

// ---------------------------------------------------------------- in other threads

int frec_create_thread(const struct frec_operation *operation, pthread_t *thread,
                       const pthread_attr_t *attributes, void *(*function)(void *),
                       int (*c11_function)(void *), void *argument)
{
    // The thread may record before its handle is known here, so a number ties the two together.
    if (frec_start_scheduler) // a library's constructor may be ahead of ours
        frec_start_scheduler();
    frec_before(operation, FREC_INIT);
    struct frec_runner *runner = NULL;
    unsigned number =
        frec_scheduler ? frec_scheduler->conceive(&runner) : FREC_ADD(launch_count, 1, RELAXED) + 1;
    struct launch *launch = frec_behind_thread_sanitizer ? NULL : take_launch(number);
    if (!launch)
        return function ? FREC_REAL(pthread_create)(thread, attributes, function, argument)
                        : ENOMEM;
    launch->function = function;
    launch->c11_function = c11_function;
    launch->argument = argument;
    launch->number = number;
    launch->runner = runner;
    read_attributes(launch, attributes);

    frec_tracer_enter();
    frec_own_table();
    frec_tracer_leave();
    RECORD_LIFE("thread #%u create from %p", number, operation->caller);
    // A handler that ran before the thread has begun would be taken for one more thread, and
    // would wait for a turn that this one has.
    sigset_t mask;
    bool holds_signals = launch->holds_signals = frec_scheduler && !names_signal_mask(attributes);
    if (holds_signals) {
        frec_hold_signals(&mask);
        launch->mask = mask;
    }
    // `*thread` is not read back: the new thread may have freed it by then.
    int error = FREC_REAL(pthread_create)(thread, attributes, run_traced_thread, launch);
    if (runner)
        frec_scheduler->created(runner, error ? NULL : thread);
    if (holds_signals)
        frec_allow_signals(&mask);
    if (error) {
        return_launch(launch);
        frec_before(operation, FREC_FAIL);
        RECORD_LIFE("thread #%u unborn with error %d from %p", number, error, operation->caller);
    }
    frec_after(operation, FREC_INIT);
    return error;
}

FREC_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*function)(void *), void *argument)
{
    if (frec_is_for_own_thread(attributes))
        return FREC_REAL(pthread_create)(thread, attributes, function, argument);
    return frec_create_thread(FREC_OPERATION(FREC_THREAD, 0), thread, attributes, function, NULL,
                              argument);
}

static int block_on_thread(const struct frec_operation *operation, void *result,
                           const struct frec_deadline *deadline)
{
    pthread_t thread = (pthread_t)operation->object;
#if FREC_WRAPS_CLOCK_JOIN
    if (deadline->names_clock)
        return FREC_REAL(pthread_clockjoin_np)(thread, result, deadline->clock, deadline->time);
#endif
    if (deadline->time)
        return FREC_REAL(pthread_timedjoin_np)(thread, result, deadline->time);
    return FREC_REAL(pthread_join)(thread, result);
}

int frec_join_thread(struct frec_operation *operation, void **result,
                     const struct frec_deadline *deadline)
{
    return frec_wait(operation, block_on_thread, (void *)result, deadline);
}

FREC_EXPORT int pthread_join(pthread_t thread, void **result)
{
    return frec_join_thread(FREC_OPERATION(FREC_THREAD, thread), result, FREC_FOREVER);
}

FREC_EXPORT int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *time)
{
    return frec_join_thread(FREC_OPERATION(FREC_THREAD, thread), result, FREC_UNTIL(time));
}

#if FREC_WRAPS_CLOCK_JOIN
FREC_EXPORT int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                                     const struct timespec *time)
{
    return frec_join_thread(FREC_OPERATION(FREC_THREAD, thread), result,
                            FREC_UNTIL_ON(clock, time));
}
#endif

FREC_EXPORT int pthread_tryjoin_np(pthread_t thread, void **result)
{
    struct frec_operation *operation = FREC_OPERATION(FREC_THREAD, thread);
    int error = !frec_may_try(operation) ? EBUSY
                : frec_steered           ? frec_scheduler->try_join(thread, result)
                                         : FREC_REAL(pthread_tryjoin_np)(thread, result);
    return frec_acquired(operation, error);
}

// Recorded first: afterwards the thread may be gone, and its handle another's.
int frec_tell_thread(struct frec_operation *operation, enum frec_action action)
{
    frec_report(operation, action);
    pthread_t thread = (pthread_t)operation->object;
    int error = action == FREC_DETACH ? FREC_REAL(pthread_detach)(thread)
                                      : FREC_REAL(pthread_cancel)(thread);
    if (error) {
        operation->detail = (uintptr_t)error;
        frec_report(operation, FREC_REFUSE);
    }
    frec_after(operation, action);
    return error;
}

FREC_EXPORT int pthread_detach(pthread_t thread)
{
    return frec_tell_thread(FREC_OPERATION(FREC_THREAD, thread), FREC_DETACH);
}

FREC_EXPORT int pthread_cancel(pthread_t thread)
{
    return frec_tell_thread(FREC_OPERATION(FREC_THREAD, thread), FREC_CANCEL);
}

// A thread reads its name as it records, but one that is blocked already never does.
FREC_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    int error = FREC_REAL(pthread_setname_np)(thread, name);
    struct frec_thread *entry = NULL;
    for (unsigned index = 0; !error && frec_next_traced_thread(&index, &entry);) {
        const struct frec_lock_table *table = entry->locks;
        if (table->handle == (uintptr_t)thread && table->life == FREC_RUNNING)
            strncpy(entry->name, name, FREC_THREAD_NAME - 1);
    }
    return error;
}
