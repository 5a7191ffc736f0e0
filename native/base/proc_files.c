#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "proc_files.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long open_proc_file(const char *path)
{
    return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

bool frec_read_small_file(const char *path, char *text, size_t room)
{
    long file = open_proc_file(path);
    long size = file < 0 ? -1 : syscall(SYS_read, file, text, room - 1);
    if (file >= 0)
        syscall(SYS_close, file);
    text[size > 0 ? size : 0] = 0;
    return size > 0;
}

bool frec_read_thread_file(uint32_t thread, const char *name, char *text, size_t room)
{
    char bytes[64];
    struct frec_text path = FREC_TEXT_IN(bytes);
    frec_text_string(&path, "/proc/self/task/");
    frec_text_number(&path, thread, 10, 1);
    frec_text_byte(&path, '/');
    frec_text_add(&path, name, strlen(name) + 1);
    return frec_read_small_file(path.bytes, text, room);
}

int frec_visit_threads(int (*visit)(uint32_t thread, void *context), void *context)
{
    enum { ENTRY_SIZE_AT = 16, ENTRY_NAME_AT = 19 }; // in struct linux_dirent64
    long directory = open_proc_file("/proc/self/task");
    if (directory < 0)
        return errno;
    _Alignas(8) char entries[4096] = "";
    int error = 0;
    for (long size;
         !error && (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        uint16_t length;
        for (long at = 0; at < size && !error; at += length) {
            memcpy(&length, entries + at + ENTRY_SIZE_AT, sizeof length);
            uint32_t thread = (uint32_t)strtoul(entries + at + ENTRY_NAME_AT, NULL, 10);
            error = thread ? visit(thread, context) : 0;
        }
    }
    syscall(SYS_close, directory);
    return error;
}
