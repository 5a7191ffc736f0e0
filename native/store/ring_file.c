// Keeps the store in a file, which outlives SIGKILL. The chunks stay at their addresses, so
// recording does not know the difference.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "ring_file.h"
#include "../base/atomics.h"
#include "../base/descriptors.h"
#include "../base/directories.h"
#include "../base/manners.h"
#include "../base/waiting.h"
#include "../include/flightrec.h"
#include "arena.h"
#include "builtins.h"
#include "common.h"
#include "core_views.h"
#include "image_file.h"
#include "lanes.h"
#include "layout.h"
#include "open_record.h"
#include "ring_directory.h"
#include "store_users.h"
#include "threads.h"
#include "values.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool frec_has_ring_file(void)
{
    // Pairs with the release in frec_move_into_file.
    return FREC_LOAD(frec_control()->has_ring_file, ACQUIRE);
}

bool frec_is_ring_file(const struct frec_ring_file *file, int descriptor)
{
    struct stat status;
    return descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

// Takes the disk space now, so that no later store can raise SIGBUS. Returns 0 or an errno.
static int reserve_space(int descriptor, uint64_t offset, uint64_t size)
{
    if (frec_exceeds_file_limit(offset + size))
        return EFBIG;
    while (fallocate64(descriptor, 0, (off64_t)offset, (off64_t)size) != 0) {
        if (errno == EINTR)
            continue;
        if (errno != EOPNOTSUPP)
            return errno;
        static const char zeros[FREC_COPY_BLOCK];
        int error = 0;
        for (uint64_t done = 0; done < size && !error; done += sizeof zeros)
            error = frec_write_at(descriptor, zeros, sizeof zeros, offset + done);
        return error;
    }
    return 0;
}

// Processes that start together each make room for themselves alone, so the last one looks again.
static int reserve_within_limit(const struct frec_ring_file *file, int descriptor, uint64_t offset,
                                uint64_t size)
{
    frec_make_room_in(file->directory, size);
    int error = reserve_space(descriptor, offset, size);
    frec_make_room_in(file->directory, 0);
    return error;
}

static void *map_file(void *address, size_t size, int descriptor, uint64_t offset)
{
    void *memory = mmap64(address, size, PROT_READ | PROT_WRITE,
                          MAP_SHARED | (address ? MAP_FIXED : 0), descriptor, (off64_t)offset);
    if (memory == MAP_FAILED)
        return NULL;
    frec_add_core_view(memory, size, descriptor, offset);
    return memory;
}

void *frec_map_in_file(size_t size)
{
    if (!frec_has_ring_file())
        return NULL;
    struct frec_ring_file *file = frec_ring_file();
    const char *path = frec_control()->ring_file;
    int cancel_state = frec_hold_cancellation();
    // A daemon may have closed our descriptor, and opened something else with its number.
    bool reopened = !frec_is_ring_file(file, file->descriptor);
    int descriptor = reopened
                         ? open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_LARGEFILE)
                         : file->descriptor;
    uint64_t offset = FREC_ADD(file->size, size, RELAXED);
    int error = reopened && !frec_is_ring_file(file, descriptor)
                    ? ENOENT
                    : reserve_within_limit(file, descriptor, offset, size);
    void *place = error ? NULL : frec_map_low(frec_store_addresses(), size);
    void *memory = place ? map_file(place, size, descriptor, offset) : NULL;
    if (place && !memory)
        munmap(place, size);
    if (reopened && descriptor >= 0)
        close(descriptor);
    if (!memory) {
        // Published to readers with the lane that gets memory outside the file.
        FREC_STORE(frec_store()->file_error, (uint64_t)(error ? error : ENOMEM), RELAXED);
        uint64_t end = offset + size;
        FREC_SWAP_IF(file->size, end, offset);
        if (FREC_IS_FIRST(file->told_full))
            frec_complain("some rings stay in memory only, as ", path,
                          " cannot grow: ", frec_file_trouble(error ? error : ENOMEM), NULL);
    }
    frec_allow_cancellation(cancel_state);
    return memory;
}

// ---------------------------------------------------------------- opening

