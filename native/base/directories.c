#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "directories.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int frec_make_absolute(char *path, size_t room, const char *given)
{
    // Not getcwd, which may call malloc. A directory outside the root has no leading slash.
    bool is_prefixed = *given != '/' && syscall(SYS_getcwd, path, room - 1) > 0 && *path == '/';
    char *end = is_prefixed ? stpcpy(path + strlen(path), "/") : path;
    if (strlen(given) >= room - (size_t)(end - path))
        return ENAMETOOLONG;
    stpcpy(end, given);
    return 0;
}

int frec_choose_directory(char *path, size_t room, const char *directory)
{
    int error = frec_make_absolute(path, room, directory);
    if (error || *path != '/')
        return error ? error : errno == ERANGE ? ENAMETOOLONG : ENOENT;
    mkdir(path, 0700);
    return 0;
}

struct file_listing {
    int directory;
    const char *suffix;
    struct frec_text *files;
    uint64_t total;
};

static int list_file(const char *name, void *context)
{
    struct file_listing *listing = context;
    const char *suffix = listing->suffix;
    struct frec_listed_file file;
    struct stat64 status;
    size_t length = strlen(name);
    if (length < strlen(suffix) || length >= sizeof file.name ||
        strcmp(name + length - strlen(suffix), suffix) != 0 ||
        fstatat64(listing->directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
        return 0;
    file.changed_ns = (int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    file.size = (uint64_t)status.st_size;
    memcpy(file.name, name, length + 1);
    if (listing->files)
        frec_text_add(listing->files, &file, sizeof file);
    listing->total += file.size;
    return 0;
}

// Not readdir, which calls malloc.
int frec_visit_directory(int directory, int (*visit)(const char *name, void *context),
                         void *context)
{
    enum { LENGTH_AT = 16, NAME_AT = 19 }; // in the kernel's struct linux_dirent64
    _Alignas(8) char entries[1024] = "";
    int result = 0;
    for (long got;
         !result && (got = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        uint16_t length;
        for (long at = 0; at < got && !result; at += length) {
            memcpy(&length, entries + at + LENGTH_AT, sizeof length);
            result = visit(entries + at + NAME_AT, context);
        }
    }
    return result;
}

uint64_t frec_list_files(int directory, const char *suffix, struct frec_text *files)
{
    struct file_listing listing = {directory, suffix, files, 0};
    lseek(directory, 0, SEEK_SET);
    frec_visit_directory(directory, list_file, &listing);
    return listing.total;
}
