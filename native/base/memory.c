#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "memory.h"
#include "kernel_abi.h"
#include "unwatched.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *frec_map(size_t size)
{
    return frec_map_near(0, size);
}

void *frec_map_near(uintptr_t address, size_t size)
{
    int error = errno;
    frec_begin_unwatched(); // the sanitizer takes a mapping for a write to all of it
    void *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    frec_end_unwatched();
    errno = error;
    return memory == MAP_FAILED ? NULL : memory;
}

void *frec_map_sparse(size_t size)
{
    int error = errno;
    void *memory = frec_map(size);
    if (memory) {
        madvise(memory, size, MADV_NOHUGEPAGE);
        madvise(memory, size, MADV_DONTDUMP);
    }
    errno = error;
    return memory;
}

void frec_fault_in(void *pages, size_t size)
{
    enum { POPULATE_FOR_WRITING = 23 };
    int error = errno;
    size_t into_page = (uintptr_t)pages % getauxval(AT_PAGESZ);
    madvise((char *)pages - into_page, size ? size + into_page : 0, POPULATE_FOR_WRITING);
    errno = error;
}

// A requeue of no waiters only reads the word, and sandboxes that forbid process_vm_readv allow
// futexes.
bool frec_can_read(uintptr_t address)
{
    static uint32_t nobody;
    int error = errno;
    bool readable = syscall(SYS_futex, address & ~(uintptr_t)3, FREC_FUTEX_CMP_REQUEUE, 0, NULL,
                            &nobody, 0) >= 0 ||
                    errno == EAGAIN;
    errno = error;
    return readable;
}
