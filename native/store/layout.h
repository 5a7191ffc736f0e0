// The stored format: what readers find in a process, a core or a ring file.
// docs/reference/memory-format.md describes it and py/flightrec/stores/layout/own/structs.py
// mirrors it. Offsets are the same on every architecture; byte order is the target's.
#ifndef FLIGHTREC_LAYOUT_H
#define FLIGHTREC_LAYOUT_H

#include <stdint.h>

#define FREC_FORMAT_VERSION 2
#define FREC_ENTRANCE_VERSION 1 // instances with the same one can share a store
#define FREC_MAGIC "\177flightrec\r\n\032\376\355"
#define FREC_BYTE_ORDER 0x01020304U

// Eight bytes on every target; a 32-bit pointer is in the first four.
#define FREC_POINTER(declarator, name)                                                             \
    union {                                                                                        \
        declarator;                                                                                \
        _Alignas(8) uint64_t name##_storage;                                                       \
    }
#define FREC_REF(type, name) FREC_POINTER(type *name, name)

// ---------------------------------------------------------------- records

enum {
    FREC_SLOT_ARGS = 4,
    FREC_MAX_ARGS = 12,
    FREC_MAX_PARTS = FREC_MAX_ARGS / FREC_SLOT_ARGS,
    FREC_THREAD_BITS = 22, // Linux's own limit on thread ids
    FREC_MAX_DEPTH = 1023,
};

// A slot's site word: a site number and these flags.
#define FREC_SITE_NUMBER 0x000FFFFFU
#define FREC_SLOT_UNTIMED 0x00100000U // `ticks` is only a lower bound
#define FREC_SLOT_ASIDE 0x00200000U   // numbered order.extra
#define FREC_SLOT_EXTRAS 0x00400000U  // `extra` is the position of a frec_extras block
#define FREC_SLOT_PART_SHIFT 24       // 1 or 2: the slot only continues the arguments

enum frec_slot_state { FREC_SLOT_EMPTY, FREC_SLOT_BUSY, FREC_SLOT_DONE, FREC_SLOT_PRINTED };

struct frec_slot {
    _Alignas(8) uint64_t order;
    uint64_t ticks;
    uint32_t site;
    uint32_t thread; // thread id, with the indentation depth above FREC_THREAD_BITS
    uint64_t args[FREC_SLOT_ARGS];
    uint32_t extra;
    union {
        struct {
            uint16_t error; // errno, for a site with %m; in a busy slot, who has claimed it
            uint16_t state; // enum frec_slot_state, used only in a shared lane
        };
        uint32_t claim;
    };
};

// An argument that its site copies is a null pointer, a plain address (copying is off), or this:
#define FREC_COPY_PRESENT (UINT64_C(1) << 63)
#define FREC_COPY_CUT (UINT64_C(1) << 62)
#define FREC_COPY_LENGTH_SHIFT 42
#define FREC_COPY_MAX_LENGTH 0xFFFFFU
#define FREC_COPY_POSITION ((UINT64_C(1) << FREC_COPY_LENGTH_SHIFT) - 1)
// In a shared lane four bytes follow each copy: its bytes, as a little-endian number, modulo this.
#define FREC_CHECK_MODULUS 4294967291U

// In the byte ring, followed by 64-bit words: return addresses, then counter values.
struct frec_extras {
    uint16_t frame_count;
    uint16_t counter_count;
    uint32_t counter_set; // bit n: counter n is among the values
};

// A ring of slots and a ring of copied bytes. An owned lane has one writer at a time and rises in
// order; in a shared lane each slot is claimed on its own, and readers sort.
struct frec_lane {
    _Alignas(64) uint64_t head; // owned: slots finished; shared: slots handed out
    uint64_t bytes_head;        // bytes reserved, published before they are written
    uint64_t last_ticks;
    FREC_REF(struct frec_thread, owner);
    FREC_REF(const void, hot_for); // the recorder_info that may use the fast path here
    FREC_REF(struct frec_slot, cursor);
    FREC_REF(struct frec_slot, end);
    FREC_REF(struct frec_slot, slots);

