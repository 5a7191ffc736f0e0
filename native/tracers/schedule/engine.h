// The scheduler's inner interface.
#ifndef FLIGHTREC_ENGINE_H
#define FLIGHTREC_ENGINE_H

#include "../../base/waiting.h"
#include "../../slow_path/scheduling.h"
#include "../threads/scheduler.h"
#include "stored.h"

#pragma GCC visibility push(hidden)

#define FREC_NEVER INT64_MAX

struct frec_point {
    enum frec_point_kind kind;
    enum frec_action action;
    const struct frec_operation *operation; // has at least a caller and a frame, which may be null
};

// In an interposer's own body.
#define FREC_POINT(kind, address)                                                                  \
    (&(const struct frec_point){kind, FREC_INIT, FREC_OPERATION(FREC_NOTHING, address)})

enum frec_need_kind {
    FREC_NEEDS_NOTHING,
    FREC_NEEDS_OBJECT, // `object` to be free, signalled or gone
    FREC_NEEDS_SPIN_LOCK,
    FREC_NEEDS_ONCE,
    FREC_NEEDS_FUTEX,
    FREC_NEEDS_TIME, // or an interruption
};

// What a thread is waiting for. Others change it only with the lock.
struct frec_need {
    enum frec_need_kind kind;
    enum frec_object object;
    uintptr_t address;
    uint32_t value;     // of a futex
    uint64_t arrival;   // these two count the waits and wake-ups of all conditions
    uint64_t woken_by;  // 0 for none
    bool released;      // by a broadcast, a barrier or a futex: no other thread can take that
    bool may_take_over; // another waiter's signal
    bool cancellable, interruptible, interrupted;
    bool timed, eager;     // eager: its time may run out while other threads could run
    int64_t due, deadline; // by the logical and by the monotonic clock
};

enum frec_runner_state { FREC_HOLDS_BATON, FREC_PARKED, FREC_OUTSIDE };

// While runs are followed, what a parked thread is there for.
enum frec_errand {
    FREC_FOR_NUMBER,
    FREC_FOR_TURN, // which it may not need
    FREC_FOR_END,  // of the schedule
};

// A thread, as the scheduler knows it.
struct frec_runner {
    struct frec_runner *next;
    uint32_t number, id;
    pthread_t handle;
    clockid_t processor_clock;
    uint32_t state; // enum frec_runner_state
    uint32_t bell;  // it sleeps on this futex
    struct frec_need need;
    enum frec_point_kind stands_at;
    enum frec_errand errand;
    const uint32_t *contest; // for its turn: once this is not 0, it need not wait
    struct frec_turn *turn;  // its latest
    int64_t priority;
    unsigned passed_over; // choices since its last turn at which it could have run
    uint32_t last_child;
    unsigned end_rounds;
    bool is_busy;    // in the scheduler: it comes to a point without help
    bool in_record;  // between the hooks
    bool in_call;    // a system call that may block
    bool in_futex;   // a real one, as while runs are followed
    bool joins;      // a thread that has ended, which takes only a moment
    bool spins;      // outside, so it is waited for only briefly
    bool is_settled; // it has been
    bool cancel_asked;
    bool timed_out;       // that is why it has passed its last point
    bool is_asleep;       // parked, and in the kernel
    bool in_engine;       // with the lock or on its way to it, and with its signals held
    bool in_handler;      // of a signal that came then; its need is put off meanwhile
    pthread_mutex_t life; // robust: the kernel tells when the thread is really gone
};

// Under the lock, but for what only the baton's holder touches.
extern struct frec_engine {
    struct frec_runner *runners; // the living, oldest first
    struct frec_runner *holder;
    struct frec_runner *watcher;
    unsigned live;
    uint64_t grants;
    int64_t clock; // logical: it moves by steps and timers, and so repeats
    bool unwinds;
    bool follows_turns, follows_runs, is_strict;
    struct frec_control *control;
} frec_engine;

extern FREC_THREAD_LOCAL struct frec_runner *frec_self;

// Relaxed: it is read where no other thread can take a number, or as a sign of progress.
static inline uint64_t frec_coming_order(void)
{
    return FREC_LOAD(frec_engine.control->next_order, RELAXED);
}

// ---------------------------------------------------------------- storing.c

