#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "clock_source.h"
#include "../base/loader.h"
#include "../base/manners.h"
#include "layout.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__) || defined(__i386__)
#define KERNELS_NAME_FOR_COUNTER "tsc"
#elif defined(__aarch64__)
#define KERNELS_NAME_FOR_COUNTER "arch_sys_counter"
#endif

#if defined(__x86_64__) && defined(__LP64__)
#define VDSO_CLOCK "__vdso_clock_gettime"
#elif defined(__aarch64__)
#define VDSO_CLOCK "__kernel_clock_gettime"
#endif

// ---------------------------------------------------------------- reading the system's clock

#ifdef VDSO_CLOCK

// dlsym would allocate, and a static program has none. The vDSO is mapped as it lies in its file.
static uintptr_t vdso_symbol(const char *name)
{
    const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);
    const ElfW(Ehdr) *header = (const void *)image;
    if (!image || !header->e_shoff)
        return 0;
    const ElfW(Shdr) *sections = (const void *)(image + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        const ElfW(Sym) *symbols = (const void *)(image + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_DYNSYM && i < table->sh_size / sizeof *symbols;
             i++) {
            if (strcmp(image + sections[table->sh_link].sh_offset + symbols[i].st_name, name) != 0)
                continue;
            const ElfW(Shdr) *code = &sections[symbols[i].st_shndx];
            return (uintptr_t)image + code->sh_offset + (symbols[i].st_value - code->sh_addr);
        }
    }
    return 0;
}

frec_clock_reader *frec_quickest_clock_reader(void)
{
    uintptr_t module = frec_module_around((uintptr_t)clock_gettime);
    // Nobody replaces getpgrp, so it shows where libc is.
    bool is_libcs =
        module != getauxval(AT_PHDR) && module == frec_module_around((uintptr_t)getpgrp);
    uintptr_t direct = is_libcs ? vdso_symbol(VDSO_CLOCK) : 0;
    return direct ? (frec_clock_reader *)direct : clock_gettime;
}

#else

frec_clock_reader *frec_quickest_clock_reader(void)
{
    return clock_gettime;
}

#endif

// It lies six pages below the vDSO since Linux 6.13, and four pages below before that.
void frec_guess_kernel_clock_data(uintptr_t addresses[2])
{
    uintptr_t vdso = getauxval(AT_SYSINFO_EHDR), page = getauxval(AT_PAGESZ);
    addresses[0] = vdso - 6 * page;
    addresses[1] = vdso - 4 * page + 128;
}

int frec_read_clock_by_system_call(clockid_t clock, struct timespec *now)
{
    if (sizeof now->tv_sec != sizeof(long))
        return clock_gettime(clock, now);
    int error = errno;
    long result = syscall(SYS_clock_gettime, clock, now);
    errno = error;
    return (int)result;
}

// ---------------------------------------------------------------- the counter

bool frec_counter_is_forbidden(void)
{
#if defined(__x86_64__) || defined(__i386__)
    int error = errno, mode = PR_TSC_ENABLE;
    prctl(PR_GET_TSC, &mode);
    errno = error;
    return mode == PR_TSC_SIGSEGV;
#else
    return false;
#endif
}

#ifdef KERNELS_NAME_FOR_COUNTER

// Linux takes a counter off this list when it drifts, or differs between processors. A virtual
// machine may prefer another clock and still trust it.
static uint32_t kernels_objection(void)
{
    int file = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                    O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FREC_COUNTER_UNCHECKED;
    char names[256] = " ";
    ssize_t length = read(file, names + 1, sizeof names - 2);
    close(file);
    if (length <= 0)
        return FREC_COUNTER_UNCHECKED;
    return strstr(names, " " KERNELS_NAME_FOR_COUNTER " ") ? 0 : FREC_COUNTER_DISTRUSTED;
}

uint32_t frec_counter_objection(void)
{
    if (frec_counter_is_forbidden())
        return FREC_COUNTER_FORBIDDEN;
    const char *choice = frec_getenv("FLIGHTREC_CLOCK");
    if (choice && strcmp(choice, "monotonic") == 0)
        return FREC_COUNTER_IS_CLOCK;
    if (choice && strcmp(choice, "counter") == 0)
        return 0;
    if (choice && *choice)
        frec_complain("FLIGHTREC_CLOCK is neither counter nor monotonic: ", choice, NULL);
    return kernels_objection();
}

#else

uint32_t frec_counter_objection(void)
{
    return FREC_COUNTER_IS_CLOCK;
}

#endif