    uint64_t capacity;      // slots
    uint64_t byte_capacity; // a power of two; a copy never straddles the end
    uint64_t spent;         // slots that began no record, so that written = head - spent
    FREC_REF(unsigned char, bytes);
    FREC_REF(struct frec_lane, next);
    FREC_REF(struct frec_recorder, recorder);
    uint32_t shared;
    uint32_t home;    // its processor, or its thread's id, in the schemes that have one
    uint64_t printed; // how far recorder_dump() has come
};

// ---------------------------------------------------------------- names

enum frec_recorder_flag {
    FREC_RECORDER_BUILTIN = 1, // the library's own, common to all its instances
    FREC_RECORDER_DYNAMIC = 2, // made at run time
    FREC_RECORDER_NO_STRINGS = 4,
    // Five bits: new lanes have at least 2 to this power of bytes. The first release ignores them.
    FREC_RECORDER_ROOM_SHIFT = 8,
    FREC_RECORDER_ROOM = 31 << FREC_RECORDER_ROOM_SHIFT,
    // Five bits: which rule of FLIGHTREC_SAVE_ON names it, counted from 1.
    FREC_RECORDER_RULE_SHIFT = 16,
    FREC_RECORDER_RULE = 31 << FREC_RECORDER_RULE_SHIFT,
    FREC_RECORDER_IS_INCIDENT = 1 << 21, // each of its records is one
};

struct frec_recorder {
    FREC_REF(struct frec_recorder, next); // newest first
    FREC_REF(intptr_t, value);            // the program's trace value; null once unloaded
    int64_t last_value;                   // for readers that cannot follow `value`
    FREC_REF(const char, name);
    FREC_REF(const char, description);
    FREC_REF(struct frec_lane, lanes);       // owned lanes, newest first
    FREC_REF(struct frec_lane, shared_lane); // followed by those that it has outgrown
    uint64_t size;
    uint64_t dropped;    // records that found no room, or came while the history was held
    uint32_t scheme;     // enum flightrec_scheme, never the default
    uint32_t flags;      // enum frec_recorder_flag
    uint32_t generation; // changes when a destroyed recorder's memory is used again
    uint32_t lane_count;
    uint32_t extras;                       // what each record also carries; 0 for nothing
    uint32_t stop_here;                    // written by a debugger's `break`
    FREC_REF(const char, argument_names);  // "a,b,c" from the last export, or null
    FREC_REF(struct frec_recorder, newer); // the way round a damaged entry
};

struct frec_tweak {
    FREC_REF(struct frec_tweak, next);
    FREC_REF(intptr_t, value);
    int64_t last_value;
    FREC_REF(const char, name);
    FREC_REF(const char, description);
    uint64_t flags; // FREC_RECORDER_BUILTIN
};

// The traits are the same bits of the statement's flags. The first release knows only errno.
enum frec_site_flag {
    FREC_SITE_ERRNO = 1,
    FREC_SITE_ENDS_IN_STRING = 2, // a log call whose last argument may bring the final newline
    FREC_SITE_TRAITS = 0xFC,
    FREC_SITE_TWIN = 0x100,        // stands for another in a recorder that keeps no strings
    FREC_SITE_IS_INCIDENT = 0x8000 // by its level, as FLIGHTREC_SAVE_ON has it
};

// Followed by NUL-terminated texts: format (without its mark and final newline), file, function,
// then the type name of each blob. With FLIGHTREC_SITE_BRACES, the last two are a {} format and
// its arguments' types.
struct frec_site {
    FREC_REF(struct frec_site, same_hash);
    uint64_t kinds; // enum flightrec_kind, four bits an argument; see FLIGHTREC_TYPED_SHIFT_
    uint32_t number;
    uint32_t line;
    uint32_t text_size;
    uint16_t copied; // bit n: argument n is copied
    uint16_t wide;   // bit n: it is a wchar_t string
    uint8_t arg_count;
    uint8_t mark; // '>', '<', '=' or 0
    uint16_t flags;
    uint32_t hash;
    // Most bytes to copy: -1 for no limit, -2 - n for the value of argument n. See also withheld.h.
    int32_t precision[FREC_MAX_ARGS];
    char text[];
};

