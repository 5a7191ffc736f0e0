// Sleeps, faults and switches in known ways. The first argument chooses how.
#define _GNU_SOURCE
#include "flightrec.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

RECORDER(steps, 8192, "");

enum { PAGE = 4096, NOBODY = 65534 };

static char **words;

static int number(int index)
{
    return atoi(words[index]);
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static char *fresh_pages(size_t count)
{
    char *pages =
        mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
    return pages;
}

__attribute__((noinline)) static void touch(volatile char *page)
{
    *page = 1;
}

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    if (pthread_create(&thread, &attributes, run, argument))
        exit(9);
    return thread;
}

static void switch_on(void)
{
    printf("switched on: %d\n", flightrec_record_kernel_events());
}

// Each fault lies between two records that name its page.
static void *fault_between_records(void *unused)
{
    enum { PAGES = 500 };
    char *pages = fresh_pages(PAGES);
    for (char *page = pages; page < pages + PAGES * PAGE; page += PAGE) {
        record(steps, "before %p", page);
        touch(page);
        record_fast(steps, "after %p", page);
        if ((page - pages) / PAGE % 100 == 0)
            usleep(100);
    }
    return unused;
}

static void faults(void)
{
    pthread_t other = start(fault_between_records, NULL);
    fault_between_records(NULL);
    pthread_join(other, NULL);
    flightrec_save("saved");
    abort();
}

static long long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void *spin(void *unused)
{
    for (;;)
        __asm__ volatile("");
    return unused;
}

static void phases(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    record(steps, "sleep");
    usleep(30000);
    record(steps, "slept");
    start(spin, NULL);
    struct rusage before, now;
    record(steps, "compete");
    getrusage(RUSAGE_THREAD, &before);
    long long began = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    do
        getrusage(RUSAGE_THREAD, &now);
    while (now.ru_nivcsw < before.ru_nivcsw + 5);
    record(steps, "competed for %lld ns", nanoseconds(CLOCK_THREAD_CPUTIME_ID) - began);
    abort();
}

static sem_t never, arrived;
static pid_t sleeper;

static void *sleep_for_ever(void *unused)
{
    prctl(PR_SET_NAME, "sleeper");
    __atomic_store_n(&sleeper, gettid(), __ATOMIC_SEQ_CST);
    sem_post(&arrived);
    sem_wait(&never);
    return unused;
}

// Its system call shows only once the thread is off the processor.
static void await_sleeper(void)
{
    char path[64], text[8] = "r";
    start(sleep_for_ever, NULL);
    sem_wait(&arrived);
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", sleeper);
    for (int file = open(path, O_RDONLY); text[0] == 'r' || text[0] == '-';)
        if (pread(file, text, sizeof text, 0) <= 0)
            exit(8);
}

__attribute__((noinline)) void stop_here(void)
{
    __asm__ volatile("");
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void instant(void)
{
    if (words[2] && !strcmp(words[2], "handled"))
        signal(SIGSEGV, raise_again);
    printf("before %lld\n", nanoseconds(CLOCK_REALTIME));
    await_sleeper();
    printf("after %lld\n", nanoseconds(CLOCK_REALTIME));
    fflush(stdout);
    stop_here();
    if (words[2] && !strcmp(words[2], "quit"))
        raise(SIGQUIT);
    touch(NULL);
}

static void storm_of_faults(int count)
{
    char *page = fresh_pages(1);
    for (int i = 0; i < count; i++) {
        touch(page);
        madvise(page, PAGE, MADV_DONTNEED);
    }
    printf("page %p\n", (void *)page);
}

static void storm(void)
{
    await_sleeper();
    record(steps, "storm");
    storm_of_faults(number(2));
    record(steps, "calm");
    usleep(20000);
    record(steps, "end");
    fflush(stdout);
    abort();
}

static pthread_barrier_t together;

static void *fault_on_cue(void *page)
{
    pthread_barrier_wait(&together);
    touch(page);
    return NULL;
}

static int lowest_free_descriptor(void)
{
    int descriptor = dup(0);
    close(descriptor);
    return descriptor;
}

static void crowd(void)
{
    int count = number(2), lowest = lowest_free_descriptor();
    pthread_t *threads = calloc(2 * count, sizeof *threads);
    char *pages = fresh_pages(2 * count);
    pthread_barrier_init(&together, NULL, 2 * count + 1);
    for (int i = 0; i < 2 * count; i++) {
        if (i == count)
            switch_on();
        threads[i] = start(fault_on_cue, pages + i * PAGE);
    }
    int opened = 0;
    for (int descriptor = lowest; descriptor < 4096; descriptor++)
        opened += fcntl(descriptor, F_GETFD) >= 0;
    printf("descriptors: %d\npages %p\n", opened, (void *)pages);
    pthread_barrier_wait(&together);
    for (int i = 0; i < 2 * count; i++)
        pthread_join(threads[i], NULL);
}

static void children(void)
{
    char *page = fresh_pages(1);
    printf("page %p\n", (void *)page);
    fflush(stdout);
    // The second has none of the kernel's buffers, and no fork handler has told the library.
    for (int is_raw = 0; is_raw < 2; is_raw++) {
        pid_t child = is_raw ? _Fork() : fork();
        if (!child) {
            touch(page);
            usleep(1000);
            if (is_raw)
                record(steps, "raw child");
            _exit(0);
        }
        int status;
        waitpid(child, &status, 0);
        printf("child %d: %d\n", child, status);
    }
}

static void *outlive_main(void *unused)
{
    usleep(30000);
    printf("the last thread\n");
    return unused;
}

static void main_leaves(void)
{
    start(outlive_main, NULL);
    pthread_exit(NULL);
}

static void forbid(long call, unsigned answer, unsigned flags)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, answer),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){4, steps}))
        exit(7);
}