// DIRECTORY/PROGRAM.PID.ring, or PROGRAM.PID.N.ring beside an earlier run or an earlier exec.
static int create_file(const struct frec_ring_file *file, const struct frec_store *store,
                       char *path)
{
    char *end = frec_name_process_file(path, file->directory, store);
    for (unsigned attempt = 0; attempt < 100000; attempt++) {
        stpcpy(attempt ? frec_append_number(end, attempt) : end, ".ring");
        int descriptor =
            open(path, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC | O_LARGEFILE, 0600);
        if (descriptor >= 0)
            return frec_raise_descriptor(descriptor);
        if (errno != EEXIST)
            break;
    }
    return -1;
}

static int write_chunk(int descriptor, const struct frec_chunk *chunk, uint64_t offset)
{
    int error = 0;
    for (uint64_t done = 0; done < chunk->size && !error; done += FREC_COPY_BLOCK)
        if (!frec_is_zero((const char *)chunk + done, FREC_COPY_BLOCK))
            error = frec_write_at(descriptor, (const char *)chunk + done, FREC_COPY_BLOCK,
                                  offset + done);
    return error;
}

static bool await_threads(const struct frec_store *store, bool on_fast_path)
{
    for (uint32_t i = 0; i < FREC_LOAD(store->thread_count, ACQUIRE); i++) {
        const struct frec_thread *thread = FREC_LOAD(store->threads[i].thread, ACQUIRE);
        for (int wait = 0; thread &&
                           (on_fast_path ? !!FREC_LOAD(thread->writing, ACQUIRE)
                                         : FREC_LOAD(thread->on_slow_path, ACQUIRE)) &&
                           !frec_thread_has_ended(thread);
             wait++) {
            if (wait == 20000)
                return false;
            frec_sleep(100 * FREC_MICROSECOND);
        }
    }
    return true;
}

