// Prints what each thread function returns in its corner cases. Tracing must change none of it.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define SHOW(call)                                                                                 \
    do {                                                                                           \
        errno = 1234;                                                                              \
        long shown = (long)(call);                                                                 \
        printf("%s = %ld, errno %d\n", #call, shown, errno);                                       \
    } while (0)

static const struct timespec past = {1, 0}, bad = {1, -1};
static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, checked, recursive, robust;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore, started;

static void *in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, function, argument);
    pthread_join(thread, &result);
    return result;
}

static void *lock_and_die(void *mutex)
{
    return (void *)(long)pthread_mutex_lock(mutex);
}

static void *unlock_it(void *mutex)
{
    return (void *)(long)pthread_mutex_unlock(mutex);
}

static void make_mutex(pthread_mutex_t *mutex, int type, int robustness)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    SHOW(pthread_mutex_init(mutex, &attributes));
}

static void mutexes(void)
{
    SHOW(pthread_mutex_timedlock(&plain, &bad));
    SHOW(pthread_mutex_trylock(&plain));
    SHOW(pthread_mutex_timedlock(&plain, &bad));
    SHOW(pthread_mutex_timedlock(&plain, &past));
    SHOW(pthread_mutex_clocklock(&plain, CLOCK_MONOTONIC, &past));
    SHOW(pthread_mutex_destroy(&plain));
    SHOW(in_thread(unlock_it, &plain));
    SHOW(pthread_mutex_clocklock(&plain, CLOCK_THREAD_CPUTIME_ID, &past));

    make_mutex(&checked, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED);
    SHOW(pthread_mutex_unlock(&checked));
    SHOW(pthread_mutex_lock(&checked));
    SHOW(pthread_mutex_lock(&checked));
    SHOW(in_thread(unlock_it, &checked));
    SHOW(pthread_mutex_unlock(&checked));

    make_mutex(&recursive, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED);
    for (int i = 0; i < 2; i++)
        SHOW(pthread_mutex_lock(&recursive));
    for (int i = 0; i < 3; i++)
        SHOW(pthread_mutex_unlock(&recursive));

    make_mutex(&robust, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    SHOW(in_thread(lock_and_die, &robust));
    SHOW(pthread_mutex_lock(&robust));
    SHOW(pthread_mutex_consistent(&robust));
    SHOW(pthread_mutex_unlock(&robust));
    SHOW(in_thread(lock_and_die, &robust));
    SHOW(pthread_mutex_lock(&robust));
    SHOW(pthread_mutex_unlock(&robust));
    SHOW(pthread_mutex_lock(&robust));
    SHOW(pthread_mutex_lock(&robust));
    SHOW(in_thread(lock_and_die, &robust));
}

static void rwlocks(void)
{
    SHOW(pthread_rwlock_timedrdlock(&rwlock, &bad));
    SHOW(pthread_rwlock_rdlock(&rwlock));
    SHOW(pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, &past));
    SHOW(pthread_rwlock_trywrlock(&rwlock));
    SHOW(pthread_rwlock_timedwrlock(&rwlock, &past));
    SHOW(pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &past));
    SHOW(pthread_rwlock_unlock(&rwlock));
    SHOW(pthread_rwlock_unlock(&rwlock));
    SHOW(pthread_rwlock_wrlock(&rwlock));
    SHOW(pthread_rwlock_wrlock(&rwlock));
    SHOW(pthread_rwlock_rdlock(&rwlock));
    SHOW(pthread_rwlock_tryrdlock(&rwlock));
    SHOW(pthread_rwlock_unlock(&rwlock));
}

static void *pass_barrier(void *unused)
{
    (void)unused;
    return (void *)(long)pthread_barrier_wait(&barrier);
}

static sigjmp_buf escape;

static void on_alarm(int number)
{
    if (number == SIGALRM)
        siglongjmp(escape, 1);
}

