// Meets signals in the way that its first argument names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(MAIN, 32, "Main events");

static int *volatile nowhere = (int *)0x1230;
static pthread_barrier_t barrier;
static sigjmp_buf safety;
static struct sigaction passed_on;
static const char *plugin_path;

static void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        _exit(9);
}

static void hook(void)
{
    static int calls;
    recorder_dump_on_common_signals(0, 0);
    if (calls++ == 0)
        record(MAIN, "history");
}

static void at_exit(void)
{
    say("atexit\n");
}

__attribute__((noinline)) static void *real_fault(void *unused)
{
    *nowhere = 1;
    return unused;
}

static void on_thread(void *(*work)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

static void returning_handler(int number)
{
    say(number == SIGSEGV ? "earlier handler\n" : "handled\n");
}

static void exiting_handler(int number, siginfo_t *info, void *context)
{
    say(number == SIGSEGV && info->si_addr == nowhere && context ? "earlier handler\n" : "wrong\n");
    _exit(0);
}

static void aborting_handler(int number)
{
    (void)number;
    abort();
}

static void jumping_handler(int number)
{
    siglongjmp(safety, number);
}

static void passing_handler(int number, siginfo_t *info, void *context)
{
    say("passing on\n");
    passed_on.sa_sigaction(number, info, context);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), struct sigaction *old)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, old);
}

__attribute__((noinline)) static int recurse(int depth)
{
    volatile char room[512] = {0};
    return depth < 0 ? 0 : recurse(depth + 1) + room[depth % 512];
}

static void *overflow(void *unused)
{
    record(MAIN, "going down");
    pthread_setname_np(pthread_self(), "diver");
    recurse(0);
    return unused;
}

static void *overflow_after_hooking(void *unused)
{
    record(MAIN, "before the handlers");
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return overflow(unused);
}

static void *fault_together(void *unused)
{
    record(MAIN, "about to fault");
    pthread_barrier_wait(&barrier);
    return real_fault(unused);
}

static void *report_stack(void *unused)
{
    stack_t stack;
    record(MAIN, "a thread");
    sigaltstack(NULL, &stack);
    (void)unused;
    return stack.ss_flags & SS_DISABLE ? NULL : stack.ss_sp;
}

static void stacks(void)
{
    pthread_t thread;
    void *stack;
    say(report_stack(NULL) ? "early stack\n" : "no stack\n");
    hook();
    pthread_create(&thread, NULL, report_stack, NULL);
    pthread_join(thread, &stack);
    say(!stack ? "no stack\n" : msync(stack, 1, MS_ASYNC) ? "reclaimed\n" : "leaked\n");
}

// Just enough for the kernel's frame and a few calls, above a guard page.
static void own_stack(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 6144;
    char *mapping = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    mprotect(mapping, page, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = mapping + page, .ss_size = size}, NULL);
    hook();
    say(report_stack(NULL) == mapping + page ? "kept\n" : "replaced\n");
    real_fault(NULL);
}

// With a second thread, free holds its lock when it finds the damage and aborts.
static void in_malloc(void)
{
    on_thread(report_stack);
    hook();
    char *volatile block = malloc(5000);
    free(block);
    free(block);
}

static void closed_pipe(void)
{
    int ends[2];
    hook();
    if (pipe(ends) == 0 && close(ends[0]) == 0 && write(ends[1], "", 1) < 0 && errno == EPIPE)
        say("EPIPE\n");
}

static void repeating(void)
{
    signal(SIGUSR2, returning_handler);
    hook();
    errno = EDOM;
    raise(SIGUSR1);
    record(MAIN, "between");
    raise(SIGUSR1);
    raise(SIGUSR2);
    raise(SIGUSR2);
    say(errno == EDOM ? "went on\n" : "errno changed\n");
    real_fault(NULL);
}

static void unloaded(void)
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "hook_signals"))();
    on_thread(report_stack);
    dlclose(plugin);
    say(dlopen(plugin_path, RTLD_NOW | RTLD_NOLOAD) ? "still loaded\n" : "unloaded\n");
    on_thread(report_stack);
    record(MAIN, "history");
    real_fault(NULL);
}

static void dump_into_closed_pipe(void)
{
    int ends[2];
    if (pipe(ends) == 0 && close(ends[0]) == 0)
        dup2(ends[1], STDERR_FILENO);
    hook();
    raise(SIGUSR1);
    say("went on\n");
    real_fault(NULL);
}

static void with_a_thread(void *(*work)(void *))
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, work, NULL);
}

static void *expected_frame;

// As a crash reporter does: much stack, the details of the signal, and a backtrace.
static void reporting_handler(int number, siginfo_t *info, void *context)
{
    volatile char report[1 << 20];
    for (size_t i = sizeof report; i > 0; i -= 1024)
        report[i - 1] = (char)number;
    void *frames[32];
    bool found = false;
    for (int count = backtrace(frames, 32); count--;)
        found |= frames[count] == expected_frame;
    bool true_to_life = number == SIGSEGV ? info->si_addr == nowhere && info->si_code > 0
                                          : info->si_value.sival_int == 7;
    say(found && true_to_life && context ? "report\n" : "wrong\n");
}

