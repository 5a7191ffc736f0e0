// Programs, named by the first argument. Each prints what its threads' order decided.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(steps, 4096, "What the threads did");

enum { THREADS = 3 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static long rounds = 5;
static unsigned long digest, seen[THREADS];

static void mix(unsigned long *into, long value)
{
    *into = *into * 31 + (unsigned long)value + 1;
}

static void in_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, body, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static struct timespec after_us(long microseconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += microseconds * 1000;
    time.tv_sec += time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

static void assert_passed(const struct timespec *deadline)
{
    struct timespec now = after_us(0);
    assert(now.tv_sec > deadline->tv_sec ||
           (now.tv_sec == deadline->tv_sec && now.tv_nsec >= deadline->tv_nsec));
}

#define CASE(name)                                                                                 \
    static void *name##_thread(void *argument);                                                    \
    static void name##_body(long me);                                                              \
    static void *name##_thread(void *argument)                                                     \
    {                                                                                              \
        name##_body((long)argument);                                                               \
        return NULL;                                                                               \
    }                                                                                              \
    static void name##_body(long me)

CASE(locks)
{
    for (long i = 0; i < rounds; i++) {
        record(steps, "thread %ld in round %ld of %s", me, i, "locks");
        pthread_mutex_lock(&mutex);
        mix(&digest, me);
        pthread_mutex_unlock(&mutex);
        record_fast(steps, "thread %ld is out", me);
    }
}

CASE(records)
{
    for (long i = 0; i < rounds; i++)
        record(steps, "thread %ld in round %ld", me, i);
}

CASE(tries)
{
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    for (long i = 0; i < rounds; i++) {
        int error = pthread_mutex_trylock(&mutex);
        mix(&seen[me], error);
        sched_yield();
        if (!error)
            pthread_mutex_unlock(&mutex);
        error = me ? pthread_rwlock_tryrdlock(&rwlock) : pthread_rwlock_wrlock(&rwlock);
        mix(&seen[me], error);
        if (!error)
            pthread_rwlock_unlock(&rwlock);
        mix(&seen[me], me ? (sem_trywait(&semaphore) ? errno : 0) : sem_post(&semaphore));
    }
}

CASE(timeouts)
{
    for (long i = 0; i < rounds; i++) {
        struct timespec deadline = after_us(200);
        pthread_mutex_lock(&mutex);
        int error = me ? pthread_cond_timedwait(&condition, &mutex, &deadline)
                       : pthread_cond_signal(&condition);
        mix(&digest, error + me);
        pthread_mutex_unlock(&mutex);
        if (error)
            assert_passed(&deadline);
        deadline = after_us(100);
        error = me ? (sem_timedwait(&semaphore, &deadline) ? errno : 0) : sem_post(&semaphore);
        mix(&seen[me], error);
        if (error)
            assert_passed(&deadline);
        usleep(me ? 0 : 250);
    }
}

static pthread_barrier_t barrier;
static pthread_spinlock_t spin_lock;

static void initialise_once(void)
{
    record(steps, "initialised");
    record(steps, "once");
}

CASE(others)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise_once);
    for (long i = 0; i < rounds; i++) {
        mix(&seen[me], pthread_barrier_wait(&barrier));
        pthread_spin_lock(&spin_lock);
        mix(&digest, me);
        pthread_spin_unlock(&spin_lock);
    }
}

CASE(family)
{
    pthread_t child;
    pthread_create(&child, NULL, locks_thread, (void *)me);
    while (pthread_tryjoin_np(child, NULL))
        usleep(100 + (unsigned)seen[me]++);
}

// A token goes round, in ways that no wrapper sees.
static int pipes[THREADS][2];

CASE(pipes)
{
    char token = 0;
    for (long i = 0; i < rounds; i++) {
        if (me || i)
            assert(read(pipes[me][0], &token, 1) == 1);
        record(steps, "thread %ld has the token", me);
        assert(write(pipes[(me + 1) % THREADS][1], &token, 1) == 1);
        locks_body(me);
    }
}

CASE(spinning)
{
    static long turn;
    for (long i = 0; i < 2; i++) {
        while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) % THREADS != me) {
        }
        record(steps, "thread %ld has its turn", me);
        __atomic_fetch_add(&turn, 1, __ATOMIC_RELEASE);
    }
}

CASE(stdio)
{
    flockfile(stdout);
    record(steps, "thread %ld has the stream", me);
    mix(&digest, me);
    funlockfile(stdout);
}

CASE(polling)
{
    static int is_set;
    for (int done = 0; !done; done = done || !me) {
        usleep(me ? 0 : 2000);
        pthread_mutex_lock(&mutex);
        done = is_set |= !me;
        pthread_mutex_unlock(&mutex);
    }
}

static void unlock(void *held)
{
    assert(pthread_mutex_unlock(held) == 0);
}

static void *wait_for_ever(void *way)
{
    while (way == (void *)1)
        sem_wait(&semaphore);
    while (way == (void *)2)
        sleep(1000);
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    for (;;)
        pthread_cond_wait(&condition, &mutex);
    pthread_cleanup_pop(0);
}

CASE(cancelling)
{
    pthread_t victim;
    void *result;
    pthread_create(&victim, NULL, wait_for_ever, (void *)me);
    locks_body(me);
    pthread_cancel(victim);
    pthread_join(victim, &result);
    assert(result == PTHREAD_CANCELED);
}

static void destroy_value(void *value)
{
    locks_body((long)value - 1);
}

static pthread_key_t key;

CASE(destructors)
{
    pthread_setspecific(key, (void *)(me + 1));
}

// These have only one thread, or wait for what is outside the process.

static sigjmp_buf way_out;

static void on_alarm(int number)
{
    static int alarms;
    (void)number;
    if (alarms++)
        siglongjmp(way_out, 1);
    sem_post(&semaphore);
}

