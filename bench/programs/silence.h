// Times one operation at a time, each after a sleep, and prints every time in nanoseconds.
#ifndef BENCH_SILENCE_H
#define BENCH_SILENCE_H

#include "timing.h"

static inline void drain_pipeline(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __asm__ volatile("lfence" : : : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("isb" : : : "memory");
#endif
}

#define TICKS_OF(...)                                                                              \
    ({                                                                                             \
        uint64_t before = read_counter();                                                          \
        drain_pipeline();                                                                          \
        __VA_ARGS__;                                                                               \
        drain_pipeline();                                                                          \
        read_counter() - before;                                                                   \
    })

static inline void print_as_ns(const uint64_t *ticks, long count)
{
    double start_ns = now_ns();
    uint64_t start = read_counter();
    usleep(20000);
    double ns_per_tick = (now_ns() - start_ns) / (double)(read_counter() - start);
    for (long i = 0; i < count; i++)
        printf("%.0f ", (double)ticks[i] * ns_per_tick);
    puts("ready");
    fflush(stdout);
}

// On a page of its own, so that nothing it measures is warm merely by lying next to it.
#define AFTER_SILENCES(name, ...)                                                                  \
    __attribute__((noinline, aligned(4096))) static void name(long silence_us, long count)         \
    {                                                                                              \
        uint64_t *ticks = (uint64_t *)calloc((size_t)count, sizeof *ticks);                        \
        for (long i = -2048; i < count; i++) {                                                     \
            if (i >= -3)                                                                           \
                usleep((useconds_t)silence_us);                                                    \
            ticks[i < 0 ? 0 : i] = TICKS_OF(__VA_ARGS__);                                          \
        }                                                                                          \
        print_as_ns(ticks, count);                                                                 \
        free(ticks);                                                                               \
    }

#endif
