// An executable, its plugins and a preloaded tracer may each link the library. They share one
// history: an instance that starts looks for one that has.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "instances.h"
#include "../base/atomics.h"
#include "../base/elf_notes.h"
#include "../base/proc_files.h"
#include "anchor.h"
#include "layout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

struct instance_search {
    struct frec_control *found;
    bool any_unloaded;
    int memory; // /proc/self/mem
};

static struct frec_control *control_behind(const struct frec_anchor *entrance, uintptr_t address)
{
    if (memcmp(entrance->magic, frec_entrance.magic, sizeof entrance->magic) != 0 ||
        (uintptr_t)entrance->self != address || entrance->version != FREC_ENTRANCE_VERSION)
        return NULL;
    // Pairs with the release in start_instance.
    return FREC_LOAD(entrance->control, ACQUIRE);
}

static int look_in_module(struct dl_phdr_info *module, size_t size, void *context)
{
    struct instance_search *search = context;
    search->any_unloaded = module->dlpi_subs > 0;
    const unsigned char *note = frec_find_elf_note(module, "flightrec", 1, &size);
    if (note && size >= sizeof(int32_t)) {
        int32_t distance;
        memcpy(&distance, note, sizeof distance);
        uintptr_t address = (uintptr_t)note + (uintptr_t)(intptr_t)distance;
        search->found = control_behind((const struct frec_anchor *)address, address);
    }
    return search->found != NULL;
}

// A lasting entrance is alone on a private read-only page. It is read through the kernel, since
// another thread may unmap any other such page at any time.
static bool look_in_mapping(const char *line, void *context)
{
    struct instance_search *search = context;
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + (*rest == '-'), &rest, 16);
    static const char anonymous[] = " r--p 00000000 00:00 0 ";
    struct frec_anchor entrance;
    if (end - start != getauxval(AT_PAGESZ) ||
        strncmp(rest, anonymous, sizeof anonymous - 1) != 0 ||
        pread64(search->memory, &entrance, sizeof entrance, (off64_t)start) != sizeof entrance)
        return false;
    search->found = control_behind(&entrance, start);
    return search->found != NULL;
}

struct frec_control *frec_find_other_instance(void)
{
    struct instance_search search = {NULL, false, -1};
    dl_iterate_phdr(look_in_module, &search);
    // The only other instance may have been in a plugin that is gone.
    if (!search.found && search.any_unloaded &&
        (search.memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC)) >= 0) {
        frec_find_line("/proc/self/maps", '\n', look_in_mapping, &search);
        close(search.memory);
    }
    return search.found;
}
