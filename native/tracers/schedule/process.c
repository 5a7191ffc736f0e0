// What the scheduler asks the kernel about this process. No malloc, and no cancellation points.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../base/proc_files.h"
#include "../../base/text.h"
#include "engine.h"

#include <unistd.h>

long frec_system_call(long number, long a, long b, long c, long d)
{
    return FREC_REAL(syscall)(number, a, b, c, d, 0L, 0L);
}

int frec_kernel_state_of(uint32_t id, bool *is_ours)
{
    char line[64];
    frec_read_thread_file(id, "stat", line, sizeof line);
    const char *name_end = strrchr(line, ')');
    if (is_ours)
        *is_ours = strstr(line, " (flightrec-");
    return name_end && name_end[1] ? name_end[2] : 0;
}

static int refuse_unknown_thread(uint32_t id, void *unused)
{
    (void)unused;
    for (const struct frec_runner *each = frec_engine.runners; each; each = each->next)
        if (each->id == id)
            return 0;
    bool is_ours = false;
    int state = frec_kernel_state_of(id, &is_ours);
    return state && state != 'Z' && state != 'X' && !is_ours ? EEXIST : 0;
}

bool frec_has_unknown_threads(void)
{
    return frec_visit_threads(refuse_unknown_thread, NULL) == EEXIST;
}

static bool is_shared_mapping_of(const char *line, void *address)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + (*rest == '-'), &rest, 16);
    return start <= (uintptr_t)address && (uintptr_t)address < end && strlen(rest) > 4 &&
           rest[4] == 's';
}

bool frec_is_shared_memory(uintptr_t address)
{
    return frec_find_line("/proc/self/maps", '\n', is_shared_mapping_of, (void *)address);
}

static bool begins_with(const char *line, void *start)
{
    return strncmp(line, start, strlen(start)) == 0;
}

bool frec_parent_is_scheduled(void)
{
    char room[64];
    struct frec_text path = FREC_TEXT_IN(room);
    frec_text_string(&path, "/proc/");
    frec_text_number(&path, (uint32_t)getppid(), 10, 1);
    frec_text_string(&path, "/environ");
    frec_text_end(&path, 0);
    return frec_find_line(room, 0, begins_with, FREC_SCHEDULE_VARIABLE "=");
}
