#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "image_file.h"
#include "layout.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct frec_image frec_image_of(const struct frec_store *store, enum frec_image_kind kind)
{
    return (struct frec_image){.magic = FREC_IMAGE_MAGIC,
                               .byte_order = FREC_BYTE_ORDER,
                               .version = FREC_FORMAT_VERSION,
                               .word_size = sizeof(void *),
                               .store = (uintptr_t)store,
                               .identity = store->identity,
                               .kind = kind};
}

bool frec_exceeds_file_limit(uint64_t size)
{
    struct rlimit64 limit;
    return getrlimit64(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur;
}

int frec_write_at(int descriptor, const void *data, size_t size, uint64_t offset)
{
    if (frec_exceeds_file_limit(offset + size))
        return EFBIG;
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite64(descriptor, (const char *)data + done, size - done, (off64_t)(offset + done));
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return written ? errno : ENOSPC;
    }
    return 0;
}

__attribute__((no_sanitize("thread"))) bool frec_is_zero(const void *data, size_t size)
{
    typedef uint64_t __attribute__((may_alias)) any_word;
    for (size_t i = 0; i < size / sizeof(any_word); i++)
        if (((const any_word *)data)[i])
            return false;
    return true;
}

static char *append_decimal(char *end, uint64_t number)
{
    if (number >= 10)
        end = append_decimal(end, number / 10);
    *end++ = (char)('0' + number % 10);
    *end = 0;
    return end;
}

char *frec_append_number(char *end, uint64_t number)
{
    return append_decimal(stpcpy(end, "."), number);
}

char *frec_name_process_file(char *path, const char *directory, const struct frec_store *store)
{
    enum { LONGEST_PROGRAM = 48 };
    const char *slash = strrchr(store->program, '/'), *name = slash ? slash + 1 : store->program;
    char *end = stpcpy(stpcpy(path, directory), "/");
    return frec_append_number(mempcpy(end, name, strnlen(name, LONGEST_PROGRAM)), store->pid);
}

const char *frec_file_trouble(int error)
{
    switch (error) {
    case ENOSPC:
    case EDQUOT:
        return "the disk is full; free some space or choose another directory";
    case EFBIG:
        return "it would pass the limit on file sizes; raise `ulimit -f`";
    case EACCES:
    case EPERM:
    case EROFS:
        return "it may not be written; choose another directory";
    case ENOENT:
    case ENOTDIR:
        return "there is no such place; create the directory";
    case ENOMEM:
        return "there is not enough memory";
    case EMFILE:
    case ENFILE:
        return "too many files are open; raise `ulimit -n`";
    case EBADF:
        return "the program has closed the library's descriptor";
    default:
        return "the system refused; choose another directory";
    }
}
