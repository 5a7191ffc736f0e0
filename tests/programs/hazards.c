// hazards CASE: things that a program may do, and that recording must not spoil.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "flightrec.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (dprintf(1, "line %d: %s\n", __LINE__, #condition), _exit(1)))

RECORDER(MAIN, 64, "");
FLIGHTREC_RECORDER(OWN, 4096, "Each thread needs new memory", FLIGHTREC_PER_THREAD);

static void in_thread(void *(*body)(void *), size_t stack_size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    void *result;
    REQUIRE(pthread_create(&thread, &attributes, body, NULL) == 0);
    pthread_join(thread, &result);
    REQUIRE(result != PTHREAD_CANCELED);
}

static void require_success_of(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(!WIFSIGNALED(status));
    REQUIRE(status == 0);
}

static void *record_once(void *unused)
{
    record(OWN, "%s", "first");
    return unused;
}

// ---------------------------------------------------------------- cancellation

static void *record_while_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    record_once(NULL);
    REQUIRE(flightrec_save("saved") == 0);
    flightrec_destroy(flightrec_create("made", 1 << 16, "", FLIGHTREC_DEFAULT));
    pid_t child = fork();
    if (!child)
        _exit(42);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 42);
    return unused;
}

static void cancelled(void)
{
    for (int i = 0; i < 3; i++)
        in_thread(record_while_cancelled, 1 << 20);
}

// ---------------------------------------------------------------- fork

static void (*in_new_child)(void);

static void before_the_library_hears(void)
{
    if (in_new_child)
        in_new_child();
}

static void register_first(void)
{
    pthread_atfork(NULL, NULL, before_the_library_hears);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_first;

static void record_signal(int number)
{
    record(MAIN, "signal %d in a child", number);
}

static void raise_signal(void)
{
    raise(SIGUSR1);
}

static void dawdle(void)
{
    usleep(100000);
}

static void signal_at_fork(void)
{
    signal(SIGUSR1, record_signal);
    record(MAIN, "parent");
    in_new_child = raise_signal;
    pid_t child = fork();
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    REQUIRE(!sigismember(&blocked, SIGUSR1));
    if (!child)
        _exit(0);
    require_success_of(child);
    recorder_dump_for("MAIN");
}

static void dlopen_after_fork(void)
{
    dlclose(dlopen("./plugin.so", RTLD_NOW));
    in_new_child = dawdle;
    pid_t child = fork();
    if (!child)
        _exit(0);
    // Not where it was, nor where the child will map something.
    mmap(NULL, 1 << 28, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 200; i++)
        mmap(NULL, 1 << 14, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(dlopen("./plugin.so", RTLD_NOW));
    require_success_of(child);
}

static void destroy_after_fork(void)
{
    recorder_info *made = flightrec_create("before", 8, "", FLIGHTREC_DEFAULT);
    in_new_child = dawdle;
    pid_t child = fork();
    if (!child) {
        flightrec_record(made, "child");
        recorder_dump_for("before|after");
        _exit(0);
    }
    record(MAIN, ">deeper");
    flightrec_destroy(made);
    for (int i = 0; i < 40; i++)
        flightrec_destroy(flightrec_create("after", 8, "", FLIGHTREC_DEFAULT));
    require_success_of(child);
}

static void *fork_often(void *unused)
{
    for (int i = 0; i < 10; i++) {
        flightrec_destroy(flightrec_create("made", 8, "", FLIGHTREC_DEFAULT));
        pid_t child = fork();
        record_once(NULL);
        if (!child) {
            flightrec_destroy(flightrec_create("made", 8, "", FLIGHTREC_DEFAULT));
            _exit(0);
        }
        require_success_of(child);
    }
    return unused;
}

static void forks_at_once(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, fork_often, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    REQUIRE(dup(0) == 3);
}

// ---------------------------------------------------------------- the program's own state

static void *record_and_compare(void *unused)
{
    sigset_t before = {0}, after = {0};
    sigaddset(&before, SIGTERM);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 30; i++, usleep(500)) {
        errno = EDOM;
        record(OWN, "%s %f", "text", 0.1);
        REQUIRE(errno == EDOM);
    }
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &cancel_state);
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    REQUIRE(!memcmp(&before, &after, 8) && !fetestexcept(FE_ALL_EXCEPT));
    REQUIRE(cancel_state == PTHREAD_CANCEL_ENABLE);
    return unused;
}

