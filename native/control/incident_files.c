#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "incident_files.h"
#include "../base/descriptors.h"
#include "../base/directories.h"
#include "../base/text.h"
#include "../base/waiting.h"
#include "../self_dump/snapshot.h"
#include "../store/common.h"
#include "../store/image_file.h"
#include "../store/layout.h"
#include "../store/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
#define INCIDENT_SUFFIX ".frec"

struct incident_draft {
    int descriptor;
    bool is_named;
    char path[FREC_PATH_SIZE + FREC_PART_SUFFIX_ROOM];
};

static int open_incident_directory(const struct frec_incidents *incidents)
{
    int directory = open(incidents->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory < 0 ? -1 : frec_adopt_descriptor(directory);
}

// Other processes may save there too, so the files are counted each time.
static uint64_t room_for_incidents(const struct frec_incidents *incidents, int directory)
{
    uint64_t used = frec_list_files(directory, INCIDENT_SUFFIX, NULL);
    return used < incidents->limit ? incidents->limit - used : 0;
}

// DIRECTORY/PROGRAM.PID.ORDER.frec, with one more number beside a file of an earlier run.
static void name_incident(char *path, const struct frec_cause *cause, unsigned attempt)
{
    char *end = frec_name_process_file(path, frec_store()->incidents->directory, frec_store());
    end = frec_append_number(end, cause->order);
    stpcpy(attempt ? frec_append_number(end, attempt) : end, INCIDENT_SUFFIX);
}

// A file without a name leaves nothing behind when the process is killed. Not every file system has
// those, and it takes /proc to name one.
static bool open_draft(struct incident_draft *draft, const char *final_path)
{
    draft->descriptor = access("/proc/thread-self/fd", F_OK) != 0
                            ? -1
                            : open(frec_store()->incidents->directory,
                                   O_TMPFILE | O_WRONLY | O_CLOEXEC | O_LARGEFILE, 0600);
    draft->is_named = draft->descriptor < 0;
    if (draft->is_named && (draft->descriptor = frec_open_part(draft->path, final_path)) < 0)
        return false;
    draft->descriptor = frec_adopt_descriptor(draft->descriptor);
    if (!draft->is_named) {
        struct frec_text path = FREC_TEXT_IN(draft->path);
        frec_text_string(&path, "/proc/thread-self/fd/");
        frec_text_number(&path, (uint64_t)draft->descriptor, 10, 1);
        frec_text_byte(&path, 0);
    }
    return true;
}

static int name_draft(const struct incident_draft *draft, const struct frec_cause *cause)
{
    enum { MOST_NAMESAKES = 100000 };
    char path[FREC_PATH_SIZE];
    unsigned attempt = 0;
    do
        name_incident(path, cause, attempt);
    while (access(path, F_OK) == 0 && ++attempt < MOST_NAMESAKES);
    if (!frec_has_mark(draft->descriptor, FREC_MARK_OUTPUT))
        return EBADF;
    int result = draft->is_named ? rename(draft->path, path)
                                 : linkat(AT_FDCWD, draft->path, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
    return result == 0 ? 0 : errno;
}

// The lock keeps processes from taking the same room. One that has stopped with it is not awaited.
static int publish_draft(const struct incident_draft *draft, const struct frec_cause *cause)
{
    enum { PATIENCE = 10000 };
    const struct frec_incidents *incidents = frec_store()->incidents;
    struct stat64 status;
    if ((fdatasync(draft->descriptor) != 0 && errno != EINVAL) ||
        fstat64(draft->descriptor, &status) != 0)
        return errno;
    int directory = open_incident_directory(incidents);
    if (directory < 0)
        return errno;
    for (unsigned attempt = 0; attempt < PATIENCE && frec_has_mark(directory, FREC_MARK_OUTPUT) &&
                               flock(directory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         attempt++)
        frec_give_way(attempt);
    if (!frec_has_mark(directory, FREC_MARK_OUTPUT))
        return EBADF;
    bool fits = (uint64_t)status.st_size <= room_for_incidents(incidents, directory);
    int error = fits ? name_draft(draft, cause) : FREC_NO_ROOM;
    if (frec_has_mark(directory, FREC_MARK_OUTPUT))
        flock(directory, LOCK_UN); // closing is not enough if the program has forked meanwhile
    frec_close_if_adopted(directory);
    return error;
}

int frec_save_incident(const struct frec_cause *cause)
{
    const struct frec_incidents *incidents = frec_store()->incidents;
    int directory = open_incident_directory(incidents);
    if (directory < 0)
        return errno;
    uint64_t room = room_for_incidents(incidents, directory);
    frec_close_if_adopted(directory);

    char path[FREC_PATH_SIZE];
    struct incident_draft draft;
    name_incident(path, cause, 0);
    if (!open_draft(&draft, path))
        return errno;
    int error = frec_write_incident(draft.descriptor, cause, room);
    error = error ? error : publish_draft(&draft, cause);
    if (error && draft.is_named)
        unlink(draft.path);
    frec_close_if_adopted(draft.descriptor);
    return error;
}
#endif
