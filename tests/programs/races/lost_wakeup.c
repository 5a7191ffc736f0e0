// A lost wake-up: the condition is tested in one critical section and waited for in the next.
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool loaded;

static bool is_loaded(void)
{
    pthread_mutex_lock(&lock);
    bool answer = loaded;
    pthread_mutex_unlock(&lock);
    return answer;
}

static void *load(void *unused)
{
    pthread_mutex_lock(&lock);
    loaded = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t loader;
    pthread_create(&loader, NULL, load, NULL);
    while (!is_loaded()) {
        pthread_mutex_lock(&lock);
#ifdef CORRECTED
        if (!loaded)
#endif
            pthread_cond_wait(&changed, &lock);
        pthread_mutex_unlock(&lock);
    }
    return pthread_join(loader, NULL);
}
