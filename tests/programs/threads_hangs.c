// Gets stuck in the way that its argument names, prints "ready", and waits to be looked at.
// Tests find a line by the word in its comment.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t nested = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t table = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both, three;
static sem_t tokens, told;
static struct {
    long padding;
    pthread_mutex_t locks[40];
} many;

static pthread_t threads[8];
static _Atomic pid_t ids[8];
static void (*bodies[8])(void);
static const char *names[8];
static long count;

static void *begin(void *index)
{
    pthread_setname_np(pthread_self(), names[(long)index]);
    ids[(long)index] = gettid();
    bodies[(long)index]();
    return NULL;
}

static long start(const char *name, void (*body)(void))
{
    long index = count++; // before the new thread can start another
    names[index] = name;
    bodies[index] = body;
    pthread_create(&threads[index], NULL, begin, (void *)index);
    return index;
}

// Until it sleeps in the kernel.
static void settle(long index)
{
    for (int asleep = 0; asleep < 3; usleep(2000)) {
        char path[64], status[256] = "";
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", ids[index]);
        FILE *file = fopen(path, "r");
        asleep =
            file && fgets(status, sizeof status, file) && strstr(status, ") S") ? asleep + 1 : 0;
        if (file)
            fclose(file);
    }
}

#define STUCK(body) settle(start(#body, body))

static void left(void)
{
    pthread_mutex_lock(&first); // left-holds
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&second); // left-waits
}

static void right(void)
{
    pthread_mutex_lock(&second); // right-holds
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&first); // right-waits
}

static void take_first(void)
{
    pthread_mutex_lock(&first);
}

static void give_first(void)
{
    pthread_mutex_unlock(&first);
}

static void pass_through(void)
{
    take_first();
    give_first();
}

static void cycle(void)
{
    STUCK(left);
    STUCK(right);
    settle(0);
    STUCK(take_first);
    for (int i = 0; i < 40000; i++) { // wraps the ring
        pthread_mutex_lock(&busy);
        pthread_mutex_unlock(&busy);
    }
}

static void twice(void)
{
    take_first();
    take_first();
}

static void self(void)
{
    STUCK(twice);
}

static void joiner(void)
{
    take_first();
    pthread_join(threads[start("take_first", take_first)], NULL);
}

static void join(void)
{
    STUCK(joiner);
    settle(1);
}

static void reader(void)
{
    pthread_rwlock_rdlock(&table);
    sem_wait(&told);
    pthread_rwlock_rdlock(&table);
}

static void writer(void)
{
    pthread_rwlock_wrlock(&table);
}

static void readers(void)
{
    STUCK(reader);
    STUCK(writer);
    sem_post(&told);
    settle(0);
}

static void consumer(void)
{
    pthread_mutex_lock(&second);
    pthread_cond_wait(&work, &second);
}

static void holder(void)
{
    take_first();
    consumer();
}

static void producer(void)
{
    pthread_mutex_lock(&second);
    pthread_cond_signal(&work);
    take_first();
}

static void condition(void)
{
    STUCK(holder);
    STUCK(producer);
}

static void taker(void)
{
    sem_wait(&tokens);
}

static void arriver(void)
{
    pthread_barrier_wait(&three);
}

static void ownerless(void)
{
    STUCK(consumer);
    STUCK(taker);
    STUCK(arriver);
    for (int i = 0; i < 3; i++)
        pthread_mutex_lock(&nested);
    pthread_mutex_unlock(&nested);
}

static void *nothing(void *unused)
{
    return unused;
}

static void orphan(void)
{
    pthread_join(threads[start("take_first", take_first)], NULL);
    for (int i = 0; i < 1200; i++) { // its table passes to other threads
        pthread_t thread;
        pthread_create(&thread, NULL, nothing, NULL);
        pthread_join(thread, NULL);
    }
    STUCK(pass_through);
}

static void released(void)
{
    take_first();
    STUCK(pass_through);
    pthread_join(threads[start("give_first", give_first)], NULL);
    pthread_join(threads[0], NULL);
    STUCK(taker);
    pthread_cancel(threads[2]);
    pthread_join(threads[2], NULL);
}

static void overflow(void)
{
    for (int i = 0; i < 40; i++)
        pthread_mutex_lock(&many.locks[i]);
    pthread_mutex_unlock(&many.locks[39]);
    pthread_mutex_unlock(&many.locks[0]);
}

static void keeper(void)
{
    take_first();
    sem_wait(&told);
    give_first();
}

static void forked(void)
{
    STUCK(keeper);
    pthread_mutex_lock(&second);
    pid_t child = fork();
    if (child) {
        sem_post(&told);
        pthread_mutex_unlock(&second);
        pause();
    }
    printf("%d\n", getpid());
    STUCK(take_first);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"cycle", cycle},     {"self", self},           {"join", join},
                 {"readers", readers}, {"condition", condition}, {"ownerless", ownerless},
                 {"orphan", orphan},   {"released", released},   {"overflow", overflow},
                 {"forked", forked}};
    alarm(100);
    pthread_barrier_init(&both, NULL, 2);
    pthread_barrier_init(&three, NULL, 3);
    sem_init(&tokens, 0, 0);
    sem_init(&told, 0, 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, argv[1]) == 0)
            cases[i].run();
    if (argc > 2)
        abort();
    puts("ready");
    fflush(stdout);
    return getchar() == EOF ? 0 : 1;
}
