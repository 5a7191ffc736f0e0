#include "log_constants.h"

#include <link.h>
#include <stdint.h>
#include <sys/auxv.h>

// The start of glibc's struct dl_find_object, and room for the rest. Older headers lack it.
struct log_module {
    unsigned long long flags;
    const void *start, *end;
    const struct link_map *map;
    unsigned long long rest[16];
};
__attribute__((weak, visibility("default"))) int
frec_find_module(const void *address, struct log_module *found) __asm__("_dl_find_object");

static bool log_is_read_only(const ElfW(Phdr) * headers, size_t count, uintptr_t bias,
                             const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (headers[i].p_type == PT_PHDR) // it comes before those that are loaded
            bias = (uintptr_t)headers - headers[i].p_vaddr;
        else if (headers[i].p_type == PT_LOAD && !(headers[i].p_flags & PF_W) &&
                 (uintptr_t)text - bias - headers[i].p_vaddr < headers[i].p_memsz)
            return true;
    return false;
}

bool frec_is_constant(const char *text)
{
    return log_is_read_only((const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM), 0, text);
}

bool frec_is_literal(const char *text)
{
    if (frec_is_constant(text))
        return true;
    struct log_module module;
    if (!frec_find_module || frec_find_module(text, &module) != 0)
        return false;
    const ElfW(Ehdr) *header = module.start;
    return __builtin_memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           log_is_read_only((const void *)((const char *)header + header->e_phoff), header->e_phnum,
                            module.map->l_addr, text);
}
