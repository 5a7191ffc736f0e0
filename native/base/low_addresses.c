// An address is only ever a hint, so nothing is replaced. The ranges lie below the break, or
// terabytes above it, so brk is not hemmed in, and they are far from a null pointer. They are where
// the kernel may put a heap or an executable, so no program can count on a fixed mapping there.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "low_addresses.h"
#include "atomics.h"
#include "memory.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ADDRESS_UNIT = 64 * 1024, // a multiple of every page size
    MUCH_STATIC_DATA = 4 * 1024 * 1024,
};

#if UINTPTR_MAX > UINT32_MAX
#define ROOM_BENEATH ((uintptr_t)16 << 30)
#else
#define ROOM_BENEATH ((uintptr_t)64 << 20)
#endif

struct executable_extent {
    uintptr_t start, end, data_size;
    bool is_movable;
};

static int measure_executable(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct executable_extent *found = context;
    found->is_movable = module->dlpi_addr != 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        found->start = found->start ? found->start : start;
        found->end = start + segment->p_memsz;
        found->data_size += segment->p_flags & PF_W ? segment->p_memsz : 0;
    }
    return 1; // it comes first
}

static uintptr_t unit_below(uintptr_t address)
{
    return address & ~(uintptr_t)(ADDRESS_UNIT - 1);
}

// Randomisation leaves a gap between an executable and its heap. It is the first choice, because
// some programs take the first line of /proc/self/maps for their own. A unit stays free at each
// end, so that running off the program's data is still a fault.
static struct frec_address_range range_before_heap(uintptr_t executable_end, uintptr_t heap)
{
    return (struct frec_address_range){unit_below(executable_end - 1) + 2 * (uintptr_t)ADDRESS_UNIT,
                                       unit_below(heap) - ADDRESS_UNIT};
}

// Beneath the executable and its heap. Where there is no room, or the libraries lie lower still,
// it is two thirds of the way up to those, as the kernel places a movable executable.
static struct frec_address_range range_beneath(uintptr_t lowest, uintptr_t libraries)
{
    bool is_cramped = sizeof(void *) > 4 && lowest < 2 * ROOM_BENEATH;
    uintptr_t end = unit_below(is_cramped || libraries < lowest ? libraries / 3 * 2 : lowest);
    if (end < 2 * ROOM_BENEATH)
        return (struct frec_address_range){0, 0};
    return (struct frec_address_range){end - ROOM_BENEATH, end - ADDRESS_UNIT};
}

struct frec_low_addresses frec_find_low_addresses(void)
{
    int error = errno;
    struct frec_low_addresses supply = {{{0, 0}, {0, 0}}};
    struct executable_extent program = {0, 0, 0, false};
    dl_iterate_phdr(measure_executable, &program);
    uintptr_t heap = (uintptr_t)syscall(SYS_brk, 0);
    uintptr_t libraries = getauxval(AT_BASE) ? getauxval(AT_BASE) : getauxval(AT_SYSINFO_EHDR);
    if (program.start && heap > ADDRESS_UNIT && heap != UINTPTR_MAX) {
        // The gap comes after the program's static data, which may itself fill a cut core.
        bool is_behind_much = program.is_movable && program.data_size > MUCH_STATIC_DATA;
        if (!is_behind_much && (!libraries || libraries > heap))
            supply.ranges[FREC_BEFORE_HEAP] = range_before_heap(program.end, heap);
        supply.ranges[FREC_BENEATH_PROGRAM] =
            range_beneath(heap < program.start ? heap : program.start, libraries);
    }
    errno = error;
    return supply;
}

// Relaxed: only the numbers are shared.
static uintptr_t take_addresses(struct frec_address_range *range, size_t size)
{
    uintptr_t start = FREC_LOAD(range->next, RELAXED);
    do {
        if (start >= range->end || size > range->end - start)
            return 0;
    } while (!FREC_SWAP_IF(range->next, start, unit_below(start + size - 1) + ADDRESS_UNIT));
    return start;
}

void *frec_map_low(struct frec_low_addresses *supply, size_t size)
{
    for (size_t i = 0; supply && i < FREC_LOW_RANGES; i++) {
        struct frec_address_range *range = &supply->ranges[i];
        uintptr_t wanted = take_addresses(range, size);
        if (!wanted)
            continue;
        void *memory = frec_map_near(wanted, size);
        if (!memory || (uintptr_t)memory == wanted)
            return memory;
        // Something is in the way. If that is the heap, whatever lies beyond it is brk's.
        FREC_STORE(range->next, range->end, RELAXED);
        munmap(memory, size);
    }
    return frec_map(size);
}