extern struct frec_schedule *frec_schedule;
// False if there is no memory.
bool frec_begin_schedule(bool serial, size_t size, uint64_t seed, uint64_t lineage);
void frec_store_birth(uint32_t number, uint32_t parent);
void frec_store_thread_id(uint32_t number);
// Never null. With the lock.
struct frec_turn *frec_begin_turn(uint32_t thread, bool timed_out);
// Without the lock, for the next: where the calling thread stands.
void frec_find_place(struct frec_use *place, const struct frec_point *point);
void frec_end_turn(struct frec_turn *turn, const struct frec_point *point,
                   const struct frec_use *place);
// Prints it, and stores it unless the run has left its schedule, which explains what follows.
void frec_give_verdict(enum frec_verdict verdict, const char *message);

// ---------------------------------------------------------------- keep.c

extern const struct frec_scheduler frec_keeper;
extern const struct frec_record_hooks frec_keeper_hooks;
void frec_keep_start(void);
void frec_keep_as(uint32_t number);
uintptr_t frec_keep_order(uint64_t order, uintptr_t index);
// From now on some records tell of themselves only beforehand, by the second call.
void frec_keep_by_claims(void);
void frec_keep_claim(const void *call_site);

// ---------------------------------------------------------------- baton.c

void frec_expect_handler(int number);
// Signals wait meanwhile, once a handler is expected.
void frec_lock_engine(void);
void frec_unlock_engine(void);
// Lets go of the lock for a moment.
void frec_let_others_in(unsigned attempt);
extern FREC_THREAD_LOCAL bool frec_has_engine_lock;
// The lock for a moment, by any thread. It keeps errno, and the watcher leaves the thread alone.
struct frec_visit {
    int error;
    bool was_busy;
};
struct frec_visit frec_visit_engine(void);
void frec_end_visit(struct frec_visit visit);
// Returns once the thread has the baton, and has passed the point.
void frec_step(struct frec_runner *self, const struct frec_point *point);
// The others want the lock. This one gives the baton to whoever is next, if nobody has it.
void frec_dispatch(void);
void frec_grant(struct frec_runner *runner, bool timed_out);
void frec_take_baton_away(enum frec_why why);
// The next holder waits until that thread is really gone.
void frec_hand_over_at_end(struct frec_runner *self);
void frec_baton_forked(void);

// ---------------------------------------------------------------- runners.c

unsigned frec_conceive(struct frec_runner **runner);
void frec_created(struct frec_runner *runner, const pthread_t *handle);
void frec_begin_thread(unsigned number, struct frec_runner *runner, uintptr_t function);
bool frec_adopt_main_thread(void);
// Null if the calling thread is not to be steered now. The second takes on an unknown
// thread, or a parked one's signal handler, and is for what is about to record.
static inline struct frec_runner *frec_steerable(void)
{
    struct frec_runner *self = frec_self;
    bool is_free = frec_steered && self && !self->is_busy && !self->in_record;
    return is_free && !frec_tracer.inside ? self : NULL;
}

struct frec_runner *frec_steerable_or_new(void);
// Not a parked thread's signal handler: a thread has one need.
struct frec_runner *frec_able_to_wait(void);
struct frec_runner *frec_runner_numbered(uint32_t number);
struct frec_runner *frec_runner_of(pthread_t handle);
void frec_await_end(struct frec_runner *ended);

// ---------------------------------------------------------------- points.c

extern const struct frec_scheduler frec_steerer;
extern const struct frec_record_hooks frec_steerer_hooks;
// A point at which the thread needs nothing.
void frec_pass(struct frec_runner *self, const struct frec_point *point);
// While runs are followed.
void frec_await(struct frec_runner *self, enum frec_errand errand);

// ---------------------------------------------------------------- needs.c

bool frec_is_free(enum frec_need_kind kind, enum frec_object object, uintptr_t address);
bool frec_need_is_met(const struct frec_runner *runner);
bool frec_is_held_by(const struct frec_runner *runner, enum frec_object object, uintptr_t address);
// With the lock.
bool frec_must_yield_to_writer(uintptr_t rwlock);
bool frec_is_between_processes(enum frec_object object, uintptr_t address);
clockid_t frec_condition_clock(uintptr_t condition);
unsigned frec_barrier_count(uintptr_t barrier);
bool frec_once_is_done(const pthread_once_t *once);

// ---------------------------------------------------------------- waits.c

