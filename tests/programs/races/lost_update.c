// A data race: two threads add to a counter with a plain load and a plain store.
#include <pthread.h>
#include <stdio.h>

#ifdef CORRECTED
static _Atomic long bytes_sent;
#else
static long bytes_sent;
#endif

__attribute__((noinline)) static void account_for(long size)
{
    bytes_sent += size;
}

static void *sender(void *unused)
{
    for (int packet = 0; packet < 10; packet++)
        account_for(100);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, sender, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%ld bytes\n", (long)bytes_sent);
    return bytes_sent != 2000;
}
