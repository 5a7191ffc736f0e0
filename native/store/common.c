// Starts this copy of the library, alone or by joining another, and follows forks.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "kernel_abi.h"
#include "slots.h"
#include "unwatched.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { COMMON_ROOM = 48 * 1024, SMALL_PART = COMMON_ROOM / 2 };

// What all copies of the library in a process have in common. It is never unmapped.
struct common_block {
    struct frec_control control;
    void *parts[FREC_PART_COUNT];
    _Alignas(8) uint64_t unattributed;
    uint32_t store_users;
    uint32_t room_used;
    _Alignas(64) char room[COMMON_ROOM];
};

extern const char __start_flightrec_text[] __attribute__((visibility("hidden")));
extern const char __stop_flightrec_text[] __attribute__((visibility("hidden")));

__attribute__((used, visibility("hidden"))) struct frec_startup flightrec_startup;
static struct common_block *common; // set before the start is complete
static uint32_t start_taken;
static uintptr_t starting_thread;

__attribute__((used)) struct frec_anchor flightrec_anchor = {
    .magic = FREC_MAGIC,
    .byte_order = FREC_BYTE_ORDER,
    .version = FREC_FORMAT_VERSION,
    .word_size = sizeof(void *),
    .self = &flightrec_anchor,
    .startup = &flightrec_startup,
    .stop_hook = frec_stop_hook,
    .code_start = __start_flightrec_text,
    .code_end = __stop_flightrec_text,
};

// A note survives stripping, and lies in the one page of a binary that cores keep. It holds the
// distances to the anchor and to the start-up request, which need no relocation.
__asm__(".pushsection .note.flightrec, \"a\", %note\n"
        ".balign 4\n"
        ".long 10, 8, 1\n"
        ".asciz \"flightrec\"\n"
        ".balign 4\n"
        ".long flightrec_anchor - .\n"
        ".long flightrec_startup - .\n"
        ".popsection");

void *frec_map(size_t size)
{
    int error = errno;
    frec_begin_unwatched(); // the sanitizer takes a mapping for a write to all of it
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    frec_end_unwatched();
    errno = error;
    return memory == MAP_FAILED ? NULL : memory;
}

void frec_fault_in(void *pages, size_t size)
{
    enum { POPULATE_FOR_WRITING = 23 };
    int error = errno;
    size_t into_page = (uintptr_t)pages % getauxval(AT_PAGESZ);
    madvise((char *)pages - into_page, size ? size + into_page : 0, POPULATE_FOR_WRITING);
    errno = error;
}

// A requeue of no waiters only reads the word, and sandboxes that forbid process_vm_readv allow
// futexes.
bool frec_can_read(uintptr_t address)
{
    static uint32_t nobody;
    int error = errno;
    bool readable = syscall(SYS_futex, address & ~(uintptr_t)3, FREC_FUTEX_CMP_REQUEUE, 0, NULL,
                            &nobody, 0) >= 0 ||
                    errno == EAGAIN;
    errno = error;
    return readable;
}

const char *frec_getenv(const char *name)
{
    int error = errno;
    const char *value = getauxval(AT_SECURE) ? NULL : getenv(name);
    errno = error;
    return value;
}

