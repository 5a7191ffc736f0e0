#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "loader.h"

#include <link.h>

struct module_search {
    uintptr_t address, headers;
};

static int look_for_address(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct module_search *search = context;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            search->headers = (uintptr_t)module->dlpi_phdr;
    }
    return search->headers != 0;
}

uintptr_t frec_module_around(uintptr_t address)
{
    struct module_search search = {address, 0};
    dl_iterate_phdr(look_for_address, &search);
    return search.headers;
}