static void signals(void)
{
    signal(SIGALRM, on_alarm);
    ualarm(2000, 0);
    assert(sem_wait(&semaphore) == 0);
    if (!sigsetjmp(way_out, 1)) {
        ualarm(2000, 0);
        for (;;)
            sem_wait(&semaphore);
    }
    in_threads(locks_thread);
}

static void post(int number)
{
    (void)number;
    sem_post(&semaphore);
}

static void *await_post(void *unused)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    assert(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGUSR1));
    while (sem_wait(&semaphore)) {
    }
    return unused;
}

// The signal is there before the thread has run at all.
static void newborn(void)
{
    sigset_t inherited;
    sigemptyset(&inherited);
    sigaddset(&inherited, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &inherited, NULL);
    signal(SIGUSR1, post);
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, await_post, NULL);
        pthread_kill(thread, SIGUSR1);
        pthread_join(thread, NULL);
    }
}

static int stopped[2], resumed[2];

static void stay_stopped(int number)
{
    char byte = (char)number;
    assert(write(stopped[1], &byte, 1) == 1 && read(resumed[0], &byte, 1) == 1);
}

static void *take_posts(void *unused)
{
    for (int taken = 0; taken < 3;)
        taken += sem_wait(&semaphore) == 0;
    return unused;
}

// As a garbage collector stops the world. The stopped thread's wait ends meanwhile.
static void stopping(void)
{
    pthread_t thread;
    char byte;
    assert(pipe(stopped) == 0 && pipe(resumed) == 0);
    signal(SIGUSR1, stay_stopped);
    pthread_create(&thread, NULL, take_posts, NULL);
    for (int i = 0; i < 3; i++) {
        usleep(2000);
        pthread_kill(thread, SIGUSR1);
        assert(read(stopped[0], &byte, 1) == 1);
        sem_post(&semaphore);
        usleep(100);
        assert(write(resumed[1], &byte, 1) == 1);
    }
    pthread_join(thread, NULL);
}

static int all_stops_are_over;

static void *lock_until_told(void *unused)
{
    while (!__atomic_load_n(&all_stops_are_over, __ATOMIC_RELAXED)) {
        pthread_mutex_lock(&mutex);
        sched_yield();
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

static void stay_stopped_once(int number)
{
    sem_post(&semaphore);
    char byte = (char)number;
    assert(read(resumed[0], &byte, 1) == 1);
}

// A timer's signal finds a thread anywhere, and so mostly in the scheduler itself.
static void interrupting(void)
{
    pthread_t threads[2];
    sigset_t alarm;
    assert(pipe(resumed) == 0);
    signal(SIGALRM, stay_stopped_once);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, lock_until_told, NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    for (int i = 0; i < rounds; i++) {
        ualarm(200 + i % 50, 0);
        assert(sem_wait(&semaphore) == 0 && write(resumed[1], "", 1) == 1);
    }
    __atomic_store_n(&all_stops_are_over, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void processes(void)
{
    struct {
        sem_t semaphore;
        pthread_barrier_t barrier;
    } *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &attributes, 2);
    sem_init(&shared->semaphore, 1, 0);
    pid_t child = fork();
    pthread_barrier_wait(&shared->barrier);
    if (!child) {
        usleep(5000);
        _exit(sem_post(&shared->semaphore));
    }
    sem_wait(&shared->semaphore);
    assert(waitpid(child, NULL, 0) == child);
}

static void forked(void)
{
    for (int i = 0; i < 2; i++) {
        if (!fork()) {
            in_threads(locks_thread);
            exit(printf("child %d: %lx\n", i, digest) < 0);
        }
        wait(NULL);
    }
}

// These two are not correct. With STAGED set, threads wait for each other where no schedule sees.

static int *volatile pointer = &(int){0};
static volatile int stage;

static void await_stage(int wanted)
{
    while (getenv("STAGED") && stage < wanted)
        usleep(100);
}

CASE(crash)
{
    await_stage((int)me);
    record(steps, "thread %ld is here", me);
    stage++;
    if (me == 0) {
        await_stage(THREADS + 1);
        ++*pointer;
    } else if (me == THREADS - 1) {
        pointer = NULL;
        stage++;
    }
}

CASE(stuck)
{
    if (getenv("BLOCKED") && me == 1)
        pause();
    while (getenv("SPINS") && me == 1) {
    }
    if (getenv("WAITS") && me == 1)
        sem_wait(&semaphore);
    locks_body(me);
}

int main(int argc, char **argv)
{
    const char *name = argv[1];
    rounds = argc > 2 ? atol(argv[2]) : rounds;
    sem_init(&semaphore, 0, 0);
    pthread_barrier_init(&barrier, NULL, THREADS);
    pthread_spin_init(&spin_lock, 0);
    pthread_key_create(&key, destroy_value);
    for (int i = 0; i < THREADS; i++)
        assert(pipe(pipes[i]) == 0);
#define THREADED(each) !strcmp(name, #each) ? in_threads(each##_thread)
#define ALONE(each) !strcmp(name, #each) ? each()
    // clang-format off
    THREADED(locks) : THREADED(records) : THREADED(tries) : THREADED(timeouts) : THREADED(others) :
    THREADED(family) : THREADED(pipes) : THREADED(spinning) : THREADED(stdio) : THREADED(polling) :
    THREADED(cancelling) : THREADED(destructors) : ALONE(signals) : ALONE(processes) :
    ALONE(forked) : THREADED(crash) : THREADED(stuck) : ALONE(newborn) : ALONE(stopping) :
    ALONE(interrupting) :
    abort();
    // clang-format on
    printf("%lx %lx %lx %lx\n", digest, seen[0], seen[1], seen[2]);
}
