// What the files of the recording core share among themselves. docs/architecture.md has the
// protocol between writers, signal handlers and readers; its steps are labelled here as (A)...(F).
#ifndef FLIGHTREC_CORE_H
#define FLIGHTREC_CORE_H

#include "events.h"
#include "thread_place.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

// Orders this thread's accesses as its own signal handlers see them.
#define FREC_COMPILER_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

// Links a finished node in front of a list. Pairs with the acquire loads of those who walk it.
#define FREC_PUSH(head, node, link)                                                                \
    do {                                                                                           \
        __typeof__(node) frec_first = FREC_LOAD(head, ACQUIRE);                                    \
        do                                                                                         \
            (node)->link = frec_first;                                                             \
        while (!FREC_SWAP_IF(head, frec_first, node));                                             \
    } while (0)

// ---------------------------------------------------------------- process.c

extern struct frec_anchor flightrec_anchor;
// Zeroed private pages, or null.
void *frec_map(size_t size);
// Takes the pages at once, which is quicker than a fault for each. Old kernels ignore it.
void frec_fault_in(void *pages, size_t size);
// For the few jobs that are no part of `record`, and so may wait. A lock dies with its process.
void frec_lock(uint32_t *lock);
void frec_unlock(uint32_t *lock);
// Lets others run before the next attempt, also those of a lower real-time priority.
void frec_give_way(unsigned attempt);
uint32_t *frec_store_user_count(void);
void frec_count_unattributed(void);
void frec_settle_unattributed(void);
// Around system calls that are cancellation points, which no call of ours is.
int frec_hold_cancellation(void);
void frec_allow_cancellation(int state);
// Around work that no signal handler may interrupt, or leave by a jump.
void frec_hold_signals(sigset_t *before);
void frec_allow_signals(const sigset_t *before);
// One line on the standard error, from texts up to a null.
void frec_complain(const char *text, ...) __attribute__((sentinel));

// ---------------------------------------------------------------- store_users.c

// False if some thread stayed between frec_enter_store and frec_leave_store for a second.
bool frec_await_store_users(void);
// Like frec_enter_store, but it waits. False only if the library cannot start.
bool frec_await_store(void);
void frec_store_users_forked(void);

// ---------------------------------------------------------------- copies.c

// The control block of a copy of this format version that has started already, or null.
struct frec_control *frec_find_other_copy(void);
// A copy of the first release takes a lane over at once, and makes a child's ring file at the fork.
FREC_INLINE bool frec_has_no_old_copy(const struct frec_store *store)
{
    // Relaxed: a copy is counted long before it records.
    return FREC_LOAD(store->copy_count, RELAXED) == FREC_LOAD(store->newer_copies, RELAXED);
}
// The program headers of the module that holds an address, which tell it from others; or 0.
uintptr_t frec_module_around(uintptr_t address);

// ---------------------------------------------------------------- identity.c

void frec_describe_process(struct frec_store *store);
void frec_become_child(struct frec_store *store, uint64_t fork_order);

// ---------------------------------------------------------------- arena.c

void *frec_allocate_aligned(size_t size, size_t alignment);
void *frec_allocate_ring(size_t size);
// Afterwards so many bytes can be allocated without a system call. The second leaves some to spare.
void frec_reserve_rings(size_t size);
void frec_keep_room(size_t for_rings, size_t for_tables);
void frec_fault_in_tables(size_t size);
// Newest first. The list is private, so that a forked child knows exactly what it has mapped.
struct frec_chunk *frec_chunks(void);
bool frec_arena_holds(const void *address);
void frec_arena_start_afresh(void);
void frec_lock_chunks(void);

// ---------------------------------------------------------------- ring_file.c

bool frec_has_ring_file(void);
// A zeroed mapping of new space in the ring file, or null.
void *frec_map_in_file(size_t size);
void frec_ring_file_start(void);

// ---------------------------------------------------------------- ring_file_forks.c

void frec_ring_file_before_fork(void);
// In a child: leaves the parent's file. False if there was none.
bool frec_ring_file_detach(void);
// If an ancestor had a file, this child gets one: at once, or at its first record if it may wait.
void frec_ring_file_forked(bool may_wait);
bool frec_ring_file_is_due(void);
void frec_make_due_ring_file(void);

// ---------------------------------------------------------------- fork_guard.c