enum { FREC_LANE_CACHE = 64, FREC_THREAD_NAME = 16 };

// A record that its thread has begun and not finished.
struct frec_open_record {
    FREC_POINTER(uintptr_t frame, frame); // 0 for none
    FREC_REF(struct frec_lane, lane);     // the shared lane in which it claims slots, or null,
    FREC_REF(struct frec_slot, slot);     // and the first of those
};

enum frec_preparation { FREC_UNPREPARED, FREC_PREPARED_BY_RECORD, FREC_PREPARED_BY_CALL };

struct frec_thread {
    _Alignas(64) FREC_REF(struct frec_lane, writing); // set while it writes to an owned lane
    uint64_t clock_base; // the clock table covers counter values from here...
    uint64_t clock_span; // ...for this many
    uint64_t clock_bias; // ticks = counter + bias
    uint64_t last_order; // when order comes from the clock
    uint32_t tag;        // a slot's `thread` word
    uint32_t index;
    FREC_REF(struct frec_control, control);
    uint32_t depth;
    uint16_t patience; // records to put in shared lanes before looking for a free one again
    uint8_t orders_by_clock;
    uint8_t on_slow_path;

    uint32_t id;
    uint32_t visits; // only the first release counts these
    char name[FREC_THREAD_NAME];
    uint64_t identity;     // pthread_self(), to tell a reused id
    FREC_REF(void, locks); // the thread tracer's table, or null
    uint32_t shown_depth;  // indentation of the lines that this thread prints
    uint32_t has_signal_stack;
    uint64_t clock_window; // clock_span, even where the fast path may not read the counter
    uint64_t order_origin; // ticks at order number 0, when order comes from the clock
    uint64_t late_order, late_ticks; // on their way from the fast path to the slow one
    struct frec_open_record open;    // the outermost
    uint32_t searches_left;          // before its place is set again
    uint8_t preparation;             // enum frec_preparation
    uint8_t has_ended;               // set when another thread has found that out
    uint8_t collects;                // the kernel's events, whenever its window has to move
    uint8_t unused;
    uint64_t reserved[2];

    struct {
        FREC_REF(struct frec_lane, lane);
    } cache[FREC_LANE_CACHE];
};

struct frec_module {
    FREC_REF(struct frec_module, next);
    FREC_REF(const char, path);
    uint64_t bias; // added to the addresses in the file
    uint64_t start, end;
    uint64_t loaded_order, unloaded_order; // when it was noticed; 0 while it is loaded
    uint32_t build_id_size;
    unsigned char build_id[36];
};

// ---------------------------------------------------------------- time

// From `ticks` on: wall = wall_ns + ((t - ticks) * rate >> 32), and elapsed = wall - origin_ns.
struct frec_segment {
    _Alignas(8) uint64_t ticks;
    uint64_t until; // checked against the system's clock up to here
    int64_t wall_ns;
    int64_t origin_ns;
    uint64_t rate;
    uint64_t error_ns;
};

// The same clock at three tolerances: the coarser the level, the further back its ring reaches.
enum { FREC_CLOCK_LEVELS = 3 };

struct frec_clock_level {
    FREC_REF(struct frec_segment, segments);
    uint64_t capacity;
    uint64_t count;
};

// ---------------------------------------------------------------- the kernel's events

enum frec_run_state {
    FREC_RUN_UNKNOWN,
    FREC_RUN_RUNNING,
    FREC_RUN_PREEMPTED,
    FREC_RUN_BLOCKED,
    FREC_RUN_WAS_BLOCKED, // already when watching began
    FREC_RUN_ENDED,
};

