// The schedule as it lies in the store, and as a file hands it in to be followed.
// py/flightrec/stores/layout/own/schedule.py and py/flightrec/control/schedules/ mirror it.
#ifndef FLIGHTREC_STORED_SCHEDULE_H
#define FLIGHTREC_STORED_SCHEDULE_H

#include "../../store/layout.h"

enum {
    FREC_SCHEDULE_VERSION = 1,
    FREC_TURN_FRAMES = 8,
    FREC_SCHEDULE_MESSAGE = 512,
    FREC_SCHEDULE_THREADS = 1 << 16,
};
// The parent of a thread that no pthread_create of ours made.
#define FREC_NO_PARENT UINT32_MAX

// A run is a word: so many records in a row by one thread. Its outcome is that of the first.
enum {
    FREC_RUN_LONGEST = 0xFF,
    FREC_RUN_OUTCOME_SHIFT = 8,
    FREC_RUN_THREAD_SHIFT = 16,
    FREC_RUN_ORDER_SHIFT = 32,
};
// Beside the actions for which frec_is_outcome holds.
enum {
    FREC_OUTCOME_CHOSEN = 64, // a barrier's serial thread
    FREC_OUTCOME_LATE,        // woken, but after the deadline
};

// Where threads may be switched.
enum frec_point_kind {
    FREC_AT_NOTHING,
    FREC_BEFORE_OPERATION,
    FREC_AFTER_OPERATION,
    FREC_IN_WAIT,
    FREC_AT_RECORD,
    FREC_AT_LOAD,
    FREC_AT_STORE,
    FREC_AT_ATOMIC,
    FREC_AT_SLEEP,
    FREC_AT_YIELD,
    FREC_AT_ONCE,
    FREC_AT_FUTEX,
    FREC_AT_START,
    FREC_AT_EXIT,
    FREC_AT_RETURN, // from a system call; the only point that is no step
};

enum frec_why {
    FREC_STILL_RUNS,
    FREC_PREEMPTED,
    FREC_BLOCKED,
    FREC_YIELDED,
    FREC_ENDED,
    FREC_LEFT
};

// A stretch in which one thread had the baton. Each point that it passed is a step.
struct frec_turn {
    _Alignas(8) uint64_t order; // the next order number when it began
    uint64_t steps;
    uint32_t thread;
    uint8_t timed_out; // it began with the end of a sleep or a timeout
    uint8_t why;       // enum frec_why: how it ended,
    uint8_t point;     // enum frec_point_kind: and where
    uint8_t object;    // enum frec_object
    uint8_t action;    // enum frec_action
    uint8_t frame_count;
    uint8_t unwound; // they come from unwind tables, not from frame pointers
    uint8_t unused[5];
    uint64_t frames[FREC_TURN_FRAMES];
};

struct frec_birth {
    uint32_t parent;
    uint32_t id;
};

enum frec_verdict { FREC_NO_VERDICT, FREC_DEADLOCK, FREC_DIVERGED, FREC_OUTRUN };

struct frec_schedule {
    _Alignas(8) uint16_t version;
    uint8_t serial; // its entries are turns; else they are runs, in no order, and zeros
    uint8_t full;
    uint32_t verdict;
    uint64_t seed;
    uint64_t lineage; // tells a forked child from its parent and its siblings
    uint64_t first_order;
    uint64_t capacity; // of `entries`, in bytes
    uint64_t used;     // may exceed that
    uint32_t thread_count;
    uint32_t arguments_size;
    FREC_REF(struct frec_birth, births); // by thread number
    FREC_REF(void, entries);
    FREC_REF(const char, arguments); // each ends with a NUL
    char message[FREC_SCHEDULE_MESSAGE];
    uint64_t exit_order; // of a serial one: the next order number when it exited, or 0
};

// The head of a file to follow, in this machine's byte order. After it come the entries, sorted;
// the expected records, each an order number above an index; the parents; the offsets of the
// formats; and those, each with a NUL.
struct frec_plan {
    _Alignas(8) char magic[8];
    uint64_t lineage;
    uint64_t first_order;
    uint64_t exit_order;
    uint64_t entry_count;
    uint64_t expected_count;
    uint32_t thread_count;
    uint32_t format_count;
    uint32_t text_size;
    uint32_t patience_ms;  // for a thread that should come, and does not
    uint32_t fault_thread; // or FREC_NO_PARENT
    uint8_t serial;
    uint8_t full;
    uint16_t unused;
    char program[256]; // without its directory
};
#define FREC_PLAN_MAGIC "frplan1"
enum { FREC_EXPECTED_ORDER_SHIFT = 24 };

#endif
