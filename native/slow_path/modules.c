// Keeps the list of loaded modules, so that an address in a record can be named later.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "modules.h"
#include "../base/atomics.h"
#include "../base/elf_notes.h"
#include "../include/flightrec.h"
#include "../store/arena.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/store_users.h"
#include "asides.h"
#include "slow_path.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

enum { MOST_MODULES = 4096 };

// The loader's lock, which dl_iterate_phdr holds, guards this.
struct module_state {
    unsigned long long changes;
    uintptr_t program_start, program_end;
    size_t count;
};

static struct module_state *module_state(void)
{
    return frec_common(FREC_PART_MODULES, sizeof(struct module_state));
}

static struct frec_module describe_module(const struct dl_phdr_info *loaded, bool is_program)
{
    struct frec_module module = {.path = is_program ? frec_store()->program : loaded->dlpi_name,
                                 .bias = loaded->dlpi_addr,
                                 .start = UINT64_MAX};
    for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        uintptr_t start = loaded->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        module.start = start < module.start ? start : module.start;
        module.end = start + segment->p_memsz > module.end ? start + segment->p_memsz : module.end;
    }
    size_t size = 0;
    const unsigned char *build_id = frec_find_elf_note(loaded, "GNU", NT_GNU_BUILD_ID, &size);
    if (build_id && size <= sizeof module.build_id) {
        memcpy(module.build_id, build_id, size);
        module.build_id_size = (uint32_t)size;
    }
    return module;
}

static bool is_same_module(const struct frec_module *a, const struct frec_module *b)
{
    return a->start == b->start && a->end == b->end && strcmp(a->path, b->path) == 0 &&
           memcmp(a->build_id, b->build_id, sizeof a->build_id) == 0;
}

static void add_module(struct module_state *state, const struct frec_module *loaded)
{
    struct frec_store *store = frec_store();
    struct frec_module *module = store->modules;
    while (module && !is_same_module(module, loaded))
        module = module->next;
    if (module && !module->unloaded_order)
        return;
    if (module) {
        module->unloaded_order = 0;
    } else {
        const char *path = state->count < MOST_MODULES ? frec_keep_text(loaded->path) : NULL;
        if (!path || !(module = frec_allocate(sizeof *module)))
            return;
        *module = *loaded;
        module->path = path;
        module->loaded_order = frec_next_order();
        state->count++;
        FREC_PUSH(store->modules, module, next);
    }
    FREC_ASIDE(recorder_process, "Loaded %s at %p", module->path, (void *)(uintptr_t)module->start);
}

static int match_module(struct dl_phdr_info *loaded, size_t size, void *wanted)
{
    (void)size;
    const struct frec_module *module = wanted;
    if (loaded->dlpi_addr != module->bias)
        return 0;
    struct frec_module described =
        describe_module(loaded, module->start == module_state()->program_start);
    return is_same_module(&described, module);
}

static void mark_unloaded_modules(void)
{
    for (struct frec_module *module = frec_store()->modules; module; module = module->next)
        if (!module->unloaded_order && !dl_iterate_phdr(match_module, module)) {
            module->unloaded_order = frec_next_order();
            FREC_ASIDE(recorder_process, "Unloaded %s", module->path);
        }
}

static int visit_module(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    bool *first = context;
    struct module_state *state = module_state();
    if (*first && state->changes == loaded->dlpi_adds + loaded->dlpi_subs + 1)
        return 1;
    struct frec_module module = describe_module(loaded, *first);
    if (*first) {
        *first = false;
        state->changes = loaded->dlpi_adds + loaded->dlpi_subs + 1;
        state->program_start = (uintptr_t)module.start;
        state->program_end = (uintptr_t)module.end;
        if (loaded->dlpi_subs)
            mark_unloaded_modules();
    }
    if (module.start != getauxval(AT_SYSINFO_EHDR) && module.start < module.end)
        add_module(state, &module);
    return 0;
}

void frec_notice_modules(void)
{
    int error = errno;
    if (frec_await_store()) {
        bool first = true;
        if (module_state())
            dl_iterate_phdr(visit_module, &first);
        frec_leave_store();
    }
    errno = error;
}

bool frec_is_in_program(const void *address)
{
    const struct module_state *state = module_state();
    return state && (uintptr_t)address >= state->program_start &&
           (uintptr_t)address < state->program_end;
}
