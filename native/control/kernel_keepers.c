// Opens the kernel's events: one descriptor for each thread and processor, which later threads
// inherit. The descriptors lie in the tables of threads of our own, the keepers. So they count
// against no limit of the program's, it cannot close them, and its children do not get them.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/memory.h"
#include "../base/own_threads.h"
#include "../base/proc_files.h"
#include "../base/waiting.h"
#include "../slow_path/kernel_threads.h"
#include "../store/threads.h"
#include "kernel_watch.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
enum {
    LARGEST_BUFFER = 512 << 10, // what a user may lock for each processor without any limit
    ALL_BUFFERS = 16 << 20,
    MOST_LISTINGS = 8,
    THREAD_SET_SIZE = (1 << FREC_THREAD_BITS) / 8,
};

// Where the opening stands, for the next keeper when this one's table is full.
static struct {
    unsigned char *seen; // a bit for each thread id
    uint32_t thread, processor;
    unsigned listings;
    bool found_more;
} opening;

int frec_leave_descriptors(unsigned kept)
{
    if (syscall(FREC_SYS_CLOSE_RANGE, kept, ~0U, FREC_CLOSE_RANGE_UNSHARE) == 0)
        return 0;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || syscall(SYS_unshare, CLONE_FILES) != 0)
        return errno;
    for (rlim_t descriptor = kept; descriptor < limit.rlim_max && descriptor < 1 << 20;
         descriptor++)
        syscall(SYS_close, (int)descriptor);
    return 0;
}