static void install_reporter(int number, int flags)
{
    struct sigaction action = {.sa_sigaction = reporting_handler, .sa_flags = SA_SIGINFO | flags};
    sigaction(number, &action, NULL);
    hook();
    recorder_dump_on_signal(number);
}

__attribute__((noinline)) static void report_fault(int flags)
{
    expected_frame = __builtin_return_address(0);
    install_reporter(SIGSEGV, flags);
    real_fault(NULL);
}

__attribute__((noinline)) static void report_while_suspended(int number)
{
    sigset_t mask, before;
    expected_frame = __builtin_return_address(0);
    install_reporter(number, 0);
    void *stack = report_stack(NULL);
    sigemptyset(&mask);
    sigaddset(&mask, number);
    sigprocmask(SIG_BLOCK, &mask, &before);
    sigqueue(getpid(), number, (union sigval){.sival_int = 7});
    sigsuspend(&before);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    say(sigismember(&mask, number) && report_stack(NULL) == stack ? "as before\n" : "changed\n");
}

static void recording_handler(int number)
{
    record(MAIN, "last words");
    raise(number == SIGSEGV ? SIGFPE : SIGABRT);
}

static void handler_on_own_stack(int number)
{
    stack_t stack;
    sigaltstack(NULL, &stack);
    say(stack.ss_flags & SS_ONSTACK ? "alternate\n" : "ordinary\n");
    _exit(number != SIGSEGV);
}

static void choose_stack(int flags)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler_on_own_stack, .sa_flags = flags},
              NULL);
    hook();
    real_fault(NULL);
}

#define WAY(name, ...)                                                                             \
    if (!strcmp(argv[1], name)) {                                                                  \
        __VA_ARGS__;                                                                               \
        return 0;                                                                                  \
    }

int main(int argc, char **argv)
{
    alarm(20);
    plugin_path = argv[argc - 1];
    WAY("fault", atexit(at_exit); hook(); hook(); recorder_dump(); real_fault(NULL))
    WAY("raise", hook(); raise(atoi(argv[2])))
    WAY("returning", signal(SIGSEGV, returning_handler); hook(); real_fault(NULL))
    WAY("exiting", handle(SIGSEGV, exiting_handler, NULL); hook(); real_fault(NULL))
    WAY("aborting", signal(SIGSEGV, aborting_handler); hook(); real_fault(NULL))
    WAY("jumping", signal(SIGSEGV, jumping_handler); hook();
        if (!sigsetjmp(safety, 1)) real_fault(NULL); say("survived\n"))
    WAY("passing", hook(); handle(SIGUSR1, passing_handler, &passed_on); hook(); raise(SIGUSR1))
    WAY("overflow", hook(); overflow(NULL))
    WAY("thread_overflow", hook(); on_thread(overflow))
    WAY("old_thread_overflow", with_a_thread(overflow_after_hooking);
        pthread_barrier_wait(&barrier); hook(); pthread_barrier_wait(&barrier); pause())
    WAY("together", hook(); with_a_thread(fault_together); fault_together(NULL))
    WAY("ignored_pipe", signal(SIGPIPE, SIG_IGN); closed_pipe();
        say(signal(SIGPIPE, SIG_DFL) == SIG_IGN ? "ignored\n" : "hooked\n"))
    WAY("handled_pipe", signal(SIGPIPE, returning_handler); closed_pipe(); closed_pipe())
    WAY("default_pipe", signal(SIGPIPE, SIG_DFL); closed_pipe())
    WAY("once", signal(SIGINT, SIG_DFL); recorder_dump_on_signal(-1); recorder_dump_on_signal(999);
        recorder_dump_on_signal(SIGKILL); recorder_dump_on_common_signals(1U << SIGINT, 0);
        raise(SIGINT); say("swallowed\n"); raise(SIGINT))
    WAY("removed", recorder_dump_on_common_signals(0, 1U << SIGSEGV); real_fault(NULL))
    WAY("channel_then_hook", signal(SIGBUS, returning_handler); recorder_trace_set("MAIN=a");
        hook(); raise(SIGBUS))
    WAY("hook_around_channel", signal(SIGBUS, returning_handler); hook();
        recorder_trace_set("MAIN=a"); hook(); raise(SIGBUS))
    WAY("report", report_fault(0))
    WAY("report_asking_for_a_stack", report_fault(SA_ONSTACK))
    WAY("report_suspended", report_while_suspended(SIGUSR1))
    WAY("report_real_time", report_while_suspended(SIGRTMIN))
    WAY("asks_for_its_stack", choose_stack(SA_ONSTACK))
    WAY("leaves_its_stack", choose_stack(0))
    WAY("handled_overflow", signal(SIGSEGV, returning_handler); hook(); overflow(NULL))
    WAY("aftershock", signal(atoi(argv[2]), recording_handler); hook(); raise(atoi(argv[2])))
    WAY("stacks", stacks())
    WAY("own_stack", own_stack())
    WAY("malloc", in_malloc())
    WAY("repeating", repeating())
    WAY("unloaded", unloaded())
    WAY("closed_stderr", dump_into_closed_pipe())
    return 2;
}
