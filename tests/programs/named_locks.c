// Takes locks of every kind of home, lets a thread wait for one, and aborts with the rest held.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct shard {
    long hits;
    pthread_mutex_t lock;
};
typedef struct {
    char name[24];
    struct shard own;
} job;
struct server {
    struct server *next;
    struct shard *cache;
};

static struct {
    pthread_mutex_t lock;
    struct shard shards[2][3];
    union {
        pthread_mutex_t one, other;
    };
    pthread_rwlock_t config;
} table;
static _Alignas(16) char pool[256];
struct server *server;
struct shard *buckets, *reused;

// No line here tells whose lock it is.
__attribute__((noinline)) static void take(void *lock)
{
    pthread_mutex_lock(lock); // take
    __asm__ volatile("");
}

__attribute__((noinline)) static void begin(job *work)
{
    pthread_mutex_lock(&work->own.lock);
    work->own.hits++;
}

// An optimiser may make one call of these two.
__attribute__((noinline)) static void either(int first, struct shard *shard, job *work)
{
    if (first)
        pthread_mutex_lock(&shard->lock);
    else
        pthread_mutex_lock(&work->own.lock);
    __asm__ volatile("");
}

static void *wait_for_table(void *unused)
{
    pthread_mutex_lock(&table.lock); // waits
    pthread_mutex_unlock(&table.lock);
    return unused;
}

static void contend(void)
{
    pthread_t waiter;
    pthread_mutex_lock(&table.lock); // holds
    pthread_create(&waiter, NULL, wait_for_table, NULL);
    // glibc's word for a mutex is 2 once somebody waits.
    while (*(volatile int *)&table.lock != 2)
        usleep(1000);
    pthread_mutex_unlock(&table.lock);
    pthread_join(waiter, NULL);
}

int main(int argc, char **argv)
{
    (void)argv;
    contend();
    struct shard *first_life = calloc(1, sizeof *first_life);
    take(&first_life->lock);
    pthread_mutex_unlock(&first_life->lock);
    pthread_mutex_destroy(&first_life->lock);
    reused = first_life;
    pthread_mutex_init(&reused->lock, NULL);

    static struct shard counter;
    server = calloc(1, sizeof *server);
    server->next = server;
    server->cache = calloc(1, sizeof *server->cache);
    buckets = calloc(8, sizeof *buckets);
    take(&table.lock);
    take(&table.shards[1][2].lock);
    take(&table.one);
    pthread_rwlock_rdlock(&table.config);
    take(pool + 64);
    take(&counter.lock);
    take(&server->cache->lock);
    take(&buckets[5].lock);
    take(&((struct shard *)calloc(1, sizeof(struct shard)))->lock);
    begin(calloc(1, sizeof(job)));
    either(argc, calloc(1, sizeof(struct shard)), calloc(1, sizeof(job)));
    either(!argc, calloc(1, sizeof(struct shard)), calloc(1, sizeof(job)));
    abort();
}
