// Writes down which process, program and machine a history comes from.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "identity.h"
#include "../base/manners.h"
#include "../base/proc_files.h"
#include "clock.h"
#include "layout.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static void append_text(char *place, size_t room, const char *text)
{
    size_t used = strlen(place), length = strnlen(text, room - used - 1);
    memcpy(place + used, text, length);
    place[used + length] = 0;
}

static bool clocks_are_shifted(void)
{
    char offsets[128];
    if (!frec_read_small_file("/proc/self/timens_offsets", offsets, sizeof offsets))
        return errno != ENOENT; // the kernel has no time namespaces
    return strpbrk(offsets, "123456789");
}

static const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// The first look into /proc/self takes a fifth of the start, so the path given to exec is tried
// first. It may name a script, or be relative to a directory that the program has left.
static void find_program(char *path, size_t room)
{
    const char *given = (const char *)getauxval(AT_EXECFN);
    bool is_own_name = given && program_invocation_name &&
                       strcmp(last_component(given), last_component(program_invocation_name)) == 0;
    if (is_own_name && *given != '/' && getcwd(path, room))
        append_text(path, room, path[1] ? "/" : "");
    if (given)
        append_text(path, room, strncmp(given, "./", 2) == 0 ? given + 2 : given);
    struct stat status;
    if (is_own_name && *path == '/' && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        return;
    ssize_t length = readlink("/proc/self/exe", path, room - 1);
    if (length > 0)
        path[length] = 0;
}

static uint64_t new_identity(const struct frec_store *store)
{
    const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
    return (((uint64_t)store->start_ns * odd + frec_read_counter()) * odd + store->pid) | 1;
}

void frec_describe_process(struct frec_store *store)
{
    enum { UUID_LENGTH = 36 };
    store->pid = (uint32_t)getpid();
    store->identity = new_identity(store);
    struct utsname system;
    if (uname(&system) == 0) {
        append_text(store->host, sizeof store->host, system.nodename);
        const char *parts[] = {system.sysname, " ", system.release, " ", system.machine};
        for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
            append_text(store->system, sizeof store->system, parts[i]);
    }
    find_program(store->program, sizeof store->program);
    frec_read_small_file("/proc/sys/kernel/random/boot_id", store->boot_id, UUID_LENGTH + 1);
    if ((store->flags & FREC_COUNTER_IS_CLOCK) && clocks_are_shifted())
        store->uptime_ns = 0;

    const char *order = frec_getenv("FLIGHTREC_ORDER");
    if (order && strcmp(order, "clock") == 0)
        store->flags |= FREC_ORDER_FROM_CLOCK;
    else if (order && *order && strcmp(order, "exact") != 0)
        frec_complain("FLIGHTREC_ORDER is neither exact nor clock: ", order, NULL);
}

void frec_become_child(struct frec_store *store, uint64_t fork_order)
{
    memmove(store->ancestors + 1, store->ancestors,
            sizeof store->ancestors - sizeof *store->ancestors);
    store->ancestors[0] = (struct frec_ancestor){store->identity, fork_order, store->pid};
    store->ancestor_count += store->ancestor_count < FREC_MAX_ANCESTORS;
    store->pid = (uint32_t)getpid();
    store->identity = new_identity(store);
    store->fault_thread = store->fault_signal = 0;
}
