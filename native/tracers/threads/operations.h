// The thread tracer's inner interface: wrappers describe an operation, and these calls record it
// and keep the lock table. All of them keep errno.
#ifndef FLIGHTREC_OPERATIONS_H
#define FLIGHTREC_OPERATIONS_H

#include "../../base/atomics.h"
#include "../../base/compiler.h"
#include "../../store/layout.h"
#include "../tracer.h"
#include "libc_calls.h"
#include "lock_table.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

#pragma GCC visibility push(hidden)

// ---------------------------------------------------------------- real.c

// The next definition of a function that we wrap.
struct frec_real {
    _Alignas(2 * sizeof(void *)) const char *name;
    void *function;
};
// Ends the process if there is none.
void *frec_need_real(struct frec_real *real);
// ThreadSanitizer's pthread_create calls ours, so a thread would run our code before the sanitizer
// has set it up. So it is in a program that clang has built.
extern bool frec_behind_thread_sanitizer;
// Null unless the real ThreadSanitizer is there.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
FREC_EXPORT __attribute__((weak)) void *__tsan_get_current_fiber(void);

// Our constructor looks them all up, but other libraries' constructors may run before it.
#define FREC_REAL(name)                                                                            \
    __extension__({                                                                                \
        __attribute__((section("flightrec_real"))) static struct frec_real real_ = {#name, NULL};  \
        void *function_ = FREC_LOAD(real_.function, RELAXED);                                      \
        (__typeof__(&(name)))(FREC_LIKELY(function_) ? function_ : frec_need_real(&real_));        \
    })

// ---------------------------------------------------------------- records.c

enum frec_action {
    FREC_INIT,
    FREC_DESTROY,
    FREC_WAIT,
    FREC_ACQUIRE,
    FREC_RELEASE,
    FREC_BROADCAST,
    FREC_INHERIT,
    FREC_REPAIR,
    FREC_OPEN,
    FREC_CLOSE,
    FREC_DETACH,
    FREC_CANCEL,
    FREC_BUSY,
    FREC_TIMEOUT,
    FREC_ABANDON,
    FREC_FAIL,
    FREC_REFUSE,
    FREC_ACTIONS
};

struct frec_operation {
    enum frec_object kind;
    uintptr_t object;
    uintptr_t detail; // a condition's mutex, a count, an error; or 1 if a reader yields to writers
    void *const *frame;
    const void *caller;
};

// In a wrapper's own body.
#define FREC_OPERATION(kind, object)                                                               \
    (&(struct frec_operation){kind, (uintptr_t)(object), 0, __builtin_frame_address(0),            \
                              __builtin_extract_return_addr(__builtin_return_address(0))})

extern recorder_info frec_threads, frec_locks;
// Indexed by enum frec_object and enum frec_action.
extern struct flightrec_site frec_operation_sites[FREC_OBJECT_KINDS][FREC_ACTIONS];

// ---------------------------------------------------------------- tables.c

struct frec_tracer_thread {
    struct frec_lock_table *table;
    const struct frec_segment *segment; // the clock's newest, when it had this many:
    uint64_t segment_count;
    uintptr_t stack_low, stack_high; // memory in which frame pointers are safe to follow
    unsigned inside;                 // the tracer is at work: locks taken now are not traced
    uint8_t outcome;                 // of the record being taken, if unusual: see scheduler.h
    bool forking;
    bool exiting;
};
extern FREC_THREAD_LOCAL struct frec_tracer_thread frec_tracer;

static inline void frec_tracer_enter(void)
{
    frec_tracer.inside++;
    FREC_COMPILER_FENCE(); // with this thread's signal handlers
}

static inline void frec_tracer_leave(void)
{
    FREC_COMPILER_FENCE();
    frec_tracer.inside--;
}

// The calling thread's table; null when there is no room for one. Only while `inside`.
struct frec_lock_table *frec_adopt_table(void);
static inline struct frec_lock_table *frec_own_table(void)
{
    return FREC_LIKELY(frec_tracer.table) ? frec_tracer.table : frec_adopt_table();
}

void frec_thread_ends(enum frec_life life);
// Steps through the threads that have a table. `*index` starts as 0.
bool frec_next_traced_thread(unsigned *index, struct frec_thread **thread);
// A hold of a lock by any thread, and its serial number; or null.
struct frec_use *frec_find_any_hold(uintptr_t lock, uint32_t *serial);
// Ends the holds of a lock that threads which are gone have left.
void frec_void_orphans(uintptr_t lock);
void frec_drop_voided_holds(struct frec_lock_table *table);
void frec_count_contention(struct frec_lock_table *table, const struct frec_use *wait,
                           uint64_t waited_ns);

// ---------------------------------------------------------------- operations.c

// The slot of the record that this thread has just taken, in whichever lane; or null.
const struct frec_slot *frec_search_slot(const recorder_info *info, uintptr_t index,
                                         uintptr_t object);

// Replaces the use's frames, if the program has an unwinder. Only while `inside`.
void frec_unwind_callers(struct frec_use *use, const void *caller);

// The C library runs these handlers on cancellation, pthread_exit and also longjmp, which
// pthread_cleanup_push does not survive. glibc exports the functions, but does not declare them.
#ifdef __GLIBC__
typedef struct _pthread_cleanup_buffer frec_cleanup;
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
FREC_EXPORT void _pthread_cleanup_push(frec_cleanup *cleanup, void (*handler)(void *), void *data);
FREC_EXPORT void _pthread_cleanup_pop(frec_cleanup *cleanup, int execute);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#else
typedef struct __ptcb frec_cleanup;
#endif

// Records an action that changes no table. Async-signal-safe.
void frec_report(const struct frec_operation *operation, enum frec_action action);
// Records `action` if `error` is 0, else the failure. Returns `error`.
int frec_report_result(struct frec_operation *operation, enum frec_action action, int error);
// The same for the beginning or end of a lock's life, after which nobody holds it.
int frec_report_reset(struct frec_operation *operation, enum frec_action action, int error);
// Records the outcome of an attempt to acquire, and enters the hold. Returns `error`.
int frec_acquired(struct frec_operation *operation, int error);
// Records a release before it happens, so that it precedes the next owner's record, and does it.
int frec_release(struct frec_operation *operation, int (*unlock)(void *), void *lock);

struct frec_deadline {
    const struct timespec *time; // null: for ever
    clockid_t clock;
    bool names_clock; // the program called the clock* variant
};
#define FREC_FOREVER (&(const struct frec_deadline){NULL, CLOCK_REALTIME, false})
#define FREC_UNTIL(time) (&(const struct frec_deadline){time, CLOCK_REALTIME, false})
#define FREC_UNTIL_ON(clock, time) (&(const struct frec_deadline){time, clock, true})

// Some functions refuse a bad deadline even when the lock is free, and a try would hide that.
static inline bool frec_deadline_is_sound(const struct frec_deadline *deadline)
{
    return (deadline->clock == CLOCK_REALTIME || deadline->clock == CLOCK_MONOTONIC) &&
           (!deadline->time || (unsigned long)deadline->time->tv_nsec < 1000000000UL);
}

// Calls the C library's blocking function, and returns its error number.
typedef int frec_blocker(const struct frec_operation *operation, void *object,
                         const struct frec_deadline *deadline);
// Records a wait, blocks, and records how it ended, even if that is by cancellation or longjmp.
int frec_wait(struct frec_operation *operation, frec_blocker *block, void *object,
              const struct frec_deadline *deadline);

// ---------------------------------------------------------------- the wrappers' bodies

int frec_lock_mutex(struct frec_operation *operation, pthread_mutex_t *mutex,
                    const struct frec_deadline *deadline);
int frec_try_mutex(struct frec_operation *operation, pthread_mutex_t *mutex);
int frec_unlock_mutex(struct frec_operation *operation, pthread_mutex_t *mutex);
int frec_wait_for_condition(struct frec_operation *operation, pthread_cond_t *condition,
                            pthread_mutex_t *mutex, const struct frec_deadline *deadline);
int frec_wake_condition(const struct frec_operation *operation, pthread_cond_t *condition,
                        enum frec_action release_or_broadcast);
int frec_create_thread(const struct frec_operation *operation, pthread_t *thread,
                       const pthread_attr_t *attributes, void *(*function)(void *),
                       int (*c11_function)(void *), void *argument);
int frec_join_thread(struct frec_operation *operation, void **result,
                     const struct frec_deadline *deadline);
int frec_tell_thread(struct frec_operation *operation, enum frec_action detach_or_cancel);
void frec_exit_thread(const struct frec_operation *operation);

#pragma GCC visibility pop

#endif
