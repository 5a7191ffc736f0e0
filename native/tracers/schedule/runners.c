// Which threads there are: their numbers, their beginning and their end.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/memory.h"
#include "../../store/threads.h"
#include "engine.h"

#include <limits.h>
#include <sys/syscall.h>

// Of the four rounds of destructors, the sanitizers need the last.
enum { RUNNERS_AT_ONCE = 12, END_ROUNDS = 3 };

FREC_THREAD_LOCAL struct frec_runner *frec_self;
static FREC_THREAD_LOCAL bool has_ended;

static struct frec_runner *spare;
static uint32_t next_number;
static pthread_key_t end_key;
// Stands for the parent of threads that have none.
static struct frec_runner nobody;

struct frec_runner *frec_runner_numbered(uint32_t number)
{
    struct frec_runner *each = frec_engine.runners;
    while (each && each->number != number)
        each = each->next;
    return each;
}

struct frec_runner *frec_runner_of(pthread_t handle)
{
    struct frec_runner *each = frec_engine.runners;
    while (each && !pthread_equal(each->handle, handle))
        each = each->next;
    return each;
}

// ---------------------------------------------------------------- with the lock

// A thread may still be on its way out of the runner that it has left.
static struct frec_runner *take_spare(void)
{
    for (struct frec_runner **link = &spare; *link; link = &(*link)->next) {
        struct frec_runner *runner = *link;
        if (!runner->id || (!FREC_LOAD(runner->is_busy, ACQUIRE) &&
                            frec_system_call(SYS_tgkill, frec_store()->pid, runner->id, 0, 0))) {
            *link = runner->next;
            return runner;
        }
    }
    struct frec_runner *runners = frec_map(RUNNERS_AT_ONCE * sizeof *runners);
    for (size_t i = 1; runners && i < RUNNERS_AT_ONCE; i++) {
        runners[i].next = spare;
        spare = &runners[i];
    }
    return runners;
}

static struct frec_runner *new_runner(struct frec_runner *parent)
{
    struct frec_runner *runner = take_spare();
    if (!runner)
        return NULL;
    uint32_t number = frec_engine.live ? frec_planned_child(parent, &next_number) : next_number++;
    *runner = (struct frec_runner){
        .number = number, .last_child = number, .state = FREC_OUTSIDE, .is_busy = true};
    frec_store_birth(number, parent->number);
    return runner;
}

static void enlist(struct frec_runner *runner, pthread_t handle)
{
    struct frec_runner **link = &frec_engine.runners;
    while (*link)
        link = &(*link)->next;
    runner->handle = handle;
    runner->next = NULL;
    *link = runner;
    frec_engine.live++;
    frec_rank_newcomer(runner);
}

static void make_own(struct frec_runner *self)
{
    clockid_t clock = CLOCK_MONOTONIC;
    pthread_getcpuclockid(pthread_self(), &clock);
    self->processor_clock = clock;
    self->id = frec_thread_id();
    frec_store_thread_id(self->number);
    frec_keep_as(self->number);
    frec_self = self;
}

// ---------------------------------------------------------------- the end

// ThreadSanitizer would take our mutex for a fault of the program's.
void frec_await_end(struct frec_runner *ended)
{
    if (__tsan_get_current_fiber)
        return;
    int64_t until = frec_clock_ns(CLOCK_REALTIME) + FREC_SECOND / 4;
    struct timespec time = {(time_t)(until / FREC_SECOND), (long)(until % FREC_SECOND)};
    if (FREC_REAL(pthread_mutex_timedlock)(&ended->life, &time) != ETIMEDOUT)
        FREC_REAL(pthread_mutex_unlock)(&ended->life);
}

static void hold_life(struct frec_runner *self)
{
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    if (FREC_REAL(pthread_mutex_init)(&self->life, &robust) == 0)
        FREC_REAL(pthread_mutex_lock)(&self->life);
}

// It asks to be called again, so that the program's own destructors come first, and are steered.
static void end_thread(void *runner)
{
    struct frec_runner *self = runner;
    if (self != frec_self || !frec_steered)
        return;
    if (++self->end_rounds < END_ROUNDS) {
        pthread_setspecific(end_key, self);
        return;
    }
    self->is_busy = true;
    if (!__tsan_get_current_fiber)
        hold_life(self);
    frec_lock_engine();
    struct frec_runner **link = &frec_engine.runners;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    frec_engine.live--;
    frec_hand_over_at_end(self);
    self->next = spare;
    spare = self;
    frec_unlock_engine();
    has_ended = true;
    frec_self = NULL;
    FREC_STORE(self->is_busy, false, RELEASE); // pairs with take_spare
}

// ---------------------------------------------------------------- the beginning

unsigned frec_conceive(struct frec_runner **runner)
{
    struct frec_visit visit = frec_visit_engine();
    *runner = new_runner(frec_self ? frec_self : &nobody);
    frec_end_visit(visit);
    return *runner ? (*runner)->number : 0;
}

// The new thread is parked from now on, wherever it really is, so that choices do not depend on
// how soon the kernel starts it. It has not run the program's code, so its handle is still there.
void frec_created(struct frec_runner *runner, const pthread_t *handle)
{
    struct frec_visit visit = frec_visit_engine();
    if (handle) {
        runner->state = FREC_PARKED;
        runner->stands_at = FREC_AT_START;
        enlist(runner, *handle);
    } else {
        runner->next = spare;
        spare = runner;
    }
    frec_end_visit(visit);
}

void frec_begin_thread(unsigned number, struct frec_runner *runner, uintptr_t function)
{
    (void)number;
    if (!runner)
        return;
    int saved = errno;
    frec_lock_engine();
    make_own(runner);
    frec_unlock_engine();
    pthread_setspecific(end_key, runner);
    errno = saved;
    const struct frec_operation start = {.kind = FREC_THREAD, .caller = (void *)function};
    frec_step(runner, &(struct frec_point){FREC_AT_START, FREC_INIT, &start});
}

static struct frec_runner *adopt(void)
{
    int saved = errno;
    has_ended = true; // for a signal handler meanwhile
    frec_lock_engine();
    struct frec_runner *self = new_runner(&nobody);
    if (self) {
        enlist(self, pthread_self());
        make_own(self);
    }
    frec_unlock_engine();
    has_ended = !self;
    if (self) {
        pthread_setspecific(end_key, self);
        self->is_busy = false;
    }
    errno = saved;
    return self;
}

bool frec_adopt_main_thread(void)
{
    static bool has_key;
    if (!has_key && pthread_key_create(&end_key, end_thread))
        return false;
    has_key = true;
    spare = NULL;
    next_number = 0;
    nobody = (struct frec_runner){.number = FREC_NO_PARENT};
    struct frec_runner *self = adopt();
    if (!self)
        return false;
    self->stands_at = FREC_AT_RETURN;
    frec_grant(self, false);
    return true;
}

struct frec_runner *frec_able_to_wait(void)
{
    struct frec_runner *self = frec_steerable();
    return self && !self->in_handler ? self : NULL;
}

struct frec_runner *frec_steerable_or_new(void)
{
    if (FREC_UNLIKELY(!frec_self) && frec_steered && !has_ended && !frec_tracer.inside)
        return adopt();
    // Only a signal handler can come here meanwhile. It takes its turns as the thread would.
    if (FREC_UNLIKELY(frec_self && frec_self->is_asleep) && !frec_self->in_handler &&
        !frec_tracer.inside) {
        frec_self->in_handler = true;
        frec_self->is_asleep = frec_self->is_busy = false;
    }
    return frec_steerable();
}
