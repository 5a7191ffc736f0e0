// What the recording core offers to the rest of the library.
// Everything here is async-signal-safe and keeps errno, unless it says otherwise.
#ifndef FLIGHTREC_INTERNAL_H
#define FLIGHTREC_INTERNAL_H

#include "builtins.h"
#include "flightrec.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

enum { FREC_DYNAMIC_NAME = 96 }; // room for the name of a recorder made at run time

#define FREC_LOAD(place, order) __atomic_load_n(&(place), __ATOMIC_##order)
#define FREC_STORE(place, value, order) __atomic_store_n(&(place), value, __ATOMIC_##order)
#define FREC_ADD(place, amount, order) __atomic_fetch_add(&(place), amount, __ATOMIC_##order)
#define FREC_SWAP_IF(place, expected, value)                                                       \
    __atomic_compare_exchange_n(&(place), &(expected), value, false, __ATOMIC_SEQ_CST,             \
                                __ATOMIC_SEQ_CST)
#define FREC_INLINE static inline __attribute__((always_inline))
#define FREC_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FREC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// ---------------------------------------------------------------- process.c

// Starts this copy of the library if need be. Null only when there is no memory at all.
struct frec_control *frec_control(void);
struct frec_store *frec_store(void);

// Zeroed private memory that all copies of the library in a process have in common, for state that
// readers never see. A part must always ask for the same size. Null when there is no memory.
enum frec_part {
    FREC_PART_ARENA,
    FREC_PART_REGISTRY,
    FREC_PART_CLOCK,
    FREC_PART_SITES,
    FREC_PART_THREADS,
    FREC_PART_NOTES,
    FREC_PART_DYNAMIC,
    FREC_PART_OUTPUT,
    FREC_PART_DUMP,
    FREC_PART_SPECS,
    FREC_PART_SIGNALS,
    FREC_PART_CHANNELS,
    FREC_PART_EXTRAS,
    FREC_PART_RING_FILE,
    FREC_PART_MODULES,
    FREC_PART_FORK_GUARD,
    FREC_PART_OUTPUT_FILES,
    FREC_PART_REDELIVERIES,
    FREC_PART_THREAD_KEY,
    FREC_PART_THREAD_STATES,
    FREC_PART_FORKS,
    FREC_PART_READINESS,
    FREC_PART_COUNT = 32
};
void *frec_common(enum frec_part part, size_t size);

// Between these two, no module is unloaded under a reader of `value` pointers, and the store is not
// moved into a file. False, with nothing to leave, while it is being moved.
bool frec_enter_store(void);
void frec_leave_store(void);

// Asks the kernel, which says no where a read would get a signal.
bool frec_can_read(uintptr_t address);

// Null in a set-id program.
const char *frec_getenv(const char *name);

// ---------------------------------------------------------------- arena.c

// Zeroed, 16-byte aligned memory in the store, never freed. Null when there is none.
void *frec_allocate(size_t size);
const char *frec_keep_text(const char *text);

// ---------------------------------------------------------------- threads.c

// The calling thread's entry; null when the table is full of live threads.
struct frec_thread *frec_this_thread(void);
uint32_t frec_thread_id(void);
bool frec_thread_has_ended(const struct frec_thread *thread);
// thread_names.c: asks the kernel for the name of every thread that still runs.
void frec_refresh_thread_names(void);

// ---------------------------------------------------------------- registry.c

// The program's object behind an entry; null once its module is unloaded.
static inline recorder_info *frec_info_of(const struct frec_recorder *recorder)
{
    return (recorder_info *)FREC_LOAD(recorder->value, RELAXED);
}
// The entry behind a program's object, registered if need be. Null when there is no memory.
struct frec_recorder *frec_entry_of(recorder_info *info);
// Brings every `last_value` up to date, for readers of ring files and snapshots.
void frec_mirror_values(void);
// Sets `extras`, and keeps the recorder's records off the fast path while it is not 0.
void frec_set_extras(struct frec_recorder *recorder, uint32_t extras);

// ---------------------------------------------------------------- sites.c

// Prepares a site whose texts are known only at run time; they are copied. False without memory.
bool flightrec_site_for(const char *format, const char *file, unsigned line, const char *function,
                        unsigned arg_count, uint64_t kinds, unsigned flags,
                        struct flightrec_site *out) __attribute__((visibility("default")));
// Null for a number that no site has.
const struct frec_site *frec_site_numbered(uint32_t number);
const char *frec_site_file(const struct frec_site *site);
const char *frec_site_function(const struct frec_site *site);
const char *frec_site_blob_type(const struct frec_site *site, unsigned argument);

static inline enum flightrec_kind frec_kind(const struct frec_site *site, unsigned argument)
{
    return (enum flightrec_kind)((site->kinds >> (4 * argument)) & 15);
}

// ---------------------------------------------------------------- clock.c

struct frec_time {
    int64_t wall_ns;
    int64_t elapsed_ns;
};
// The present, with the clock table extended to cover it.
uint64_t frec_ticks_now(void);
// Compares the clocks now, so that a step of the system's clock since the last comparison shows.
void frec_close_clock_window(void);
// `hint` starts as null, and makes the next lookup of a nearby time quick.
struct frec_time frec_time_of(uint64_t ticks, const struct frec_segment **hint);

// ---------------------------------------------------------------- modules.c

// Brings the list of modules up to date. It takes the loader's lock: not for signal handlers.
void frec_notice_modules(void);

// ---------------------------------------------------------------- the slow path

// A record while its statement is still running: pointers among the arguments are the caller's.
struct frec_call {
    recorder_info *info;
    struct frec_recorder *recorder;
    const struct frec_site *site;
    const uint64_t *args; // site->arg_count of them
    const void *caller;
    uint64_t order;
    uint64_t ticks;
    uint32_t suborder;
    uint32_t thread_id;
    int error; // errno at the statement
};

// A record of the library's own: numbered N.k, so that it uses up no order number.
#define FREC_NOTE(name, ...)                                                                       \
    FLIGHTREC_STATEMENT_(FLIGHTREC_SITE_NOTE, &recorder_info_for_##name, __VA_ARGS__)

#pragma GCC visibility pop

#endif