// A thread's last switch, which the ring may have lost long ago. Times are elapsed nanoseconds.
struct frec_kernel_thread {
    _Alignas(8) int64_t since_ns;
    int64_t wait_began_ns, wait_ended_ns; // the last time that it was blocked and ran again
    uint32_t id;                          // 0 in an entry that was never used
    uint32_t state;                       // enum frec_run_state
    char name[FREC_THREAD_NAME];
};

enum { FREC_KERNEL_THREADS = 4096 };

struct frec_kernel_table {
    _Alignas(8) int64_t began_ns;
    int64_t unbroken_ns;        // no event since then was lost
    int64_t collected_ns;       // later events are still with the kernel
    int64_t collected_wall_ns;  // that moment as a time of day,
    uint64_t collected_perf_ns; // and as the kernel's buffers have it
    uint64_t settled_order;     // later events come after this record
    uint32_t is_on;
    uint32_t unwatched; // threads that the kernel refused
    uint32_t keeper;    // the thread whose descriptors, from 0 on, are those of the buffers
    uint32_t buffer_count;
    uint64_t buffer_size;           // of each mapping
    FREC_REF(void *const, buffers); // in private memory
    struct frec_kernel_thread threads[FREC_KERNEL_THREADS];
};

// ---------------------------------------------------------------- incidents

struct frec_cause {
    _Alignas(8) uint64_t order; // of the record that was the incident
    uint64_t began;             // the beginning of a slow span; else 0
    uint64_t duration_ns;
    FREC_REF(const char, rule); // null for flightrec_incident
};

struct frec_incidents {
    FREC_REF(const char, directory);
    FREC_REF(const char, rules); // or null
    uint64_t limit;              // of the directory, in bytes
    uint64_t saved, too_soon, no_room, failed;
    uint64_t error;          // the errno of the last that failed
    struct frec_cause cause; // zeros, except in the snapshot of an incident
};

// ---------------------------------------------------------------- the process

// The head of each mapping that holds stored data.
struct frec_chunk {
    _Alignas(128) FREC_REF(struct frec_chunk, self);
    uint64_t size;
    uint64_t check; // self ^ size ^ FREC_CHUNK_CHECK
    uint64_t used;
    FREC_REF(struct frec_chunk, next);
    uint32_t holds_rings;
    uint32_t in_file;
    uint32_t is_closed; // what lies beyond `used` may not be zeros
};
#define FREC_CHUNK_CHECK UINT64_C(0x6B6E756863636572)

// The head of a mapping that shows a chunk of the ring file once more, for cores.
struct frec_core_view {
    uint64_t address, size; // of the chunk
    uint64_t distance;      // from here to its bytes
    uint64_t check;         // address ^ size ^ FREC_CORE_VIEW_CHECK
};
#define FREC_CORE_VIEW_CHECK UINT64_C(0x7765697665726F63)

enum {
    FREC_SITE_PAGE = 1024,
    FREC_SITE_PAGES = 1024,
    FREC_MAX_THREADS = 4096,
    FREC_MAX_ANCESTORS = 8,
};

enum frec_store_flag {
    FREC_ORDER_FROM_CLOCK = 1,
    FREC_COUNTER_IS_CLOCK =
        2, // records carry the monotonic clock, perhaps for one of these reasons:
    FREC_COUNTER_DISTRUSTED = 4, // by the kernel
    FREC_COUNTER_UNCHECKED = 8,  // the kernel's opinion could not be read
    FREC_COUNTER_FORBIDDEN = 16, // by PR_SET_TSC
};

struct frec_ancestor {
    _Alignas(8) uint64_t identity;
    uint64_t fork_order; // its records are those numbered below this
    uint64_t pid;
};

struct frec_site_page {
    struct {
        FREC_REF(struct frec_site, site);
    } entries[FREC_SITE_PAGE];
};

