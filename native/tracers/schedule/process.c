// What the scheduler asks the kernel about this process. No malloc, and no cancellation points.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/text.h"
#include "engine.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

long frec_system_call(long number, long a, long b, long c, long d)
{
    return FREC_REAL(syscall)(number, a, b, c, d, 0L, 0L);
}

static long open_file(const char *path)
{
    return frec_system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
}

static void close_file(long file)
{
    frec_system_call(SYS_close, file, 0, 0, 0);
}

long frec_read_file(const char *path, char *bytes, size_t room)
{
    long file = open_file(path);
    if (file < 0)
        return -1;
    long length = frec_system_call(SYS_read, file, (long)bytes, (long)room, 0);
    close_file(file);
    return length;
}

// Calls `visit` with the beginning of each line, until that returns true.
static bool any_line(const char *path, char line_end, bool (*visit)(const char *, const void *),
                     const void *data)
{
    char block[1024], line[64];
    size_t length = 0;
    bool found = false;
    long file = open_file(path), got;
    while (file >= 0 && !found &&
           (got = frec_system_call(SYS_read, file, (long)block, sizeof block, 0)) > 0)
        for (long i = 0; i < got && !found; i++) {
            if (block[i] != line_end) {
                line[length] = block[i];
                length += length < sizeof line - 1;
                continue;
            }
            line[length] = 0;
            length = 0;
            found = visit(line, data);
        }
    if (file >= 0)
        close_file(file);
    return found;
}

static const char *path_with(char (*room)[64], const char *start, uint32_t id, const char *end)
{
    struct frec_text text = FREC_TEXT_IN(*room);
    frec_text_string(&text, start);
    frec_text_number(&text, id, 10, 1);
    frec_text_string(&text, end);
    frec_text_end(&text, 0);
    return *room;
}

int frec_kernel_state_of(uint32_t id, bool *is_ours)
{
    char path[64], line[64];
    long length = frec_read_file(path_with(&path, "/proc/self/task/", id, "/stat"), line, 63);
    line[length > 0 ? length : 0] = 0;
    const char *name_end = strrchr(line, ')');
    if (is_ours)
        *is_ours = strstr(line, " (flightrec-");
    return name_end && name_end[1] ? name_end[2] : 0;
}

static bool is_unknown_thread(uint32_t id)
{
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->id == id)
            return false;
    bool is_ours = false;
    int state = frec_kernel_state_of(id, &is_ours);
    return state && state != 'Z' && state != 'X' && !is_ours;
}

bool frec_has_unknown_threads(void)
{
    struct entry {
        uint64_t inode, offset;
        uint16_t size;
        uint8_t type;
        char name[];
    };
    _Alignas(8) char block[1024];
    bool found = false;
    long directory = open_file("/proc/self/task"), got;
    while (directory >= 0 && !found &&
           (got = frec_system_call(SYS_getdents64, directory, (long)block, sizeof block, 0)) > 0)
        for (long at = 0; at < got && !found; at += ((struct entry *)(block + at))->size) {
            uint32_t id = (uint32_t)strtoul(((struct entry *)(block + at))->name, NULL, 10);
            found = id && is_unknown_thread(id);
        }
    if (directory >= 0)
        close_file(directory);
    return found;
}

static bool is_shared_mapping_of(const char *line, const void *address)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + (*rest == '-'), &rest, 16);
    return start <= (uintptr_t)address && (uintptr_t)address < end && strlen(rest) > 4 &&
           rest[4] == 's';
}

bool frec_is_shared_memory(uintptr_t address)
{
    return any_line("/proc/self/maps", '\n', is_shared_mapping_of, (const void *)address);
}

static bool begins_with(const char *line, const void *start)
{
    return strncmp(line, start, strlen(start)) == 0;
}

bool frec_parent_is_scheduled(void)
{
    char path[64];
    return any_line(path_with(&path, "/proc/", (uint32_t)getppid(), "/environ"), 0, begins_with,
                    FREC_SCHEDULE_VARIABLE "=");
}
