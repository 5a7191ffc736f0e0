// A loop that must fill an audio buffer every 10 ms, and is late four times, each for another
// reason. It then aborts, and docs/guides/slow-request.md finds the reasons in its core.
#define _GNU_SOURCE
#include <flightrec.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MILLISECOND = 1000000, PERIOD = 10 * MILLISECOND, ENCODERS = 12, BANK = 48 << 20 };

RECORDER(audio, 256, "Each period of the audio loop");
RECORDER(presets, 16, "Changes of the settings");

static struct {
    int volume;
    pthread_mutex_t lock;
} settings = {5, PTHREAD_MUTEX_INITIALIZER};

static sem_t encode, load, loading;
static atomic_bool encoding;

// Not traced by itself, so that its time counts for the function that calls it.
__attribute__((no_instrument_function)) static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000LL * MILLISECOND + time.tv_nsec;
}

// Stands for real work, which takes as much of the processor on any machine.
__attribute__((no_instrument_function)) static void compute(int milliseconds)
{
    long long end = now(CLOCK_THREAD_CPUTIME_ID) + (long long)milliseconds * MILLISECOND;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        continue;
}

static void *encoder(void *unused)
{
    pthread_setname_np(pthread_self(), "encoder");
    sem_wait(&encode);
    while (encoding)
        compute(1);
    return unused;
}

static void read_preset(void)
{
    record(presets, "reading %s", "concert-hall.ini");
    usleep(200000); // a slow disk
}

static void *loader(void *unused)
{
    pthread_setname_np(pthread_self(), "loader");
    sem_wait(&load);
    pthread_mutex_lock(&settings.lock);
    sem_post(&loading);
    read_preset();
    pthread_mutex_unlock(&settings.lock);
    return unused;
}

static void load_samples(void)
{
    volatile char *bank = mmap(0, BANK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bank == MAP_FAILED)
        return;
    madvise((void *)bank, BANK, MADV_NOHUGEPAGE);
    for (int at = 0; at < BANK; at += 4096)
        bank[at] = 1;
    munmap((void *)bank, BANK);
}

static void reverb(void)
{
    compute(40);
}

static void mix(void)
{
    compute(5);
}

static void fill_buffer(int period)
{
    FLIGHTREC_SPAN(audio, "period %d", period);
    pthread_mutex_lock(&settings.lock);
    record(audio, "volume %d", settings.volume);
    pthread_mutex_unlock(&settings.lock);
    for (int each = 0; period == 10 && each < ENCODERS; each++)
        sem_post(&encode);
    if (period == 30)
        load_samples();
    if (period == 40)
        reverb();
    mix();
}

static void share_one_processor(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

int main(void)
{
    pthread_t thread;
    sem_init(&encode, 0, 0);
    sem_init(&load, 0, 0);
    sem_init(&loading, 0, 0);
    share_one_processor();
    pthread_create(&thread, NULL, loader, NULL);
    for (int each = 0; each < ENCODERS; each++)
        pthread_create(&thread, NULL, encoder, NULL);

    for (int period = 1; period < 50; period++) {
        if (period == 20) {
            sem_post(&load);
            sem_wait(&loading);
        }
        encoding = period == 10;
        long long deadline = now(CLOCK_MONOTONIC) + PERIOD;
        fill_buffer(period);
        long long spare = deadline - now(CLOCK_MONOTONIC);
        if (spare < 0)
            record(audio, "late by %lld us", -spare / 1000);
        else
            usleep((useconds_t)(spare / 1000));
    }
    abort();
}
