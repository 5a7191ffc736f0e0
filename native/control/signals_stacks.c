// Alternate signal stacks, so that a thread that has overflowed its own can still dump.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../base/atomics.h"
#include "../include/flightrec.h"
#include "../store/builtins.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/threads.h"
#include "signals.h"

enum {
    STACKS_DUMP_NEEDS = 48 * 1024,
    STACKS_BORROWED_SIZE = 256 * 1024,
    STACKS_KERNEL_NEEDS = 16 * 1024, // the kernel's frame with the widest vector registers
    STACKS_KEYS_WITHOUT_MALLOC = 32, // glibc allocates for later keys
    STACKS_AT_MINSIGSTKSZ = 51,
};

// The values of a thread's `has_signal_stack`.
enum { STACKS_NONE, STACKS_GIVEN, STACKS_ENDING };

static size_t stacks_page(void)
{
    return getauxval(AT_PAGESZ);
}

static struct frec_signal_stack stacks_map(size_t usable)
{
    size_t page = stacks_page();
    size_t size = (usable + 2 * page - 1) / page * page;
    char *mapping =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return (struct frec_signal_stack){NULL, 0};
    mprotect(mapping, page, PROT_NONE);
    return (struct frec_signal_stack){mapping, size};
}

// The key's destructor. Without a key, a stack passes to the next thread that takes the entry.
static void stacks_release(void *entry)
{
    struct frec_thread *thread = entry;
    struct frec_signal_stack *stack = &frec_signal_state()->stacks[thread->index];
    stack_t current;
    thread->has_signal_stack = STACKS_ENDING;
    if (!stack->mapping || sigaltstack(NULL, &current) != 0)
        return;
    if (current.ss_sp == stack->mapping + stacks_page() &&
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
        return;
    munmap(stack->mapping, stack->size);
    stack->mapping = NULL;
}

static bool stacks_provide(struct frec_signal_stack *stack)
{
    intptr_t wanted = FREC_TWEAK(recorder_alt_stack_size);
    stack_t current;
    if (wanted <= 0 || sigaltstack(NULL, &current) != 0 || !(current.ss_flags & SS_DISABLE))
        return false;
    if (!stack->mapping) {
        size_t kernel = getauxval(STACKS_AT_MINSIGSTKSZ);
        *stack = stacks_map((size_t)wanted +
                            (kernel > STACKS_KERNEL_NEEDS ? kernel : STACKS_KERNEL_NEEDS));
    }
    size_t page = stacks_page();
    return stack->mapping &&
           !sigaltstack(&(stack_t){.ss_sp = stack->mapping + page, .ss_size = stack->size - page},
                        NULL);
}

void frec_signals_visit_thread(struct frec_thread *thread)
{
    struct frec_signal_state *state = frec_signal_state();
    // Pairs with the store in frec_stacks_begin, which follows the making of the key.
    if (!state || !FREC_LOAD(state->has_hooked, ACQUIRE) || !thread ||
        thread->has_signal_stack == STACKS_ENDING || !stacks_provide(&state->stacks[thread->index]))
        return;
    thread->has_signal_stack = STACKS_GIVEN;
    if (FREC_LOAD(state->stack_releaser, ACQUIRE))
        pthread_setspecific(state->stack_key, thread);
}

void frec_stacks_begin(struct frec_signal_state *state)
{
    if (!state->stack_releaser && pthread_key_create(&state->stack_key, stacks_release) == 0) {
        if (state->stack_key < STACKS_KEYS_WITHOUT_MALLOC)
            FREC_STORE(state->stack_releaser, stacks_release, RELEASE);
        else
            pthread_key_delete(state->stack_key);
    }
    FREC_STORE(state->has_hooked, 1, RELEASE);

    // Threads that have only recorded are prepared again at their next record, which an empty clock
    // span sends down the slow path. One that asked for no system calls gets none.
    struct frec_store *store = frec_store();
    for (size_t i = 0; i < FREC_MAX_THREADS; i++) {
        struct frec_thread *thread = FREC_LOAD(store->threads[i].thread, ACQUIRE);
        uint8_t by_record = FREC_PREPARED_BY_RECORD;
        if (thread && thread != frec_listed_thread() && thread->has_signal_stack == STACKS_NONE &&
            FREC_SWAP_IF(thread->preparation, by_record, FREC_UNPREPARED))
            FREC_STORE(thread->clock_span, 0, RELAXED);
    }
    frec_signals_visit_thread(frec_this_thread());
}

bool frec_stack_is_ours(const stack_t *stack)
{
    const struct frec_signal_state *state = frec_signal_state();
    uintptr_t mapping = (uintptr_t)stack->ss_sp - stacks_page();
    for (size_t i = 0; i < FREC_MAX_THREADS; i++)
        if ((uintptr_t)FREC_LOAD(state->stacks[i].mapping, RELAXED) == mapping)
            return true;
    return false;
}

void frec_stacks_unload(struct frec_signal_state *state)
{
    if (state->stack_releaser == stacks_release) {
        FREC_STORE(state->stack_releaser, NULL, RELEASE);
        pthread_key_delete(state->stack_key);
    }
}

// ---------------------------------------------------------------- a larger stack

#ifdef __GLIBC__
// Lies at the top of the borrowed stack: contexts are too large for the one that is short.
struct stacks_loan {
    _Alignas(64) ucontext_t lender, borrower;
    void (*work)(void *);
    void *argument;
};

// makecontext passes only ints.
static void stacks_run_borrowed(unsigned high, unsigned low)
{
    const struct stacks_loan *loan = (const void *)(uintptr_t)((uint64_t)high << 32 | low);
    loan->work(loan->argument);
}

static bool stacks_borrow(void (*work)(void *), void *argument)
{
    struct frec_signal_stack stack = stacks_map(STACKS_BORROWED_SIZE);
    if (!stack.mapping)
        return false;
    struct stacks_loan *loan = (struct stacks_loan *)(void *)(stack.mapping + stack.size) - 1;
    loan->work = work;
    loan->argument = argument;
    getcontext(&loan->borrower);
    // The kernel would take the alternate stack to be free, and put another signal on top of ours.
    sigfillset(&loan->borrower.uc_sigmask);
    loan->borrower.uc_link = &loan->lender;
    loan->borrower.uc_stack.ss_sp = stack.mapping + stacks_page();
    loan->borrower.uc_stack.ss_size = (size_t)((char *)loan - stack.mapping) - stacks_page();
    makecontext(&loan->borrower, (void (*)(void))stacks_run_borrowed, 2,
                (unsigned)((uint64_t)(uintptr_t)loan >> 32), (unsigned)(uintptr_t)loan);
    bool done = swapcontext(&loan->lender, &loan->borrower) == 0;
    munmap(stack.mapping, stack.size);
    return done;
}
#elif defined(__x86_64__) || defined(__aarch64__)
// musl has no swapcontext. The way back is a jump, so the switch need keep no register.
struct stacks_loan {
    _Alignas(64) sigjmp_buf lender;
    void (*work)(void *);
    void *argument;
};

static void stacks_run_borrowed(struct stacks_loan *loan)
{
    loan->work(loan->argument);
    siglongjmp(loan->lender, 1);
}

static bool stacks_borrow(void (*work)(void *), void *argument)
{
    const volatile struct frec_signal_stack stack = stacks_map(STACKS_BORROWED_SIZE);
    if (!stack.mapping)
        return false;
    struct stacks_loan *loan = (struct stacks_loan *)(void *)(stack.mapping + stack.size) - 1;
    loan->work = work;
    loan->argument = argument;
    // The kernel would take the alternate stack to be free, and put another signal on top of ours.
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    if (!sigsetjmp(loan->lender, 0)) {
#ifdef __x86_64__
        __asm__ volatile("mov %0, %%rsp; call *%1"
                         :
                         : "D"(loan), "S"(stacks_run_borrowed)
                         : "memory");
#else
        __asm__ volatile("mov x0, %0; mov sp, x0; blr %1"
                         :
                         : "r"(loan), "r"(stacks_run_borrowed)
                         : "x0", "memory");
#endif
        __builtin_unreachable();
    }
    munmap(stack.mapping, stack.size);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return true;
}
#else
static bool stacks_borrow(void (*work)(void *), void *argument)
{
    (void)work, (void)argument;
    return false;
}
#endif

static void stacks_disable(void *unused)
{
    (void)unused;
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

// The kernel refuses this to a thread that is on the stack, and some even when a handler returns.
void frec_stacks_give_up(ucontext_t *interrupted)
{
    interrupted->uc_stack = (stack_t){.ss_flags = SS_DISABLE};
    stacks_borrow(stacks_disable, NULL);
}

void frec_stacks_run(void (*work)(void *), void *argument)
{
    // A program's own alternate stack is often just SIGSTKSZ.
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_ONSTACK &&
        (uintptr_t)__builtin_frame_address(0) - (uintptr_t)current.ss_sp < STACKS_DUMP_NEEDS &&
        stacks_borrow(work, argument))
        return;
    work(argument);
}
