// Call stacks and performance counters, for the recorders that ask for them.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "extras.h"
#include "../base/atomics.h"
#include "../base/kernel_abi.h"
#include "../include/flightrec.h"
#include "../store/anchor.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/thread_state.h"
#include "../store/threads.h"
#include "asides.h"
#include "registry.h"
#include "slow_path.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<execinfo.h>)
#include <execinfo.h>
#else
#define backtrace(frames, size) (memset(frames, 0, (size) * sizeof *(frames)), 0)
#endif

// A recorder's `extras` word: a bit for each counter, FREC_EXTRAS_NO_STRINGS, and the most frames.
enum { EXTRAS_FRAMES_SHIFT = 16, EXTRAS_MOST_FRAMES = 48, EXTRAS_OWN_FRAMES = 12 };
#define EXTRAS_COUNTER_BITS 0x7FFFU

// A counter's number is stored: py/flightrec/report/analysis/counters.py has the same list.
static const struct extras_counter {
    const char *name;
    uint32_t type;
    uint32_t config;
} extras_counters[] = {
    {"task-clock", FREC_PERF_SOFTWARE, FREC_PERF_TASK_CLOCK},
    {"cpu-clock", FREC_PERF_SOFTWARE, FREC_PERF_CPU_CLOCK},
    {"page-faults", FREC_PERF_SOFTWARE, FREC_PERF_PAGE_FAULTS},
    {"minor-faults", FREC_PERF_SOFTWARE, FREC_PERF_MINOR_FAULTS},
    {"major-faults", FREC_PERF_SOFTWARE, FREC_PERF_MAJOR_FAULTS},
    {"context-switches", FREC_PERF_SOFTWARE, FREC_PERF_CONTEXT_SWITCHES},
    {"cpu-migrations", FREC_PERF_SOFTWARE, FREC_PERF_CPU_MIGRATIONS},
    {"cycles", FREC_PERF_HARDWARE, FREC_PERF_CYCLES},
    {"instructions", FREC_PERF_HARDWARE, FREC_PERF_INSTRUCTIONS},
    {"cache-references", FREC_PERF_HARDWARE, FREC_PERF_CACHE_REFERENCES},
    {"cache-misses", FREC_PERF_HARDWARE, FREC_PERF_CACHE_MISSES},
    {"branches", FREC_PERF_HARDWARE, FREC_PERF_BRANCHES},
    {"branch-misses", FREC_PERF_HARDWARE, FREC_PERF_BRANCH_MISSES},
};
enum { EXTRAS_COUNTERS = sizeof extras_counters / sizeof *extras_counters };
_Static_assert(sizeof(struct frec_extras) +
                       sizeof(uint64_t) * (EXTRAS_MOST_FRAMES + EXTRAS_COUNTERS) <=
                   FREC_EXTRAS_SIZE,
               "the largest block fits");

// The open counters of the thread that has the same index in the store.
struct extras_thread {
    uint32_t thread_id;
    uint16_t open, refused; // a bit for each counter
    int descriptors[EXTRAS_COUNTERS];
    uint64_t event_ids[EXTRAS_COUNTERS];
};

// ---------------------------------------------------------------- counters

static int extras_open_event(const struct extras_counter *counter)
{
    // These happen in the kernel: with the kernel left out, they would always read 0.
    bool in_kernel =
        counter->type == FREC_PERF_SOFTWARE && (counter->config == FREC_PERF_CONTEXT_SWITCHES ||
                                                counter->config == FREC_PERF_CPU_MIGRATIONS);
    struct frec_perf_event event = {
        .type = counter->type,
        .size = sizeof event,
        .config = counter->config,
        .exclude_kernel = !in_kernel,
        .exclude_hv = !in_kernel,
    };
    return (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, FREC_PERF_CLOSE_ON_EXEC);
}

// The program may have closed the descriptor and been given its number for a file of its own.
static bool extras_still_ours(const struct extras_thread *state, unsigned counter)
{
    uint64_t id = 0;
    return ioctl(state->descriptors[counter], FREC_PERF_GET_ID, &id) == 0 &&
           id == state->event_ids[counter];
}

static bool extras_open(struct extras_thread *state, unsigned counter)
{
    int descriptor = extras_open_event(&extras_counters[counter]);
    if (descriptor < 0)
        return false;
    // The upper half of the descriptors stays the program's, however many threads it has.
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)descriptor > limit.rlim_cur / 2 ||
        ioctl(descriptor, FREC_PERF_GET_ID, &state->event_ids[counter]) != 0) {
        syscall(SYS_close, descriptor);
        errno = EMFILE;
        return false;
    }
    state->descriptors[counter] = descriptor;
    state->open |= 1U << counter;
    return true;
}

static void extras_record_refusal(unsigned counter, int error)
{
    const char *reason = "perf_event_open failed";
    if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP)
        reason = "this machine does not have it";
    else if (error == EACCES || error == EPERM)
        reason = "not permitted: see the sysctl kernel.perf_event_paranoid";
    else if (error == EMFILE)
        reason = "too many open files";
    FREC_ASIDE(recorder_warning, "Counter %s is unavailable: %s (errno %d)",
               extras_counters[counter].name, reason, error);
}

static struct extras_thread *extras_of_this_thread(void)
{
    struct frec_thread *thread = frec_this_thread();
    struct extras_thread *all = frec_common(FREC_PART_EXTRAS, FREC_MAX_THREADS * sizeof *all);
    if (!thread || !all)
        return NULL;
    struct extras_thread *state = &all[thread->index];
    if (state->thread_id != thread->id) { // they count an ended thread, or a fork's parent
        for (unsigned counter = 0; counter < EXTRAS_COUNTERS; counter++)
            if (state->open >> counter & 1 && extras_still_ours(state, counter))
                syscall(SYS_close, state->descriptors[counter]);
        *state = (struct extras_thread){.thread_id = thread->id};
    }
    return state;
}

