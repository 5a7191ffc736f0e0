#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "last_thread.h"
#include "../base/own_threads.h"
#include "../base/proc_files.h"
#include "../slow_path/kernel_events.h"
#include "../store/threads.h"
#include "signals.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
static pthread_key_t main_thread_key;
static bool has_main_thread_key, main_thread_has_left;
static sigset_t main_thread_mask;

static void notice_main_thread_leaving(void *unused)
{
    (void)unused;
    pthread_sigmask(SIG_BLOCK, NULL, &main_thread_mask);
    // Pairs with the acquire in frec_end_as_program_would.
    FREC_STORE(main_thread_has_left, true, RELEASE);
}

// Its events may be among the lost ones, so the main thread says itself when it leaves.
void frec_follow_main_thread(void)
{
    bool is_main = frec_thread_id() == frec_store()->pid;
    if (is_main) // relaxed: no collector of this process has yet seen it set
        FREC_STORE(main_thread_has_left, false, RELAXED);
    if (!has_main_thread_key)
        has_main_thread_key = pthread_key_create(&main_thread_key, notice_main_thread_leaving) == 0;
    if (has_main_thread_key && is_main)
        pthread_setspecific(main_thread_key, &main_thread_key);
}

void frec_stop_following_main_thread(void)
{
    if (has_main_thread_key)
        pthread_key_delete(main_thread_key);
    has_main_thread_key = false;
}

bool frec_main_thread_has_left(void)
{
    return FREC_LOAD(main_thread_has_left, RELAXED); // relaxed: nothing is read through it
}

// As wait gives it, or 0 while the thread lives.
static int main_thread_status(void)
{
    char text[1024];
    frec_read_thread_file(frec_store()->pid, "stat", text, sizeof text);
    enum { STATE_FIELD = 3, STATUS_FIELD = 52 };
    const char *field = strrchr(text, ')');
    if (!field || strncmp(field, ") Z", 3) != 0)
        return 0;
    for (int number = STATE_FIELD; field && number <= STATUS_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? (int)strtol(field, NULL, 10) : 0;
}

// The C library calls exit in the thread that ends last, and so runs the program's handlers there.
static void *outlast_own_thread(void *id)
{
    frec_await_thread_end((uint32_t)(uintptr_t)id);
    pthread_sigmask(SIG_SETMASK, &main_thread_mask, NULL);
    return NULL;
}

void frec_end_as_program_would(void)
{
    // Pairs with the release in notice_main_thread_leaving.
    if (FREC_LOAD(main_thread_has_left, ACQUIRE)) {
        if (!FREC_LOAD(frec_kernel_part()->expects_filter,
                       RELAXED)) // relaxed: its setter has ended
            frec_start_roomy_own_thread(outlast_own_thread, (void *)(uintptr_t)frec_thread_id());
        return;
    }
    // It made the bare system call, or a seccomp filter has killed it alone.
    int status = main_thread_status();
    if (WIFSIGNALED(status)) {
        sigset_t none;
        sigemptyset(&none);
        frec_die_of_signal(WTERMSIG(status), NULL, NULL, false);
        pthread_sigmask(SIG_SETMASK, &none, NULL);
    } else if (status) {
        syscall(SYS_exit_group, WEXITSTATUS(status));
    }
}
#endif