// The root of the history. It and all that it leads to lie in chunks, so they can live in a file.
struct frec_store {
    _Alignas(8) uint64_t identity; // differs between runs and after fork
    int64_t start_ns;
    uint32_t pid;
    uint32_t flags; // enum frec_store_flag
    uint32_t site_count;
    uint32_t thread_count;
    uint32_t ancestor_count;
    uint32_t fault_thread; // set by the crash handler
    uint32_t fault_signal;
    uint32_t instance_count;
    uint64_t fault_address; // all ones: the signal came with none
    uint64_t unattributed;  // records lost for want of memory for their recorder or site
    FREC_REF(struct frec_recorder, recorders);
    FREC_REF(struct frec_tweak, tweaks);
    FREC_REF(struct frec_module, modules);
    struct frec_clock_level clock[FREC_CLOCK_LEVELS];
    struct frec_ancestor ancestors[FREC_MAX_ANCESTORS]; // the parent first
    unsigned char custom_letters[32];                   // one bit for each byte value
    char host[72];
    char boot_id[40];
    char system[200]; // kernel name, release and machine
    char program[512];
    FREC_REF(struct frec_recorder, oldest_recorder);
    // Records, stored or dropped, of destroyed recorders whose entries have been used again. It
    // rises while the entry's `generation` is odd.
    uint64_t forgotten;
    // CLOCK_BOOTTIME at `start_ns`, by which a merge tells a step of the wall clock from another
    // counter. 0 where it cannot: in a time namespace, the monotonic clock is shifted too.
    int64_t uptime_ns;
    uint64_t file_error; // the errno with which the ring file last failed to grow, or 0
    FREC_REF(struct frec_incidents, incidents); // null unless they are saved
    FREC_REF(struct frec_kernel_table, kernel); // null unless the kernel's events are recorded
    uint64_t reserved[8];
    FREC_REF(struct frec_schedule, schedule); // tracers/schedule/stored.h, or null
    uint32_t unused;
    uint32_t newer_instances; // those of `instance_count` that are not of the first release
    struct {
        FREC_REF(struct frec_site_page, page);
    } site_pages[FREC_SITE_PAGES];
    struct {
        FREC_REF(struct frec_thread, thread);
    } threads[FREC_MAX_THREADS];
};

enum { FREC_MAILBOX_SIZE = 8192, FREC_PATH_SIZE = 4096 };

// Specifications on their way from a debugger: a byte ring of NUL-terminated texts.
struct frec_mailbox {
    _Alignas(8) uint64_t written;
    uint64_t applied;
    char bytes[FREC_MAILBOX_SIZE];
};

// Any byte that is set sends every record down the slow path. Each has one purpose, so that a
// debugger and the program never rewrite each other's.
union frec_attention {
    struct {
        uint8_t mailbox, breaks, paused;
        uint8_t file_due;  // a child of fork that has not recorded yet
        uint8_t scheduled; // enum frec_scheduling
        uint8_t unused[2];
        uint8_t frozen; // writers preserve what they overwrite: see freeze.h
    };
    _Alignas(8) uint64_t any;
};

struct frec_stop {
    _Alignas(8) uint64_t from;              // stop at this order number; UINT64_MAX for never
    FREC_POINTER(void (*hook)(void), hook); // debuggers break here
    uint64_t order;                         // the record that reached the hook,
    uint64_t caller;                        // the return address in its statement,
    uint64_t thread;                        // and its thread
    uint64_t state[3];
};

enum { FREC_BREAK_RULES = 32, FREC_BREAK_RECORDERS = 192 };

// A record fits a rule if it has at least that level, and the thread's id or name if one is given.
struct frec_break_rule {
    uint32_t level;
    uint32_t thread;
    char name[FREC_THREAD_NAME];
};

struct frec_break_recorder {
    FREC_REF(const struct frec_recorder, recorder);
    uint64_t rules; // a bit for each that holds for it
};

