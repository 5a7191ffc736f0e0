// A child of fork leaves its parent's ring file at once, and makes its own at its first record:
// most children only call exec.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../base/memory.h"
#include "arena.h"
#include "common.h"
#include "fork_guard.h"
#include "image_file.h"
#include "layout.h"
#include "ring_file.h"
#include "threads.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HEADER_PAGE = 4096 };

// ---------------------------------------------------------------- leaving the parent's file

void frec_ring_file_before_fork(void)
{
    struct frec_ring_file *file = frec_ring_file();
    const struct frec_store *store = frec_store();
    FREC_STORE(file->recorders, FREC_LOAD(store->recorders, ACQUIRE), RELAXED);
    FREC_STORE(file->tweaks, FREC_LOAD(store->tweaks, ACQUIRE), RELAXED);
    FREC_STORE(file->modules, FREC_LOAD(store->modules, ACQUIRE), RELAXED);
}

// Names and tables are copied. The rings start empty: their records are in the parent's file.
static void make_private(struct frec_chunk *chunk)
{
    size_t size = (size_t)chunk->size;
    char *copy = frec_map(size);
    if (!copy) {
        frec_complain("no memory to leave the parent's ring file", NULL);
        return;
    }
    size_t used = chunk->holds_rings ? sizeof *chunk : (size_t)FREC_LOAD(chunk->used, RELAXED);
    for (size_t done = 0; done < used; done += FREC_COPY_BLOCK)
        if (!frec_is_zero((char *)chunk + done, FREC_COPY_BLOCK))
            memcpy(copy + done, (char *)chunk + done, FREC_COPY_BLOCK);
    ((struct frec_chunk *)copy)->in_file = false;
    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, chunk);
}

bool frec_ring_file_detach(void)
{
    if (!frec_has_ring_file())
        return false;
    struct frec_ring_file *file = frec_ring_file();
    struct frec_control *control = frec_control();
    struct frec_store *store = control->store;
    control->has_ring_file = 0;
    if (frec_is_ring_file(file, file->descriptor))
        close(file->descriptor);
    for (struct frec_chunk *chunk = frec_chunks(); chunk; chunk = chunk->next)
        make_private(chunk);
    frec_arena_start_afresh();

    store->recorders = file->recorders;
    store->recorders->newer = NULL;
    store->tweaks = file->tweaks;
    store->modules = file->modules;
    store->unattributed = store->forgotten = store->file_error = 0;
    for (size_t i = 0; i < FREC_SITE_PAGES; i++)
        if (store->site_pages[i].page && !frec_arena_holds(store->site_pages[i].page))
            store->site_pages[i].page = NULL;
    for (struct frec_recorder *recorder = store->recorders; recorder; recorder = recorder->next) {
        recorder->lanes = recorder->shared_lane = NULL;
        recorder->dropped = recorder->lane_count = 0;
        if (!frec_arena_holds(recorder->argument_names))
            recorder->argument_names = NULL;
    }
    return true;
}

// ---------------------------------------------------------------- children without a file

// A mapping outlasts a change of user or root, and the closing of every descriptor. It has an
// opening of its own, or children would keep the lock that tells readers that we are running.
void frec_map_missing_files(const struct frec_ring_file *file)
{
    struct frec_control *control = frec_control();
    if (control->missing_files)
        munmap((char *)control->missing_files - FREC_MISSING_FILES_AT, HEADER_PAGE);
    control->missing_files = NULL;
    int descriptor =
        open(control->ring_file, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_LARGEFILE);
    if (descriptor < 0)
        return;
    char *page = frec_is_ring_file(file, descriptor)
                     ? mmap(NULL, HEADER_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                     : MAP_FAILED;
    close(descriptor);
    if (page != MAP_FAILED)
        control->missing_files = (void *)(page + FREC_MISSING_FILES_AT);
}

static void report_missing_file(struct frec_control *control, int error)
{
    struct frec_missing_files *missing = control->missing_files;
    if (!missing)
        return;
    // Relaxed: readers take an entry whose pid is still 0 for one that is not listed.
    uint32_t index = FREC_ADD(missing->count, 1, RELAXED);
    if (index < FREC_MISSING_FILES_LISTED) {
        missing->listed[index].error = (uint32_t)error;
        FREC_STORE(missing->listed[index].pid, control->store->pid, RELEASE);
    }
}

// ---------------------------------------------------------------- the child's own file

static void make_child_file(struct frec_control *control, struct frec_ring_file *file)
{
    file->told_full = false;
    int error = frec_move_into_file(file);
    if (error)
        report_missing_file(control, error);
    frec_tell_no_ring_file(file->directory, error);
}

void frec_ring_file_forked(bool may_wait)
{
    struct frec_control *control = frec_control();
    if (!control->ring_file[0])
        return;
    control->attention.file_due = may_wait;
    if (!may_wait)
        make_child_file(control, frec_ring_file());
}

bool frec_ring_file_is_due(void)
{
    // Pairs with the release in frec_make_due_ring_file.
    return FREC_LOAD(frec_control()->attention.file_due, ACQUIRE);
}

// Other threads that record meanwhile wait here, so that none loses a record to the move.
void frec_make_due_ring_file(void)
{
    const struct frec_thread *thread = frec_ring_file_is_due() ? frec_listed_thread() : NULL;
    // In a signal handler that has interrupted an aside, the move would wait for this very thread.
    if (!frec_ring_file_is_due() || (thread && thread->on_slow_path))
        return;
    struct frec_control *control = frec_control();
    struct frec_ring_file *file = frec_ring_file();
    sigset_t mask;
    frec_hold_signals(&mask);
    int error = errno, cancel_state = frec_hold_cancellation();
    if (frec_keep_forks_out()) {
        frec_lock(&file->lock);
        if (frec_ring_file_is_due() && !frec_has_ring_file())
            make_child_file(control, file);
        FREC_STORE(control->attention.file_due, 0, RELEASE);
        frec_unlock(&file->lock);
        frec_let_forks_in();
    }
    frec_allow_cancellation(cancel_state);
    errno = error;
    frec_allow_signals(&mask);
}
