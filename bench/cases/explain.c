// Sleeps, computes beside a rival and touches new pages, each in a span. For each it prints the
// kernel's own accounts: nanoseconds in all, on the processor and waiting for it, and page faults.
#define _GNU_SOURCE
#include <flightrec.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

RECORDER(work, 64, "");

enum { MILLISECOND = 1000000, PAGES = 10000 };

struct accounts {
    long long all, running, waiting, faults;
};

static atomic_bool has_rival;

static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000LL * MILLISECOND + time.tv_nsec;
}

static struct accounts accounts(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (!file || !fgets(text, sizeof text, file))
        exit(1);
    fclose(file);
    char *second = NULL;
    (void)strtoll(text, &second, 10);
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (struct accounts){now(CLOCK_MONOTONIC), now(CLOCK_THREAD_CPUTIME_ID),
                             strtoll(second, NULL, 10), usage.ru_minflt + usage.ru_majflt};
}

static void sleeps(void)
{
    for (int each = 0; each < 10; each++)
        usleep(30000);
}

static void computes(void)
{
    long long end = now(CLOCK_THREAD_CPUTIME_ID) + 300LL * MILLISECOND;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        continue;
}

static void faults(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = PAGES * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t each = 0; each < PAGES; each++) {
        ((volatile char *)memory)[each * page] = 1;
        if (each % 100 == 99)
            usleep(1000);
    }
    munmap(memory, size);
}

static void *rival(void *unused)
{
    while (has_rival)
        continue;
    return unused;
}

static void measure(const char *name, void (*task)(void))
{
    struct accounts before = accounts();
    {
        FLIGHTREC_SPAN(work, "%s", name);
        task();
    }
    struct accounts after = accounts();
    printf("%s %lld %lld %lld %lld\n", name, after.all - before.all, after.running - before.running,
           after.waiting - before.waiting, after.faults - before.faults);
}

int main(void)
{
    if (flightrec_record_kernel_events())
        return 1;
    flightrec_prepare_thread();
    measure("sleeps", sleeps);
    measure("faults", faults);

    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t thread;
    has_rival = 1;
    pthread_create(&thread, NULL, rival, NULL);
    measure("computes", computes);
    has_rival = 0;
    pthread_join(thread, NULL);
    return flightrec_save("explain.frec");
}