int frec_hold_cancellation(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void frec_allow_cancellation(int state)
{
    pthread_setcancelstate(state, &state);
}

// A sandbox that answers system calls in a handler for SIGSYS kills a thread that blocks it.
void frec_hold_signals(sigset_t *before)
{
    sigset_t held;
    sigfillset(&held);
    sigdelset(&held, SIGSYS);
    pthread_sigmask(SIG_BLOCK, &held, before);
}

void frec_allow_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

// The program did not ask for this line, so it must not die of a pipe that nobody reads.
static void write_complaint(const char *line, size_t length)
{
    sigset_t broken_pipe, mask, pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
    sigpending(&pending);
    ssize_t written;
    while ((written = write(STDERR_FILENO, line, length)) < 0 && errno == EINTR) {
    }
    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0, 0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void frec_complain(const char *text, ...)
{
    char line[1024] = "flightrec: ";
    size_t length = strlen(line);
    va_list rest;
    va_start(rest, text);
    for (; text; text = va_arg(rest, const char *))
        for (; *text && length + 1 < sizeof line; text++)
            line[length++] = (char)((unsigned char)*text < ' ' ? '?' : *text);
    va_end(rest);
    line[length++] = '\n';
    int error = errno, cancel_state = frec_hold_cancellation();
    write_complaint(line, length);
    frec_allow_cancellation(cancel_state);
    errno = error;
}

void *frec_common(enum frec_part part, size_t size)
{
    if (!frec_control())
        return NULL;
    // Pairs with the swap below.
    void *known = FREC_LOAD(common->parts[part], ACQUIRE);
    if (known)
        return known;
    uint32_t rounded = (uint32_t)((size + 63) & ~(size_t)63);
    uint32_t start =
        size <= SMALL_PART ? FREC_ADD(common->room_used, rounded, RELAXED) : COMMON_ROOM;
    void *made = start + size <= COMMON_ROOM ? &common->room[start] : frec_map(size);
    return !made || FREC_SWAP_IF(common->parts[part], known, made) ? made : known;
}

// ---------------------------------------------------------------- waiting, outside `record`

void frec_give_way(unsigned attempt)
{
    enum { YIELDS = 16 };
    if (attempt < YIELDS) {
        sched_yield();
        return;
    }
    int error = errno, cancel_state = frec_hold_cancellation();
    nanosleep(&(struct timespec){0, 50000}, NULL);
    frec_allow_cancellation(cancel_state);
    errno = error;
}

void frec_lock(uint32_t *lock)
{
    uint32_t pid = frec_store()->pid;
    // Pairs with the release in frec_unlock. Another pid is a holder that a fork left behind.
    for (unsigned attempt = 0; __atomic_exchange_n(lock, pid, __ATOMIC_ACQUIRE) == pid; attempt++)
        frec_give_way(attempt);
}

void frec_unlock(uint32_t *lock)
{
    FREC_STORE(*lock, 0, RELEASE);
}

uint32_t *frec_store_user_count(void)
{
    return &common->store_users;
}

// While the store is being moved, the count waits outside it.
void frec_count_unattributed(void)
{
    static uint64_t before_start __attribute__((aligned(8)));
    if (!frec_control()) {
        FREC_ADD(before_start, 1, RELAXED);
        return;
    }
    FREC_ADD(common->unattributed, 1 + __atomic_exchange_n(&before_start, 0, __ATOMIC_RELAXED),
             RELAXED);
    frec_settle_unattributed();
}

void frec_settle_unattributed(void)
{
    if (!frec_enter_store())
        return;
    FREC_ADD(frec_store()->unattributed,
             __atomic_exchange_n(&common->unattributed, 0, __ATOMIC_RELAXED), RELAXED);
    frec_leave_store();
}

// ---------------------------------------------------------------- fork

struct fork_state {
    // The history's identity when the last fork began. A pid cannot tell a child from its parent:
    // in a new pid namespace it may have the same.
    _Alignas(8) uint64_t identity;
};

static struct fork_state *fork_state(void)
{
    static struct fork_state without_memory;
    struct fork_state *state = frec_common(FREC_PART_FORKS, sizeof *state);
    return state ? state : &without_memory;
}

static void before_fork(void)
{
    // Relaxed: only this thread's child reads it, and all threads write the same.
    FREC_STORE(fork_state()->identity, common->control.identity, RELAXED);
    frec_guard_fork();
}

// Their holders did not come along. Each of these parts starts with its lock.
static void break_locks(void)
{
    static const enum frec_part locked[] = {FREC_PART_REGISTRY, FREC_PART_DYNAMIC,
                                            FREC_PART_SIGNALS, FREC_PART_RING_FILE};
    for (size_t i = 0; i < sizeof locked / sizeof *locked; i++)
        if (common->parts[locked[i]])
            frec_unlock(common->parts[locked[i]]);
}

static void become_child(struct frec_control *control)
{
    struct frec_store *store = control->store;
    bool had_file = frec_ring_file_detach();
    frec_release_parent();
    uint32_t parent = store->pid;
    frec_store_users_forked();
    break_locks();
    control->attention.paused = control->attention.breaks = 0;
    control->stop = (struct frec_stop){.from = UINT64_MAX, .hook = control->stop.hook};
    frec_clock_forked();
    uint64_t fork_order = frec_next_order();
    frec_become_child(store, fork_order);
    control->identity = store->identity;
    for (struct frec_recorder *recorder = store->recorders; recorder; recorder = recorder->next) {
        frec_lanes_forked(recorder);
        if (recorder->stop_here)
            recorder->stop_here = 0;
    }
    frec_threads_forked(had_file);
    frec_ring_file_forked(frec_has_no_old_copy(store));
    frec_dump_forked();
    frec_mailbox_forked();
    frec_channels_forked();
    FREC_NOTE(recorder_process, "Process %u forked from %u, before record %llu", store->pid, parent,
              (unsigned long long)fork_order);
}

// Each copy of the library hears of the fork; the first to do so acts for all.
static void after_fork_in_child(void)
{
    int error = errno;
    if (common->control.identity == fork_state()->identity)
        become_child(&common->control);
    else if (frec_placed_thread() && frec_placed_thread()->id != frec_store()->pid)
        frec_place_thread(NULL);
    frec_end_fork_in_child();
    errno = error;
}

// ---------------------------------------------------------------- start

// An anchor on a read-only page of its own, which no dlclose takes away.
static void raise_lasting_anchor(void *page, size_t page_size)
{
    struct frec_anchor *anchor = page;
    *anchor = (struct frec_anchor){.byte_order = FREC_BYTE_ORDER,
                                   .version = FREC_FORMAT_VERSION,
                                   .word_size = sizeof(void *),
                                   .self = anchor,
                                   .control = &common->control};
    memcpy(anchor->magic, flightrec_anchor.magic, sizeof anchor->magic);
    mprotect(page, page_size, PROT_READ);
}

static bool found_history(void)
{
    size_t page_size = getauxval(AT_PAGESZ);
    char *memory = frec_map(page_size + sizeof *common);
    if (!memory)
        return false;
    frec_fault_in(memory, page_size + sizeof *common - COMMON_ROOM / 4);
    common = (struct common_block *)(memory + page_size);
    struct frec_control *control = &common->control;
    control->next_order = 1;
    control->stop.from = UINT64_MAX;
    struct frec_store *store = control->store = frec_allocate(sizeof *store);
    if (!store || !frec_clock_start(store))
        return false;
    frec_describe_process(store);
    control->identity = store->identity;
    if (store->flags & FREC_ORDER_FROM_CLOCK)
        control->next_order = FREC_MAX_THREADS - 1;
    raise_lasting_anchor(memory, page_size);
    return true;
}

static void start_copy(void)
{
    common = (struct common_block *)frec_find_other_copy();
    bool first = !common;
    if (first && !found_history())
        return;
    struct frec_control *control = &common->control;
    FREC_ADD(control->store->copy_count, 1, RELAXED);
    FREC_ADD(control->store->newer_copies, 1, SEQ_CST);
    frec_choose_thread_place();
    frec_clock_join();
    frec_start_fast_path(control);
    if (!control->stop.hook)
        control->stop.hook = frec_stop_hook;
    if (flightrec_startup.stop_at & ~FREC_STARTUP_BREAKS)
        control->stop.from = flightrec_startup.stop_at & ~FREC_STARTUP_BREAKS;
    if (flightrec_startup.stop_at & FREC_STARTUP_BREAKS)
        control->attention.breaks = 1;
    frec_register_builtins();
    if (first) {
        frec_ring_file_start();
        FREC_NOTE(recorder_process, "Process %u started: %s", control->store->pid,
                  control->store->program);
    }
    frec_spec_start(&flightrec_startup);
    // Pairs with the acquire in frec_control.
    FREC_STORE(flightrec_anchor.control, control, RELEASE);
}

// Nobody waits for the start: a record from another thread meanwhile is counted as lost.
__attribute__((noinline, cold)) static struct frec_control *start_once(void)
{
    // Relaxed: a thread finds itself here only if it wrote that itself.
    if (FREC_LOAD(starting_thread, RELAXED) == (uintptr_t)pthread_self())
        return common ? &common->control : NULL;
    int error = errno;
    sigset_t before;
    frec_hold_signals(&before);
    if (!__atomic_exchange_n(&start_taken, 1, __ATOMIC_RELAXED)) {
        FREC_STORE(starting_thread, (uintptr_t)pthread_self(), RELAXED);
        int cancel_state = frec_hold_cancellation();
        start_copy();
        frec_allow_cancellation(cancel_state);
        FREC_STORE(starting_thread, 0, RELAXED);
    }
    frec_allow_signals(&before);
    errno = error;
    return FREC_LOAD(flightrec_anchor.control, ACQUIRE);
}

struct frec_control *frec_control(void)
{
    struct frec_control *control = FREC_LOAD(flightrec_anchor.control, ACQUIRE);
    return FREC_LIKELY(control) ? control : start_once();
}

struct frec_store *frec_store(void)
{
    struct frec_control *control = frec_control();
    return control ? control->store : NULL;
}

__attribute__((constructor(101))) static void on_load(void)
{
    if (!frec_control())
        return;
    int error = errno;
    pthread_atfork(before_fork, frec_end_fork_in_parent, after_fork_in_child);
    frec_notice_modules();
    errno = error;
}

__attribute__((destructor(101))) static void on_unload(void)
{
    struct frec_control *control = flightrec_anchor.control;
    if (!control)
        return;
    frec_mirror_values();
    if (frec_is_in_program(&flightrec_anchor))
        return;
    frec_unregister_builtins();
    if (control->stop.hook == frec_stop_hook)
        control->stop.hook = NULL;
}
