// Incidents of each kind: `incidents SCENE`. After most, the rings are lapped many times over.
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "flightrec.h"

RECORDER(steps, 4096, "");
RECORDER(requests, 64, "");
RECORDER(alarms, 8, "");

#define LOG(level, ...)                                                                            \
    flightrec_logf(RECORDER_INFO(steps), FLIGHTREC_LEVEL_##level, __FILE__, __LINE__, __VA_ARGS__)

static int flooded, finished;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

// The text repeats the number, so a record that is mixed from two shows.
static void take_steps(long first, long count)
{
    for (long step = first; step < first + count; step++) {
        char text[24];
        snprintf(text, sizeof text, "%ld", step);
        if (step % 7)
            record(steps, "step %ld %s", step, text);
        else
            record(steps, "step %ld %s %d %d %d", step, text, 0, 0, 0);
    }
}

static void *flood(void *first)
{
    for (long step = (long)first; !__atomic_load_n(&finished, __ATOMIC_RELAXED); step += 100) {
        pthread_rwlock_rdlock(&gate);
        record(requests, "quick");
        take_steps(step, 100);
        pthread_rwlock_unlock(&gate);
        __atomic_fetch_add(&flooded, 100, __ATOMIC_RELAXED);
    }
    return NULL;
}

static void amid_floods(void (*act)(void))
{
    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, flood, (void *)((i + 1) * 500000000));
    while (__atomic_load_n(&flooded, __ATOMIC_RELAXED) < 30000)
        usleep(1000);
    act();
    flightrec_await_incident();
    __atomic_store_n(&finished, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void between_laps(void (*act)(void))
{
    take_steps(0, 10000);
    errno = EDOM;
    act();
    if (errno != EDOM)
        abort();
    take_steps(10000, 50000);
}

static void call(void)
{
    flightrec_incident("the queue is stuck");
}

static void call_in_a_lull(void)
{
    pthread_rwlock_wrlock(&gate);
    call();
    pthread_rwlock_unlock(&gate);
}

static void log_error(void)
{
    for (int i = 0; i < 3; i++)
        LOG(WARNING, "disk %d is slow", i);
    LOG(ERROR, "disk %d is gone", 2);
}

static void ring_alarm(void)
{
    record(alarms, "alarm %d", 7);
}

static void on_signal(int number)
{
    (void)number;
    call();
}

static void in_handler(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

// Tests set the limit to 300 ms, which a busy machine does not reach by itself.
static void be_slow(void)
{
    usleep(400000);
    errno = EDOM;
}

static void slow_query(void)
{
    FLIGHTREC_SPAN(requests, "request %d", 42);
    FLIGHTREC_SPAN(requests, "query");
    record(requests, "no index");
    be_slow();
}

static void slow_and_busy(void)
{
    FLIGHTREC_SPAN(requests, "request %d", 42);
    be_slow();
    for (int i = 0; i < 200; i++) {
        FLIGHTREC_SPAN(requests, "row %d", i);
    }
}

static void slow_marks(void)
{
    record(requests, ">by hand");
    be_slow();
    record(requests, "<done");
}

// As a coroutine's spans do: they outlive their turn, and may end on another thread.
static struct flightrec_begun_span_ begin_task(int number)
{
    FLIGHTREC_SITE_(0, 1, FLIGHTREC_KIND_INT32, ">task %d");
    const uint64_t word = (uint64_t)number;
    recorder_info *info = RECORDER_INFO(requests);
    uintptr_t order = (uintptr_t)flightrec_record_numbered(info, &flightrec_site_, &word);
    {
        FLIGHTREC_SITE_(0, 0, FLIGHTREC_LINKED_, "<end");
        return (struct flightrec_begun_span_){info, order, &flightrec_site_};
    }
}

static void *end_task(void *task)
{
    flightrec_finish_span_(task);
    return NULL;
}

static void slow_task(void)
{
    struct flightrec_begun_span_ before = begin_task(0), slow = begin_task(1);
    end_task(&before);
    be_slow();
    for (int i = 2; i < 100; i++) {
        struct flightrec_begun_span_ one = begin_task(i), other = begin_task(-i);
        end_task(&one);
        end_task(&other);
    }
    end_task(&slow);
}

static void moved_task(void)
{
    pthread_t thread;
    struct flightrec_begun_span_ task = begin_task(1);
    be_slow();
    pthread_create(&thread, NULL, end_task, &task);
    pthread_join(thread, NULL);
}

static void short_session(void)
{
    for (int i = 0; i < 100; i++) {
        char name[24];
        snprintf(name, sizeof name, "session%d", i);
        recorder_info *session = flightrec_create(name, 8, "", FLIGHTREC_DEFAULT);
        flightrec_logf(session, i == 30 ? FLIGHTREC_LEVEL_ERROR : FLIGHTREC_LEVEL_INFO, NULL, 0,
                       "hello from %s", name);
        flightrec_destroy(session);
    }
}

static void storm(void)
{
    for (int i = 0; i < 1000; i++)
        LOG(ERROR, "failure %d", i);
}

// One incident for each line of the standard input.
static void on_request(void)
{
    char line[80];
    for (puts("ready"); fflush(stdout) == 0 && fgets(line, sizeof line, stdin); puts("done")) {
        flightrec_incident(line);
        flightrec_await_incident();
    }
}

static void repeat(void)
{
    for (puts("ready"), fflush(stdout);;) {
        LOG(ERROR, "again");
        usleep(1000);
    }
}

static void in_children(void)
{
    flightrec_incident("parent"); // it is still under way in both children
    for (int i = 0; i < 2; i++)
        if (!fork()) {
            take_steps(20000, 10);
            flightrec_incident("child");
            take_steps(20010, 20000);
            flightrec_await_incident();
            _exit(0);
        }
    while (wait(NULL) > 0) {
    }
    errno = EDOM;
}

static void then_abort(void)
{
    call();
    abort();
}

static void then_fault(void)
{
    call();
    *(volatile char *)(uintptr_t)(getpid() % 4096) = 0;
}

static void dump_and_abort(void)
{
    recorder_dump_on_common_signals(0, 0);
    then_abort();
}

static void need_the_usual_stack(void)
{
    volatile char room[1 << 20];
    for (size_t end = sizeof room; end; end -= 1024)
        room[end - 1] = 0;
}

static void leave_main(void)
{
    atexit(need_the_usual_stack);
    call();
    pthread_exit(NULL);
}

static void leave_main_without_proc(void)
{
    void *frame;
    backtrace(&frame, 1); // loads what pthread_exit needs
    call();
    flightrec_await_incident();
    if (chroot(".") != 0)
        _exit(77);
    pthread_exit(NULL);
}

// As a hardened service is started: the filter is there before the library is.
static void hardened(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setscheduler, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0)
        execl("/proc/self/exe", "incidents", "call", NULL);
    abort();
}

static void write_tail(int number)
{
    flightrec_dump_tail(STDOUT_FILENO, "steps|alarms", 2);
    signal(number, SIG_DFL);
}

static void own_crash_handler(void)
{
    static char stack[32768];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = write_tail, .sa_flags = SA_ONSTACK}, NULL);
    ring_alarm();
    record(steps, "a crash inside a record: %s", (const char *)(uintptr_t)getpid());
}

static void nothing(void)
{
}

int main(int argc, char **argv)
{
#define SCENE(name) {#name, name}
    static const struct {
        const char *name;
        void (*act)(void);
    } scenes[] = {SCENE(call),        SCENE(log_error),     SCENE(ring_alarm), SCENE(in_handler),
                  SCENE(slow_query),  SCENE(slow_marks),    SCENE(slow_task),  SCENE(moved_task),
                  SCENE(storm),       SCENE(short_session), SCENE(on_request), SCENE(repeat),
                  SCENE(in_children), SCENE(then_abort),    SCENE(leave_main), SCENE(nothing),
                  SCENE(own_crash_handler), SCENE(call_in_a_lull),
                  SCENE(then_fault), SCENE(dump_and_abort), SCENE(hardened), SCENE(slow_and_busy),
                  SCENE(leave_main_without_proc)};
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0) {
            (argc > 2 ? amid_floods : between_laps)(scenes[i].act);
            return 0;
        }
    return 2;
}