// Runs the rest of the command line under that filter.
static void sandbox(void)
{
    unsigned answer = !strcmp(words[2], "kill")   ? SECCOMP_RET_KILL_PROCESS
                      : !strcmp(words[2], "trap") ? SECCOMP_RET_TRAP
                      : !strcmp(words[2], "fail") ? SECCOMP_RET_ERRNO | EPERM
                                                  : SECCOMP_RET_ALLOW;
    forbid(SYS_perf_event_open, answer, 0);
    execv(words[3], words + 3);
}

// The filter holds for all threads, and allows only what a record after a pause and exit need.
static void late_sandbox(void)
{
    char *page = fresh_pages(1);
    printf("page %p\n", (void *)page);
    fflush(stdout);
    flightrec_prepare_thread();
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_nanosleep, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                &(struct sock_fprog){6, steps}))
        exit(7);
    for (int i = 0; i < 10; i++) {
        usleep(3000);
        record(steps, "confined");
    }
    touch(page);
}

static void leave_bare(void)
{
    syscall(SYS_exit, 3);
}

static void be_killed_alone(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    forbid(SYS_getppid, SECCOMP_RET_KILL_THREAD, 0);
    getppid();
}

static void use_much_stack(void)
{
    char room[1 << 20];
    for (size_t at = sizeof room; at; at -= PAGE)
        touch(&room[at - 1]);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("SIGTERM is blocked: %d\n", sigismember(&mask, SIGTERM));
}

static void leave_with_handler(void)
{
    pthread_t thread;
    atexit(use_much_stack);
    pthread_create(&thread, NULL, outlive_main, NULL);
    pthread_exit(NULL);
}

static void fork_and_forbid_files(void)
{
    int is_parents = !strcmp(words[2], "parent"), status;
    if (is_parents)
        forbid(SYS_openat, SECCOMP_RET_KILL_PROCESS, 0);
    if (!fork()) {
        if (!is_parents)
            forbid(SYS_openat, SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC);
        usleep(30000);
        _exit(0);
    }
    wait(&status);
    printf("child: %d\n", status);
    fflush(stdout);
    _exit(0);
}

// As daemons do that keep some capabilities, it changes those of one thread and then its groups.
static void drop_capabilities(void)
{
    unsigned header[] = {0x20080522, 0}, none[6] = {0};
    syscall(SYS_capset, header, none);
    int result = setgid(NOBODY);
    printf("setgid: %d, %d\n", result, errno);
    storm_of_faults(1);
}

static void paced(void)
{
    say("ready");
    getchar();
    fault_between_records(NULL);
    say("done");
    getchar();
}

static sigjmp_buf again;

static void jump(int signal)
{
    siglongjmp(again, signal);
}

// Some of the jumps leave a record while it collects.
static void jumps(void)
{
    static volatile int count;
    char *page = fresh_pages(1);
    signal(SIGALRM, jump);
    if (!sigsetjmp(again, 1))
        ualarm(137, 137);
    for (count++; count < 3000;) {
        touch(page);
        madvise(page, PAGE, MADV_DONTNEED);
        record(steps, "jump %d", count);
    }
    signal(SIGALRM, SIG_IGN);
    ualarm(0, 0);
    record(steps, "calm");
    usleep(20000);
    record(steps, "end");
}

// As for a user namespace, the kernel refuses this to a process with several threads.
static void namespace(void)
{
    printf("unshared: %d\n", unshare(CLONE_THREAD));
    storm_of_faults(1);
}

static void limit(int resource, const char *variable)
{
    const char *value = getenv(variable);
    if (value)
        setrlimit(resource, &(struct rlimit){atol(value), atol(value)});
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"faults", faults},
                {"phases", phases},
                {"instant", instant},
                {"storm", storm},
                {"crowd", crowd},
                {"children", children},
                {"leaves", main_leaves},
                {"sandbox", sandbox},
                {"late", late_sandbox},
                {"paced", paced},
                {"jumps", jumps},
                {"namespace", namespace},
                {"on", switch_on},
                {"bare", leave_bare},
                {"killed", be_killed_alone},
                {"atexit", leave_with_handler},
                {"forbid", fork_and_forbid_files},
                {"drop", drop_capabilities}};
    words = arguments;
    limit(RLIMIT_NOFILE, "MOST_FILES");
    limit(RLIMIT_MEMLOCK, "MOST_LOCKED");
    if (getenv("AS_NOBODY") && getuid() == 0) {
        if (setgid(NOBODY) || setuid(NOBODY))
            return 6;
        prctl(PR_SET_DUMPABLE, 1);
    }
    if (getenv("BY_CALL"))
        switch_on();
    for (size_t i = 0; count > 1 && i < sizeof ways / sizeof *ways; i++)
        if (!strcmp(arguments[1], ways[i].name))
            ways[i].run();
    return 0;
}
