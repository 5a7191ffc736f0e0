// The files that `output=` opens. If the program closes one's descriptor, it is opened again.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/descriptors.h"
#include "../base/directories.h"
#include "../base/memory.h"
#include "../include/flightrec.h"
#include "../slow_path/asides.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "output.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OUTPUT_FILE_FLAGS = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_LARGEFILE };

// Never freed: the program may put an earlier output back.
struct output_file {
    struct output_file *next;
    void *output;     // as the hooks have it
    int first_number; // tells our stream from a later one at its address
    int descriptor;
    bool told_lost;
    _Alignas(8) uint64_t device, inode;
    char path[2 * FREC_PATH_SIZE];
};

static struct output_file **output_files(void)
{
    return frec_common(FREC_PART_OUTPUT_FILES, sizeof(struct output_file *));
}

static struct output_file *output_file_of(void *output)
{
    struct output_file **files = output ? output_files() : NULL;
    // Pairs with the push in output_file_add.
    for (struct output_file *file = files ? FREC_LOAD(*files, ACQUIRE) : NULL; file;
         file = file->next)
        if (file->output == output && file->first_number == frec_output_number(output))
            return file;
    return NULL;
}

static int output_file_open(const char *path, int flags, struct stat64 *status)
{
    int descriptor = open(path, OUTPUT_FILE_FLAGS | flags, 0666);
    if (descriptor < 0)
        return -1;
    if (fstat64(descriptor, status) == 0 && frec_mark_descriptor(descriptor, FREC_MARK_OUTPUT))
        return descriptor;
    close(descriptor);
    return -1;
}

// The path is made absolute, since a daemon also leaves its directory.
static void output_file_name(struct output_file *file, const char *path,
                             const struct stat64 *status)
{
    frec_make_absolute(file->path, sizeof file->path, path);
    file->device = status->st_dev;
    file->inode = status->st_ino;
    FREC_STORE(file->told_lost, false, RELAXED);
}

static int output_file_reopen(struct output_file *file, int closed)
{
    struct stat64 status;
    int descriptor = output_file_open(file->path, O_NONBLOCK, &status);
    if (descriptor >= 0 && status.st_dev == file->device && status.st_ino == file->inode) {
        descriptor = frec_raise_descriptor(descriptor);
        // Another thread may have been quicker, and may even have got the old number.
        if (descriptor == closed || (!frec_has_mark(closed, FREC_MARK_OUTPUT) &&
                                     FREC_SWAP_IF(file->descriptor, closed, descriptor)))
            return descriptor;
        if (descriptor != closed)
            close(descriptor);
        return closed;
    }
    if (descriptor >= 0)
        close(descriptor);
    if (FREC_IS_FIRST(file->told_lost))
        FREC_ASIDE(recorder_warning, "Output is lost: it was closed, and %s cannot be opened again",
                   file->path);
    return FREC_OUTPUT_LOST;
}

int frec_output_descriptor(void *output)
{
    struct output_file *file = output_file_of(output);
    if (!file)
        return frec_output_number(output);
    int descriptor = FREC_LOAD(file->descriptor, RELAXED);
    return frec_has_mark(descriptor, FREC_MARK_OUTPUT) ? descriptor
                                                       : output_file_reopen(file, descriptor);
}

// Another thread may be writing a trace, so the earlier file is replaced under its number.
static void output_file_replace(struct output_file *file, int descriptor)
{
    int number = FREC_LOAD(file->descriptor, RELAXED);
    if (number != descriptor && frec_has_mark(number, FREC_MARK_OUTPUT) &&
        dup3(descriptor, number, O_CLOEXEC) >= 0)
        close(descriptor);
    else
        FREC_STORE(file->descriptor, frec_raise_descriptor(descriptor), RELAXED);
}

static struct output_file *output_file_add(int descriptor, bool as_stream)
{
    struct output_file **files = output_files();
    struct output_file *file = files ? frec_map(sizeof *file) : NULL;
    descriptor = frec_raise_descriptor(descriptor);
    if (file && as_stream)
        file->output = fdopen(descriptor, "w");
    else if (file && descriptor < FREC_OUTPUT_FIRST_STREAM)
        file->output = (void *)(uintptr_t)descriptor;
    if (!file || !file->output) {
        if (file)
            munmap(file, sizeof *file);
        close(descriptor);
        return NULL;
    }
    file->first_number = file->descriptor = descriptor;
    FREC_PUSH(*files, file, next);
    return file;
}

bool frec_output_to_file(const char *path, bool append, bool as_stream)
{
    struct stat64 status;
    int descriptor = output_file_open(path, O_CREAT | (append ? 0 : O_TRUNC), &status);
    if (descriptor < 0)
        return false;
    struct output_file *file = output_file_of(frec_configured_hooks().output);
    if (file)
        output_file_replace(file, descriptor);
    else if (!(file = output_file_add(descriptor, as_stream)))
        return false;
    output_file_name(file, path, &status);
    recorder_configure_output(file->output);
    return true;
}
