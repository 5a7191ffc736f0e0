#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "proc_files.h"
#include "directories.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static long open_proc_file(const char *path)
{
    return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

size_t frec_read_small_file(const char *path, char *text, size_t room)
{
    long file = open_proc_file(path);
    long size = file < 0 ? -1 : syscall(SYS_read, file, text, room - 1);
    if (file >= 0)
        syscall(SYS_close, file);
    text[size > 0 ? size : 0] = 0;
    return size > 0 ? (size_t)size : 0;
}

size_t frec_read_thread_file(uint32_t thread, const char *name, char *text, size_t room)
{
    char bytes[64];
    struct frec_text path = FREC_TEXT_IN(bytes);
    frec_text_string(&path, "/proc/self/task/");
    frec_text_number(&path, thread, 10, 1);
    frec_text_byte(&path, '/');
    frec_text_add(&path, name, strlen(name) + 1);
    return frec_read_small_file(path.bytes, text, room);
}

bool frec_find_line(const char *path, char line_end,
                    bool (*is_wanted)(const char *line, void *context), void *context)
{
    char block[1024] = "", line[80];
    size_t length = 0;
    bool found = false;
    long file = open_proc_file(path);
    if (file < 0)
        return false;
    for (long got; !found && (got = syscall(SYS_read, file, block, sizeof block)) > 0;)
        for (long i = 0; i < got && !found; i++) {
            if (block[i] == line_end) {
                line[length] = 0;
                length = 0;
                found = is_wanted(line, context);
            } else if (length + 1 < sizeof line) {
                line[length++] = block[i];
            }
        }
    syscall(SYS_close, file);
    return found;
}

// Not strtoul, which POSIX does not allow in a signal handler.
static uint32_t leading_number(const char *text)
{
    uint32_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint32_t)(*text - '0');
    return number;
}

struct status_search {
    const char *label;
    int64_t number;
};

static bool read_status_line(const char *line, void *context)
{
    struct status_search *search = context;
    size_t length = strlen(search->label);
    if (strncmp(line, search->label, length) != 0)
        return false;
    search->number = leading_number(line + length + (line[length] == '\t'));
    return true;
}

int64_t frec_thread_status(const char *label)
{
    struct status_search search = {label, -1};
    frec_find_line("/proc/thread-self/status", '\n', read_status_line, &search);
    return search.number;
}

struct thread_visit {
    int (*visit)(uint32_t thread, void *context);
    void *context;
};

static int visit_named_thread(const char *name, void *context)
{
    const struct thread_visit *each = context;
    uint32_t thread = leading_number(name);
    return thread ? each->visit(thread, each->context) : 0;
}

int frec_visit_threads(int (*visit)(uint32_t thread, void *context), void *context)
{
    long directory = open_proc_file("/proc/self/task");
    if (directory < 0)
        return errno;
    int error = frec_visit_directory((int)directory, visit_named_thread,
                                     &(struct thread_visit){visit, context});
    syscall(SYS_close, directory);
    return error;
}
