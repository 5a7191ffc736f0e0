#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "ring_directory.h"
#include "../base/amounts.h"
#include "../base/atomics.h"
#include "../base/directories.h"
#include "../base/manners.h"
#include "../base/text.h"
#include "layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static uint64_t directory_limit = UINT64_MAX;

void frec_read_directory_limit(void)
{
    frec_size_from_environment("FLIGHTREC_DIR_LIMIT", &directory_limit);
}

// A process locks its file before it writes the header, and has the lock for as long as it runs.
// Unlike a process id, that holds across containers. Readers ask in the same way.
static bool remove_if_ended(int directory, const char *name)
{
    static const char magic[16] = FREC_IMAGE_MAGIC;
    int file = openat64(directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return errno == ENOENT; // another process was quicker
    char head[sizeof magic];
    uint32_t kind = 0;
    bool has_ended =
        read(file, head, sizeof head) == sizeof head && memcmp(head, magic, sizeof magic) == 0 &&
        pread64(file, &kind, sizeof kind, offsetof(struct frec_image, kind)) == sizeof kind &&
        kind == FREC_IMAGE_RING_FILE && flock(file, LOCK_SH | LOCK_NB) == 0;
    close(file);
    return has_ended && (unlinkat(directory, name, 0) == 0 || errno == ENOENT);
}

// Returns the size of what is left.
static uint64_t remove_oldest(int directory, uint64_t most)
{
    _Alignas(struct frec_listed_file) char first[sizeof(struct frec_listed_file)];
    struct frec_text list = FREC_TEXT_IN(first);
    uint64_t total = frec_list_files(directory, ".ring", &list);
    struct frec_listed_file *files = (void *)list.bytes;
    for (size_t count = list.length / sizeof *files; count && total > most; count--) {
        struct frec_listed_file *oldest = files;
        for (size_t i = 1; i < count; i++)
            oldest = files[i].changed_ns < oldest->changed_ns ? &files[i] : oldest;
        if (remove_if_ended(directory, oldest->name))
            total -= oldest->size;
        *oldest = files[count - 1];
    }
    frec_text_release(&list);
    return total;
}

void frec_make_room_in(const char *directory, uint64_t bytes)
{
    static bool told_full;
    int opened =
        directory_limit == UINT64_MAX ? -1 : open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return;
    uint64_t left = remove_oldest(opened, bytes < directory_limit ? directory_limit - bytes : 0);
    close(opened);
    if (left + bytes > directory_limit && FREC_IS_FIRST(told_full))
        frec_complain(directory, " passes FLIGHTREC_DIR_LIMIT, as its ring files are in use or ",
                      "cannot be removed: raise the limit", NULL);
}