static void untouched(void)
{
    in_thread(record_and_compare, 1 << 20);
    REQUIRE(dup(0) == 3);
}

static void small_stack(void)
{
    in_thread(record_once, PTHREAD_STACK_MIN);
}

static void descriptors_reused(void)
{
    close_range(3, ~0U, 0);
    int own = open("own", O_RDWR | O_CREAT, 0600);
    for (int number = own + 1; number < 256; number++)
        dup2(own, number);
    for (int i = 0; i < 3; i++)
        in_thread(record_once, 1 << 20);
    pid_t child = fork();
    for (int number = own; number < 256; number++)
        REQUIRE(lseek(number, 0, SEEK_END) == 0);
    if (!child)
        _exit(0);
    require_success_of(child);
}

static void no_descriptors(void)
{
    close_range(3, ~0U, 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
    in_thread(record_once, 1 << 20);
    pid_t child = fork();
    record_once(NULL);
    if (!child)
        _exit(0);
    require_success_of(child);
}

// The library has something to say, and nobody listens.
static void broken_pipe(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && dup2(ends[1], 2) == 2);
    signal(SIGPIPE, SIG_DFL);
    no_descriptors();
}

// ---------------------------------------------------------------- leaving in mid-record

static sigjmp_buf escape;

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

static void jumps(void)
{
    static volatile int count;
    signal(SIGVTALRM, jump_out);
    timer_t timer;
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM}, &timer);
    sigsetjmp(escape, 1);
    if (count++ < 500) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 20000}}, NULL);
        for (;;)
            record(MAIN, "%s", "busy");
    }
    for (int i = 0; i < 64; i++)
        record(MAIN, "calm %d", i);
    recorder_dump_for("MAIN");
}

static _Atomic int busy_writers;

static void *record_for_ever(void *unused)
{
    record(MAIN, "%s", "busy");
    busy_writers++;
    for (;;)
        record(MAIN, "%s", "busy");
    return unused;
}

static void exit_among_writers(void)
{
    pthread_t thread;
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, record_for_ever, NULL);
    while (busy_writers < 4)
        usleep(200);
}

// ---------------------------------------------------------------- dumps

static unsigned show_and_make_recorders(const char *text, size_t length, void *output)
{
    for (int i = 0; i < 40; i++)
        flightrec_destroy(flightrec_create("new", 8, "", FLIGHTREC_DEFAULT));
    return (unsigned)fprintf(output, "%.*s\n", (int)length, text);
}

static void reuse_during_dump(void)
{
    recorder_info *made = flightrec_create("old", 8, "", FLIGHTREC_DEFAULT);
    record(MAIN, "before");
    flightrec_record(made, "of the old one");
    record(MAIN, "after");
    flightrec_destroy(made);
    recorder_configure_show(show_and_make_recorders);
    recorder_configure_output(stderr);
    recorder_dump_for("MAIN|old");
}

int main(int count, char **words)
{
#define CASE(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(cancelled),      CASE(signal_at_fork),     CASE(dlopen_after_fork),
                 CASE(forks_at_once),  CASE(destroy_after_fork), CASE(untouched),
                 CASE(small_stack),    CASE(descriptors_reused), CASE(no_descriptors),
                 CASE(broken_pipe),    CASE(exit_among_writers), CASE(jumps),
                 CASE(reuse_during_dump)};
    alarm(60);
    for (size_t i = 0; count == 2 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(words[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    return 2;
}
