#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "core_views.h"
#include "../base/amounts.h"
#include "../base/atomics.h"
#include "../base/low_addresses.h"
#include "../base/manners.h"
#include "common.h"
#include "layout.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/types.h>

static bool wants_core_views;

void frec_read_wish_for_core_views(void)
{
    frec_switch_from_environment("FLIGHTREC_DIR_IN_CORE", &wants_core_views);
}

// It grows only once it is read-only: mlockall would give a writable one pages of its own, which
// would no longer follow the file. A child of fork has another file, and must not keep our lock.
static bool place_core_view(void *place, struct frec_core_view head, int descriptor,
                            uint64_t offset)
{
    size_t page = (size_t)head.distance;
    struct frec_core_view *first =
        mmap64(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor,
               (off64_t)(offset - page));
    if (first == MAP_FAILED)
        return false;
    *first = head;
    if (madvise(first, page, MADV_DONTFORK) == 0 && mprotect(first, page, PROT_READ) == 0 &&
        mremap(first, page, page + (size_t)head.size, MREMAP_MAYMOVE | MREMAP_FIXED, place) ==
            place)
        return true;
    munmap(first, page);
    return false;
}

void frec_add_core_view(const void *chunk, size_t size, int descriptor, uint64_t offset)
{
    static bool told_failure;
    if (!wants_core_views)
        return;
    size_t page = getauxval(AT_PAGESZ);
    struct frec_core_view head = {(uintptr_t)chunk, size, page,
                                  (uintptr_t)chunk ^ (uint64_t)size ^ FREC_CORE_VIEW_CHECK};
    // After a failure the place is left alone, as mremap may have given it up already.
    void *place = frec_map_low(frec_store_addresses(), page + size);
    if ((!place || !place_core_view(place, head, descriptor, offset)) &&
        FREC_IS_FIRST(told_failure))
        frec_complain("cores will not hold all of the ring file, as it cannot be mapped again: ",
                      "keep that file with them", NULL);
}
