// What the measured programs share. Each prints one number: nanoseconds for one operation.
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline uint64_t read_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t counter;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(counter));
    return counter;
#else
    return (uint64_t)now_ns();
#endif
}

// Runs `count` operations, and returns how long they took.
typedef double timed_loop(long count);

struct crew {
    timed_loop *loop;
    long count;
    int threads, arrived, processors[CPU_SETSIZE], processor_count;
    double total_ns;
    pthread_mutex_t lock;
};

static inline void *crew_member(void *shared)
{
    struct crew *crew = (struct crew *)shared;
    int place = __atomic_fetch_add(&crew->arrived, 1, __ATOMIC_RELAXED);
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(crew->processors[place % crew->processor_count], &own);
    sched_setaffinity(0, sizeof own, &own);
    crew->loop(crew->count / 4);
    __atomic_fetch_add(&crew->arrived, 1 << 16, __ATOMIC_RELAXED);
    while (__atomic_load_n(&crew->arrived, __ATOMIC_RELAXED) >> 16 < crew->threads)
        sched_yield();
    double taken = crew->loop(crew->count);
    pthread_mutex_lock(&crew->lock);
    crew->total_ns += taken;
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

// The threads share at most two processors, and warm up with a quarter as many operations. The
// main thread only waits, so the process always has threads. Returns processor time an operation.
static inline double in_threads(timed_loop *loop, int threads, long count)
{
    static struct crew crew;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int processor = CPU_SETSIZE - 1; processor >= 0 && crew.processor_count < 2; processor--)
        if (CPU_ISSET(processor, &allowed))
            crew.processors[crew.processor_count++] = processor;
    crew.loop = loop, crew.count = count, crew.threads = threads;
    pthread_mutex_init(&crew.lock, NULL);
    pthread_t members[64];
    for (int i = 0; i < threads; i++)
        pthread_create(&members[i], NULL, crew_member, &crew);
    for (int i = 0; i < threads; i++)
        pthread_join(members[i], NULL);
    return crew.total_ns / threads / (double)count;
}

static inline double thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define TIMED_LOOP(name, ...)                                                                      \
    static double name(long count)                                                                 \
    {                                                                                              \
        double start = thread_ns();                                                                \
        for (long i = 0; i < count; i++) {                                                         \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        return thread_ns() - start;                                                                \
    }

#endif