int frec_open_kernel_events(uint32_t thread, unsigned processor)
{
    struct frec_perf_event event = {.type = FREC_PERF_SOFTWARE,
                                    .size = sizeof event,
                                    .config = FREC_PERF_PAGE_FAULTS,
                                    .sample_period = 1,
                                    .sample_type = FREC_SAMPLE_FIELDS,
                                    .inherit = 1,
                                    .inherit_thread = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .comm = 1,
                                    .task = 1,
                                    .context_switch = 1,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
    long descriptor = syscall(SYS_perf_event_open, &event, thread, processor, -1, 0);
    event.inherit_thread = 0; // new in Linux 5.13
    if (descriptor < 0 && errno == EINVAL)
        descriptor = syscall(SYS_perf_event_open, &event, thread, processor, -1, 0);
    return (int)descriptor;
}

// ---------------------------------------------------------------- the buffers

void frec_unmap_buffers(struct frec_kernel_buffers *buffers)
{
    while (buffers->count)
        munmap(buffers->mappings[--buffers->count], buffers->page_size + buffers->ring_size);
}

static int map_buffers(struct frec_kernel_buffers *buffers, unsigned processors)
{
    for (; buffers->count < processors; buffers->count++) {
        void *mapping = mmap(NULL, buffers->page_size + buffers->ring_size, PROT_READ | PROT_WRITE,
                             MAP_SHARED, (int)buffers->count, 0);
        if (mapping == MAP_FAILED) {
            int error = errno;
            frec_unmap_buffers(buffers);
            return error;
        }
        buffers->mappings[buffers->count] = mapping;
    }
    return 0;
}

static int64_t monotonic_shift(void)
{
    static const char label[] = "monotonic";
    char text[256], *rest;
    frec_read_small_file("/proc/self/timens_offsets", text, sizeof text);
    if (strncmp(text, label, sizeof label - 1) != 0)
        return 0;
    int64_t seconds = strtoll(text + sizeof label, &rest, 10);
    return seconds * 1000000000 + strtoll(rest, NULL, 10);
}

// The starter's events own the buffers, and have the descriptors from 0 on.
static struct frec_refusal open_buffers(struct frec_watch *watch)
{
    struct frec_kernel_buffers *buffers = &watch->collection->buffers;
    buffers->clock_shift_ns = monotonic_shift();
    buffers->pid = frec_store()->pid;
    buffers->page_size = getauxval(AT_PAGESZ);
    unsigned processors = 0;
    while (frec_open_kernel_events(watch->starter, processors) >= 0)
        if (++processors > FREC_MOST_BUFFERS)
            return (struct frec_refusal){FREC_STEP_OPEN, ERANGE};
    if (!processors || errno != EINVAL) // that is the answer for a processor past the last
        return (struct frec_refusal){FREC_STEP_OPEN, errno};
    int error = ENOMEM;
    for (size_t size = LARGEST_BUFFER; error && size >= buffers->page_size; size /= 2) {
        buffers->ring_size = size;
        if (size * processors <= ALL_BUFFERS || size == buffers->page_size)
            error = map_buffers(buffers, processors);
    }
    return (struct frec_refusal){FREC_STEP_BUFFERS, error};
}

// ---------------------------------------------------------------- threads that already run

// Returns whether it had been seen before.
static bool see_thread(uint32_t thread)
{
    unsigned char *byte = &opening.seen[thread / 8 % THREAD_SET_SIZE], before = *byte;
    *byte |= (unsigned char)(1 << thread % 8);
    return *byte == before;
}

// It is being watched already, so an event follows if this state changes.
static void describe_thread(uint32_t thread)
{
    struct frec_kernel_thread *entry = frec_list_watched(frec_store()->kernel, thread, INT64_MAX);
    if (!entry)
        return;
    *entry = (struct frec_kernel_thread){.id = thread, .since_ns = INT64_MAX};
    char text[64];
    frec_read_thread_file(thread, "stat", text, sizeof text);
    const char *name = strchr(text, '('), *end = strrchr(text, ')');
    if (!name || !end || end <= name || end - name > FREC_THREAD_NAME)
        return;
    memcpy(entry->name, name + 1, (size_t)(end - name - 1));
    if (end[2] == 'S' || end[2] == 'D')
        entry->state = FREC_RUN_WAS_BLOCKED;
}

static void leave_unwatched(struct frec_watch *watch, struct frec_refusal refusal)
{
    frec_store()->kernel->unwatched++;
    watch->refusal = refusal;
}

// Its events go to the starter's buffers. EMFILE if this keeper cannot finish that.
static int open_thread(struct frec_watch *watch)
{
    for (; opening.processor < watch->collection->buffers.count; opening.processor++) {
        int descriptor = frec_open_kernel_events(opening.thread, opening.processor);
        if (descriptor >= 0 &&
            syscall(SYS_ioctl, descriptor, FREC_PERF_SET_OUTPUT, (long)opening.processor) == 0)
            continue;
        if (errno == EMFILE)
            return EMFILE;
        if (errno != ESRCH)
            leave_unwatched(watch, (struct frec_refusal){FREC_STEP_OPEN, errno});
        opening.thread = 0;
        return 0;
    }
    describe_thread(opening.thread);
    opening.thread = 0;
    return 0;
}

static bool is_new_thread(uint32_t thread)
{
    // A /proc of another pid namespace lists other numbers.
    return !see_thread(thread) && syscall(SYS_tgkill, frec_store()->pid, thread, 0) == 0;
}

static int open_listed_thread(uint32_t thread, void *watch)
{
    if (!is_new_thread(thread))
        return 0;
    opening.found_more = true;
    opening.thread = thread;
    opening.processor = 0;
    return open_thread(watch);
}

static int count_listed_thread(uint32_t thread, void *watch)
{
    if (is_new_thread(thread))
        leave_unwatched(watch, (struct frec_refusal){FREC_STEP_OPEN, EMFILE});
    return 0;
}

// A thread that is not watched yet may start another, so the list is read until it has no new one.
static int open_other_threads(struct frec_watch *watch)
{
    int error = opening.thread ? open_thread(watch) : 0;
    for (; !error && opening.listings < MOST_LISTINGS; opening.listings++) {
        if ((error = frec_visit_threads(open_listed_thread, watch)) || !opening.found_more)
            break;
        opening.found_more = false;
    }
    return error;
}

// ---------------------------------------------------------------- the keepers

static bool begin_opening(struct frec_watch *watch)
{
    watch->refusal = open_buffers(watch);
    if (watch->refusal.error)
        return false;
    describe_thread(watch->starter);
    memset(&opening, 0, sizeof opening);
    if (watch->is_alone)
        return false;
    if (!(opening.seen = frec_map(THREAD_SET_SIZE))) {
        leave_unwatched(watch, (struct frec_refusal){FREC_STEP_LIST, ENOMEM});
        return false;
    }
    see_thread(watch->starter);
    see_thread(watch->collector);
    return true;
}

// True if another keeper goes on with it.
static bool open_or_hand_on(struct frec_watch *watch)
{
    see_thread(frec_thread_id());
    int error = open_other_threads(watch);
    if (error == EMFILE && watch->keeper_count < FREC_MOST_KEEPERS &&
        frec_start_own_thread(frec_keep_descriptors, watch) == 0)
        return true;
    if (error == EMFILE) {
        if (opening.thread)
            leave_unwatched(watch, (struct frec_refusal){FREC_STEP_OPEN, EMFILE});
        frec_visit_threads(count_listed_thread, watch);
    } else if (error) {
        watch->refusal = (struct frec_refusal){FREC_STEP_LIST, error};
    }
    munmap(opening.seen, THREAD_SET_SIZE);
    return false;
}

void *frec_keep_descriptors(void *argument)
{
    struct frec_watch *watch = argument;
    bool is_first = !watch->keeper_count;
    watch->keepers[watch->keeper_count++] = frec_thread_id();
    prctl(PR_SET_NAME, "flightrec-keep");
    int error = frec_leave_descriptors(watch->collection->buffers.count);
    if (error)
        watch->refusal = (struct frec_refusal){FREC_STEP_DESCRIPTORS, error};
    if (error || (is_first && !begin_opening(watch)) || !open_or_hand_on(watch))
        frec_set_watch_phase(watch, FREC_WATCH_ON);
    // Pairs with frec_set_watch_phase.
    for (uint32_t phase; (phase = FREC_LOAD(watch->phase, ACQUIRE)) != FREC_WATCH_LEAVING;)
        frec_sleep_on(&watch->phase, phase, 0);
    return NULL;
}
#endif
