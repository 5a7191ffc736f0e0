// What a hunt must cope with besides a race. argv[1] chooses.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int step;

static int advance(int by)
{
    pthread_mutex_lock(&lock);
    int now = step += by;
    pthread_mutex_unlock(&lock);
    return now;
}

static void *take_two_steps(void *unused)
{
    advance(1);
    advance(1);
    return unused;
}

static int loses_race(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, take_two_steps, NULL);
    int seen = advance(0);
    pthread_join(thread, NULL);
    return seen == 1;
}

static void note_pid(void)
{
    dprintf(open("pids", O_WRONLY | O_CREAT | O_APPEND, 0600), "%d\n", getpid());
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    int lost = loses_race();
    char line[32] = "";
    if (!strcmp(mode, "input"))
        return fgets(line, sizeof line, stdin) && !strcmp(line, "words\n") ? lost * 5 : 9;
    if (!strcmp(mode, "talks")) {
        for (int i = 0; lost && i < 300000; i++)
            printf("line %d\n", i);
        fprintf(stderr, "\033[2Jsaw %d\n", lost);
        return lost;
    }
    if (!strcmp(mode, "always"))
        abort();
    if (!strcmp(mode, "leaves_file"))
        return open("left", O_WRONLY | O_CREAT | O_EXCL, 0600) < 0;
    if (!strcmp(mode, "exclusive")) {
        // The first run holds the file until a second has been refused it.
        if (flock(open("port", O_WRONLY | O_CREAT, 0600), LOCK_EX | LOCK_NB) != 0)
            return creat("refused", 0600) >= 0;
        while (access("refused", F_OK) != 0)
            usleep(1000);
        return usleep(100000);
    }
    if (!strcmp(mode, "once")) {
        int runs = open("runs", O_WRONLY | O_CREAT | O_APPEND, 0600);
        return write(runs, "", 1) && lseek(runs, 0, SEEK_CUR) == atoi(argv[2]);
    }
    if (!strcmp(mode, "hangs")) {
        if (fork() == 0)
            setsid();
        note_pid();
        for (;;)
            pause();
    }
    return !strcmp(mode, "sound") ? 0 : lost;
}