enum frec_wait_end {
    FREC_WAIT_MET,
    FREC_WAIT_TIMED_OUT,
    FREC_WAIT_INTERRUPTED,
    FREC_WAIT_CANCELLED
};

int frec_steer_wait(const struct frec_operation *operation, frec_blocker *block, void *object,
                    const struct frec_deadline *deadline);
void frec_set_need(struct frec_runner *self, const struct frec_need *need);
// Waits for what has been set, and forgets it.
enum frec_wait_end frec_wait_for_need(struct frec_runner *self, const struct frec_point *point);
// With the lock.
void frec_signal_condition(uintptr_t condition, bool all);
bool frec_can_be_cancelled(bool at_cancellation_point);
void frec_act_on_cancellation(struct frec_runner *self);
int frec_try_join(pthread_t thread, void **result);
// In spin_locks.c; it marks their waits.
frec_blocker frec_block_on_spin_lock;

// ---------------------------------------------------------------- timers.c

int64_t frec_clock_ns(clockid_t clock);
void frec_limit_until(struct frec_need *need, clockid_t clock, const struct timespec *time);
void frec_limit_for(struct frec_need *need, const struct timespec *duration);
// Returns when the clock says so.
void frec_let_time_pass(clockid_t clock, const struct timespec *time);
// libstdc++ tells a timeout by the clock, so it must not find that the deadline has passed.
void frec_woke_in_time(clockid_t clock, const struct timespec *time);

// ---------------------------------------------------------------- explore.c

void frec_explore_from(uint64_t seed);
void frec_explore_nothing(void);
void frec_rank_newcomer(struct frec_runner *runner);
bool frec_wants_eager_timer(int64_t duration, bool is_sleep);
// Without the lock, by the holder. False if it simply goes on.
bool frec_policy_reconsiders(struct frec_runner *self, const struct frec_point *point);
// Null if nobody can run yet. `last` is the thread that has just come to a point, or null.
struct frec_runner *frec_policy_choice(struct frec_runner *last, bool *timed_out);

// ---------------------------------------------------------------- plan.c

// Null, after a complaint, if the file is unfit.
const struct frec_plan *frec_open_plan(const char *path);
uint32_t frec_planned_child(struct frec_runner *parent, uint32_t *unplanned);

// ---------------------------------------------------------------- follow.c

void frec_follow_plan(bool strict);
// Without the lock, by the holder: true if it may pass a point at which it needs nothing.
bool frec_plan_goes_on(struct frec_runner *self);
// As frec_policy_choice, unless following has ended meanwhile.
struct frec_runner *frec_plan_choice(struct frec_runner *last, bool *timed_out);
void frec_plan_granted(bool is_step);
bool frec_plan_keeps_holder(void);
bool frec_plan_awaits_deadline(void);
// The thread that is due has not come for so long. It is given up only if others wait for that.
void frec_plan_stalls(int64_t stalled, bool others_wait);
bool frec_has_next_number(const struct frec_runner *runner);
// Of the record that the holder is about to take.
unsigned frec_planned_outcome(void);
bool frec_is_faulting_and_done(const struct frec_runner *self);
void frec_check_record(struct frec_runner *self, uint64_t order, const struct frec_site *site);
void frec_check_exit(const struct frec_runner *self);
bool frec_plan_has_more(void);
bool frec_turn_comes_soon(const struct frec_runner *self);

// ---------------------------------------------------------------- watch.c

// These want the lock, and the first two may let go of it for a while.
void frec_settle(void);
void frec_watch(int64_t waited);
int64_t frec_first_tick(void);
void frec_watch_forked(void);

// ---------------------------------------------------------------- deadlock.c

// With the lock. Whether anything but a step of a parked thread could end a wait.
bool frec_help_may_come(void);
// When nobody can run, and no timer is set. Does not return from a deadlock.
void frec_check_deadlock(int64_t idle);
bool frec_is_fault(int number);
bool frec_a_handler_interrupts(void);

// ---------------------------------------------------------------- process.c

// The kernel's letter, or 0 if it does not tell. `is_ours` may be null.
int frec_kernel_state_of(uint32_t id, bool *is_ours);

bool frec_has_unknown_threads(void);
bool frec_is_shared_memory(uintptr_t address);
bool frec_parent_is_scheduled(void);
long frec_system_call(long number, long a, long b, long c, long d);

// ---------------------------------------------------------------- old_instances.c

void frec_notice_old_instances(void);

#pragma GCC visibility pop

#endif