// Written by a debugger's `break`: of the records that `stop_here` lets stop, only those that fit a
// rule do. The first release stops at them all, so the debugger checks again.
struct frec_break_rules {
    uint32_t rule_count; // 0: every record fits
    uint32_t recorder_count;
    uint32_t arriving; // threads on their way to the hook
    uint32_t stopping; // set by the debugger, from the hook until it has stopped in the statement
    _Alignas(8) uint64_t usual_rules; // those of a recorder that is not listed
    struct frec_break_rule rules[FREC_BREAK_RULES];
    struct frec_break_recorder recorders[FREC_BREAK_RECORDERS];
};

// What debuggers write to. It is private memory even when the store is in a file.
struct frec_control {
    _Alignas(128) uint64_t next_order;
    _Alignas(128) union frec_attention attention;
    struct frec_stop stop;
    FREC_REF(struct frec_store, store);
    uint64_t identity; // the store's, to recognise the right ring file
    uint64_t has_ring_file;
    FREC_REF(struct frec_missing_files, missing_files); // in that file, or null
    FREC_REF(struct frec_break_rules, break_rules);     // null under the first release
    uint64_t reserved[1];
    FREC_REF(const struct frec_record_hooks, scheduler); // while attention.scheduled is set
    char ring_file[FREC_PATH_SIZE]; // without has_ring_file: an ancestor's, or empty
    struct frec_mailbox mailbox;
};

#define FREC_STARTUP_BREAKS (UINT64_C(1) << 63) // in stop_at: set attention.breaks

// What a debugger asks of an instance that has not started yet.
struct frec_startup {
    _Alignas(8) uint64_t stop_at; // 0 for never
    struct frec_mailbox mailbox;
};

// Where readers begin. Each instance has one, which an ELF note points to; one more has
// a read-only page of its own and outlives them. The first four fields never change their meaning.
// Instances find each other by entrances, which have this shape but a word size of 0, so that no
// reader takes one for an anchor. An anchor of the first release is its entrance too.
struct frec_anchor {
    _Alignas(16) char magic[16];
    uint32_t byte_order;
    uint16_t version;
    uint16_t word_size;
    FREC_REF(const struct frec_anchor, self);
    FREC_REF(struct frec_control, control); // null until the instance has started
    FREC_REF(struct frec_startup, startup);
    FREC_POINTER(void (*stop_hook)(void), stop_hook);
    FREC_REF(const char, code_start); // the functions that record statements call
    FREC_REF(const char, code_end);
};

// ---------------------------------------------------------------- images

#define FREC_IMAGE_MAGIC "\177flightring\r\n\032\376"

enum frec_image_kind {
    FREC_IMAGE_RING_FILE = 1, // chunks, each at a multiple of `alignment`
    FREC_IMAGE_SNAPSHOT,      // pieces, up to one of size 0; later ones lie over earlier ones.
                              // Then likewise those of %+s strings; /proc/self/maps; a null byte
};

// The start of a file that holds a store.
struct frec_image {
    _Alignas(16) char magic[16];
    uint32_t byte_order;
    uint16_t version;
    uint16_t word_size;
    uint64_t store; // its address
    uint64_t identity;
    uint32_t kind;
    uint32_t alignment;
    char parent_file[2048]; // the ring file of the process that this one was forked from
};

enum { FREC_MISSING_FILES_AT = 3072, FREC_MISSING_FILES_LISTED = 8 };

// At that offset in a ring file: descendants that recorded, but could make no file of their own.
// They write here themselves, so the owner of the file never reads it.
struct frec_missing_files {
    uint32_t count;
    struct {
        uint32_t pid;
        uint32_t error; // errno
    } listed[FREC_MISSING_FILES_LISTED];
};

// Followed by `stored` bytes; the rest of its `size` is zeros.
struct frec_piece {
    _Alignas(8) uint64_t address;
    uint64_t size;
    uint64_t stored;
};

#endif