static void signalling(void)
{
    SHOW(pthread_cond_wait(&condition, &checked));
    pthread_mutex_lock(&checked);
    SHOW(pthread_cond_timedwait(&condition, &checked, &past));
    SHOW(pthread_cond_timedwait(&condition, &checked, &bad));
    SHOW(pthread_cond_clockwait(&condition, &checked, CLOCK_MONOTONIC, &past));
    SHOW(pthread_mutex_unlock(&checked));
    SHOW(pthread_cond_signal(&condition));
    SHOW(pthread_cond_broadcast(&condition));

    pthread_t thread;
    void *other;
    SHOW(pthread_barrier_init(&barrier, NULL, 0));
    SHOW(pthread_barrier_init(&barrier, NULL, 2));
    pthread_create(&thread, NULL, pass_barrier, NULL);
    long own = pthread_barrier_wait(&barrier);
    pthread_join(thread, &other);
    SHOW(own + (long)other);
    SHOW(pthread_barrier_destroy(&barrier));

    SHOW(sem_init(&semaphore, 0, 1));
    SHOW(sem_timedwait(&semaphore, &bad));
    SHOW(sem_wait(&semaphore));
    SHOW(sem_trywait(&semaphore));
    SHOW(sem_timedwait(&semaphore, &past));
    SHOW(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &past));
    SHOW(sem_open("/flightrec/no such name", 0));

    signal(SIGALRM, on_alarm);
    if (!sigsetjmp(escape, 1)) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 20000}}, NULL);
        sem_wait(&semaphore);
    }
    SHOW(sem_post(&semaphore));
}

static void clean_up(void *unused)
{
    (void)unused;
    SHOW(pthread_mutex_unlock(&checked));
}

static void *wait_for_ever(void *unused)
{
    pthread_mutex_lock(&checked);
    pthread_cleanup_push(clean_up, NULL);
    sem_post(&started);
    for (;;)
        pthread_cond_wait(&condition, &checked);
    pthread_cleanup_pop(0);
    return unused;
}

static void *cancel_before_a_free_semaphore(void *unused)
{
    pthread_cancel(pthread_self());
    pthread_mutex_lock(&plain); // no cancellation point
    pthread_mutex_unlock(&plain);
    sem_post(&started);
    sem_wait(&semaphore);
    return unused;
}

static void *leave_early(void *result)
{
    pthread_exit(result);
}

static void lifetimes(void)
{
    pthread_t thread;
    void *result;
    sem_init(&started, 0, 0);
    pthread_create(&thread, NULL, wait_for_ever, NULL);
    sem_wait(&started);
    SHOW(pthread_tryjoin_np(thread, NULL));
    SHOW(pthread_timedjoin_np(thread, NULL, &past));
    SHOW(pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &past));
    pthread_cancel(thread);
    pthread_join(thread, &result);
    SHOW(result == PTHREAD_CANCELED);
    SHOW(in_thread(cancel_before_a_free_semaphore, NULL) == PTHREAD_CANCELED);
    SHOW(sem_trywait(&started));
    SHOW(sem_trywait(&semaphore));
    SHOW(in_thread(leave_early, (void *)42));
    SHOW(pthread_join(pthread_self(), NULL));

    int status;
    fflush(stdout);
    pthread_mutex_lock(&plain);
    if (fork() == 0)
        _exit(pthread_mutex_unlock(&plain) + (int)(long)in_thread(leave_early, (void *)7));
    wait(&status);
    SHOW(WEXITSTATUS(status));
    SHOW(pthread_mutex_unlock(&plain));
}

static int c11_thread(void *mutex)
{
    return mtx_trylock(mutex) == thrd_busy ? -5 : 0;
}

static void c11(void)
{
    mtx_t mutex;
    cnd_t never;
    thrd_t thread;
    int value = 0;
    SHOW(mtx_init(&mutex, mtx_timed));
    SHOW(cnd_init(&never));
    SHOW(mtx_lock(&mutex));
    SHOW(mtx_timedlock(&mutex, &past));
    SHOW(cnd_timedwait(&never, &mutex, &past));
    SHOW(thrd_create(&thread, c11_thread, &mutex));
    SHOW(thrd_join(thread, &value));
    SHOW(value);
    SHOW(mtx_unlock(&mutex));
}

int main(void)
{
    mutexes();
    rwlocks();
    signalling();
    lifetimes();
    c11();
    puts("done");
    fflush(stdout);
    pthread_exit(NULL);
}