void frec_guard_fork(void);
void frec_end_fork_in_parent(void);
// In the child: first when it has its own copy of the store, and then when it may record.
void frec_release_parent(void);
void frec_end_fork_in_child(void);
bool frec_another_thread_forks(void);
void frec_await_fork(void);
// Takes the turn of a thread that forks. False, with nothing to undo, if this thread has it.
bool frec_keep_forks_out(void);
void frec_let_forks_in(void);

// ---------------------------------------------------------------- threads.c

struct frec_thread *frec_search_threads(void);
// The calling thread's entry, or null if it has none yet.
FREC_INLINE struct frec_thread *frec_listed_thread(void)
{
    struct frec_thread *thread = frec_placed_thread();
    return FREC_LIKELY(thread) ? thread : frec_search_threads();
}
// Asks the kernel about some threads, and sets `has_ended` in those that have.
void frec_notice_ended_threads(void);
// By what was noticed. `likely` is where its entry was, or null.
bool frec_thread_is_known_gone(uint32_t id, const struct frec_thread *likely);
void frec_read_own_name(struct frec_thread *thread);
// How many processors the recording threads may run on.
unsigned frec_processor_count(void);
void frec_threads_forked(bool had_file);

// ---------------------------------------------------------------- prepare.c

void frec_prepare_by_record(struct frec_thread *thread);
// In a child that has left its parent's rings behind. `own` may be null.
void frec_forget_preparation(struct frec_thread *own);
// Gives a new recorder what the threads that are prepared already will need.
void frec_prepare_recorder(struct frec_recorder *recorder);
// The calling thread's enum frec_preparation while it stores a record, else FREC_UNPREPARED.
uint32_t frec_preparation_in_record(void);

// ---------------------------------------------------------------- lanes.c

// An owned lane, with thread->writing set to it; or null, and the record goes to the shared lane.
struct frec_lane *frec_enter_lane(struct frec_thread *thread, recorder_info *info,
                                  struct frec_recorder *recorder);
struct frec_lane *frec_shared_lane(struct frec_recorder *recorder);
// Gives a recorder the lane that its first record would make.
void frec_prepare_lane(struct frec_recorder *recorder);
void frec_fault_in_lane(const struct frec_recorder *recorder);
void frec_take_thread_lane(struct frec_thread *thread, struct frec_recorder *recorder);
// The bytes of a lane's slots and copies; 0 if there can be no such lane.
size_t frec_ring_size(const struct frec_recorder *recorder, bool shared);
// Leaves the lane of a record that will not go on. False if that has to be tried again later.
bool frec_abandon_lane(struct frec_thread *thread);
// Sends the recorder's next records down the slow path.
void frec_cool_lanes(struct frec_recorder *recorder);
// Only while no thread writes:
void frec_release_lanes(struct frec_recorder *recorder);
void frec_empty_lanes(struct frec_recorder *recorder);
void frec_lanes_forked(struct frec_recorder *recorder);

// ---------------------------------------------------------------- the others

// registry.c
void frec_register_builtins(void);
void frec_unregister_builtins(void);
void frec_mirror_builtin_tweaks(void);
uint32_t frec_resolve_scheme(uint32_t scheme);
void frec_add_recorder(struct frec_recorder *recorder);
void frec_publish_recorder(struct frec_recorder *recorder, recorder_info *info);
void frec_list_recorder(recorder_info *info);
// True if this took its last definition away.
bool frec_retire_recorder(recorder_info *info);

// sites.c. A shortcut is the site's number. A negative one also has the place of its one string.
enum { FREC_SHORTCUT_STRING_SHIFT = 28 };
const struct frec_site *frec_register_site(struct flightrec_site *site, const uint64_t *args);

// recorder.c
void frec_start_fast_path(struct frec_control *control);

// modules.c
bool frec_is_in_program(const void *address);

// slow_path.c: later records get at least this number.
uint64_t frec_next_order(void);
// Both return the first slot's index, and leave the order number in the call.
uintptr_t frec_record_slowly(struct frec_call *call, struct flightrec_site *site);
// The fast path has taken call->order and call->ticks, and then met a stop or lost its lane.
uintptr_t frec_record_late(struct frec_call *call, struct frec_thread *thread);

#pragma GCC visibility pop

#endif