// A fence in every thread, so that the writers need none of their own.
static void fence_all_threads(const struct frec_store *store)
{
    enum { PRIVATE_EXPEDITED = 8, REGISTER_PRIVATE_EXPEDITED = 16 };
    if (store->thread_count > (frec_listed_thread() != NULL) &&
        (syscall(SYS_membarrier, REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0 ||
         syscall(SYS_membarrier, PRIVATE_EXPEDITED, 0, 0) != 0))
        frec_sleep(FREC_MILLISECOND);
}

// Until attention.paused is cleared, other threads count their records instead of storing them.
static bool hold_writers(struct frec_control *control)
{
    struct frec_store *store = control->store;
    FREC_STORE(control->attention.paused, 1, SEQ_CST);
    fence_all_threads(store);
    if (!frec_await_store_users() || !await_threads(store, false))
        return false;
    for (struct frec_recorder *recorder = store->recorders; recorder; recorder = recorder->next)
        frec_cool_lanes(recorder);
    fence_all_threads(store);
    return await_threads(store, true);
}

// A thread that was only finding out about the pause may have been copied with its mark set.
static void clear_stale_marks(const struct frec_store *store)
{
    for (uint32_t i = 0; i < store->thread_count; i++) {
        struct frec_thread *thread = store->threads[i].thread;
        if (thread) {
            FREC_STORE(thread->writing, NULL, RELAXED);
            FREC_STORE(thread->on_slow_path, 0, RELAXED);
            if (thread != frec_listed_thread())
                thread->open.frame = 0;
        }
    }
}

static uint64_t chunks_size(void)
{
    uint64_t size = 0;
    for (const struct frec_chunk *chunk = frec_chunks(); chunk; chunk = chunk->next)
        size += chunk->size;
    return size;
}

// Others lose their records while the chunks are copied, and page faults would be most of the time.
__attribute__((no_sanitize("thread"))) static void touch_chunks(void)
{
    for (const struct frec_chunk *chunk = frec_chunks(); chunk; chunk = chunk->next)
        for (uint64_t done = 0; done < chunk->size; done += FREC_COPY_BLOCK)
            (void)((const volatile char *)chunk)[done];
}

static int move_chunks(struct frec_ring_file *file, uint64_t start)
{
    uint64_t offset = start;
    file->size = start + chunks_size();
    int error = reserve_space(file->descriptor, 0, file->size);
    for (struct frec_chunk *chunk = frec_chunks(); chunk && !error;
         offset += chunk->size, chunk = chunk->next)
        error = write_chunk(file->descriptor, chunk, offset);
    offset = start;
    for (struct frec_chunk *chunk = frec_chunks(); chunk && !error;
         offset += chunk->size, chunk = chunk->next)
        if (map_file(chunk, (size_t)chunk->size, file->descriptor, offset))
            chunk->in_file = true;
    return error;
}

int frec_move_into_file(struct frec_ring_file *file)
{
    struct frec_control *control = frec_control();
    struct frec_store *store = control->store;
    struct frec_image image = frec_image_of(store, FREC_IMAGE_RING_FILE);
    image.alignment = (uint32_t)getauxval(AT_PAGESZ);
    memcpy(image.parent_file, control->ring_file,
           strnlen(control->ring_file, sizeof image.parent_file - 1));

    struct stat status = {0};
    file->descriptor = create_file(file, store, control->ring_file);
    int error = file->descriptor < 0 || fstat(file->descriptor, &status) != 0 ? errno : 0;
    if (!error) {
        // The mappings keep the lock until exit or exec, which tells readers that we are gone.
        flock(file->descriptor, LOCK_EX | LOCK_NB);
        file->device = status.st_dev;
        file->inode = status.st_ino;
        for (struct frec_recorder *recorder = store->recorders; recorder; recorder = recorder->next)
            frec_prepare_lane(recorder);
        frec_mirror_values();
        // The slow part of taking space is done before anyone is held.
        error = reserve_within_limit(file, file->descriptor, 0, image.alignment + chunks_size());
        if (store->thread_count > 1)
            touch_chunks();
    }
    if (!error) {
        bool held = hold_writers(control);
        error = held ? move_chunks(file, image.alignment) : EBUSY;
        if (!error) {
            clear_stale_marks(store);
            frec_write_at(file->descriptor, &image, sizeof image, 0);
            frec_ring_file_before_fork(); // for a fork that another thread has begun
            FREC_STORE(control->has_ring_file, 1, RELEASE);
        }
        FREC_STORE(control->attention.paused, 0, SEQ_CST);
        frec_settle_unattributed();
    }
    if (error) {
        if (file->descriptor >= 0) {
            unlink(control->ring_file);
            close(file->descriptor);
        }
        stpcpy(control->ring_file, image.parent_file);
        return error;
    }
    frec_map_missing_files(file);
    if (FREC_TWEAK(recorder_lock_memory))
        frec_lock_chunks();
    return 0;
}

int flightrec_keep_in(const char *directory)
{
    struct frec_ring_file *file = frec_ring_file();
    if (!file || !directory || !*directory)
        return file ? EINVAL : ENOMEM;
    frec_abandon_own_records();
    frec_make_due_ring_file();
    int saved = errno, cancel_state = frec_hold_cancellation();
    frec_lock(&file->lock);
    int error = frec_has_ring_file()
                    ? EALREADY
                    : frec_choose_directory(file->directory, sizeof file->directory, directory);
    error = error ? error : frec_move_into_file(file);
    frec_unlock(&file->lock);
    frec_allow_cancellation(cancel_state);
    errno = saved;
    return error;
}

void frec_tell_no_ring_file(const char *directory, int error)
{
    if (error)
        frec_complain("the rings stay in memory only, as no file can be kept in ", directory, ": ",
                      frec_file_trouble(error), NULL);
}

void frec_ring_file_start(void)
{
    const char *directory = frec_getenv("FLIGHTREC_DIR");
    if (directory && *directory)
        frec_tell_no_ring_file(directory, flightrec_keep_in(directory));
}

void frec_ring_file_join(void)
{
    const struct frec_ring_file *file = frec_has_ring_file() ? frec_ring_file() : NULL;
    uint16_t version = FREC_FORMAT_VERSION;
    if (file && frec_is_ring_file(file, file->descriptor))
        frec_write_at(file->descriptor, &version, sizeof version,
                      offsetof(struct frec_image, version));
}