// Raw system calls, because read and close are cancellation points.
static bool extras_read(struct extras_thread *state, unsigned counter, uint64_t *value)
{
    if (state->refused >> counter & 1)
        return false;
    bool was_open = state->open >> counter & 1;
    if (was_open ? extras_still_ours(state, counter) : extras_open(state, counter))
        return syscall(SYS_read, state->descriptors[counter], value, sizeof *value) ==
               sizeof *value;
    state->refused |= 1U << counter;
    extras_record_refusal(counter, was_open ? EBADF : errno);
    return false;
}

static void extras_add_counters(struct frec_extras *block, uint32_t wanted, unsigned char *words)
{
    struct extras_thread *state = extras_of_this_thread();
    for (unsigned counter = 0; state && counter < EXTRAS_COUNTERS; counter++) {
        uint64_t value = 0;
        if (wanted >> counter & 1 && extras_read(state, counter, &value)) {
            memcpy(words + sizeof value * block->counter_count++, &value, sizeof value);
            block->counter_set |= 1U << counter;
        }
    }
}

static int extras_try_counter(const char *name, size_t length, uint32_t *wanted)
{
    for (unsigned counter = 0; counter < EXTRAS_COUNTERS; counter++) {
        const char *known = extras_counters[counter].name;
        if (strlen(known) != length || memcmp(known, name, length) != 0)
            continue;
        int descriptor = extras_open_event(&extras_counters[counter]);
        if (descriptor < 0) {
            int error = errno;
            extras_record_refusal(counter, error);
            return error;
        }
        syscall(SYS_close, descriptor);
        *wanted |= 1U << counter;
        return 0;
    }
    FREC_ASIDE(recorder_warning, "Counter %.*s is unknown: try task-clock, page-faults or cycles",
               (int)length, name);
    return EINVAL;
}

int flightrec_record_counters(recorder_info *recorder, const char *names)
{
    struct frec_recorder *entry = recorder ? frec_entry_of(recorder) : NULL;
    if (!entry)
        return recorder ? ENOMEM : EINVAL;
    int saved = errno;
    int first_error = 0;
    uint32_t wanted = 0;
    while (names && *(names += strspn(names, ", "))) {
        size_t length = strcspn(names, ", ");
        int error = extras_try_counter(names, length, &wanted);
        first_error = first_error ? first_error : error;
        names += length;
    }
    frec_set_extras(entry, (FREC_LOAD(entry->extras, RELAXED) & ~EXTRAS_COUNTER_BITS) | wanted);
    errno = saved;
    return first_error;
}

// ---------------------------------------------------------------- call stacks

static void extras_add_stack(struct frec_extras *block, unsigned most, const void *caller,
                             unsigned char *words)
{
    void *frames[EXTRAS_OWN_FRAMES + EXTRAS_MOST_FRAMES];
    int count = backtrace(frames, (int)(EXTRAS_OWN_FRAMES + most));
    int first = 0;
    while (first < count && frames[first] != caller)
        first++;
    // Where the compiler made no jump of a call, the library has more frames.
    while (first < count && (const char *)frames[first] >= flightrec_anchor.code_start &&
           (const char *)frames[first] < flightrec_anchor.code_end)
        first++;
    if (first == count) { // no unwind tables lead out of the library
        frames[0] = (void *)caller;
        first = 0;
        count = 1;
    }
    for (int index = first; index < count && block->frame_count < most; index++) {
        uint64_t address = (uintptr_t)frames[index];
        memcpy(words + sizeof address * block->frame_count++, &address, sizeof address);
    }
}

int flightrec_record_stacks(recorder_info *recorder, unsigned frames)
{
    struct frec_recorder *entry = recorder ? frec_entry_of(recorder) : NULL;
    if (!entry)
        return recorder ? ENOMEM : EINVAL;
    int saved = errno;
    // The first call loads the unwinder and allocates, which a record must never do.
    void *first[1];
    bool unwinds = frames == 0 || backtrace(first, 1) > 0;
    errno = saved;
    if (!unwinds) {
        FREC_ASIDE(recorder_warning, "Call stacks are unavailable: they need glibc and libgcc_s");
        return ENOSYS;
    }
    frames = frames < EXTRAS_MOST_FRAMES ? frames : EXTRAS_MOST_FRAMES;
    frec_set_extras(entry, (FREC_LOAD(entry->extras, RELAXED) & EXTRAS_COUNTER_BITS) |
                               frames << EXTRAS_FRAMES_SHIFT);
    return 0;
}

// ---------------------------------------------------------------- each record

size_t frec_collect_extras(const struct frec_call *call, struct frec_extras *block)
{
    struct frec_thread_state *own = frec_thread_state();
    if (own->collects_extras) // a signal handler has interrupted the unwinder
        return 0;
    own->collects_extras = true;
    FREC_COMPILER_FENCE();

    uint32_t extras = FREC_LOAD(call->recorder->extras, RELAXED);
    unsigned char *words = (unsigned char *)(block + 1);
    *block = (struct frec_extras){0};
    if (extras >> EXTRAS_FRAMES_SHIFT)
        extras_add_stack(block, extras >> EXTRAS_FRAMES_SHIFT, call->caller, words);
    if (extras & EXTRAS_COUNTER_BITS)
        extras_add_counters(block, extras, words + sizeof(uint64_t) * block->frame_count);

    FREC_COMPILER_FENCE();
    own->collects_extras = false;
    size_t count = (size_t)block->frame_count + block->counter_count;
    return count ? sizeof *block + sizeof(uint64_t) * count : 0;
}
