// What each thread holds and waits for. It lies outside the rings, so nothing overwrites it.
// A stored format, mirrored by py/flightrec/report/analysis/lock_tables.py; byte order is the
// target's.
#ifndef FLIGHTREC_LOCK_TABLE_H
#define FLIGHTREC_LOCK_TABLE_H

#include <stdint.h>

enum { FREC_LOCK_TABLE_VERSION = 1, FREC_HOLDS = 32, FREC_CONTENDED = 16, FREC_USE_FRAMES = 8 };

enum frec_object {
    FREC_NOTHING,
    FREC_MUTEX,
    FREC_READ_LOCK,
    FREC_WRITE_LOCK,
    FREC_CONDITION,
    FREC_BARRIER,
    FREC_SEMAPHORE,
    FREC_THREAD,
    FREC_OBJECT_KINDS
};

enum frec_use_flag {
    FREC_USE_TIMED = 1,
    FREC_USE_UNWOUND = 2, // `frames` come from unwind tables, not from frame pointers
};

// A hold or a wait.
struct frec_use {
    _Alignas(8) uint64_t object;
    uint64_t partner; // a condition's mutex; for a reader, 1 if waiting writers go first
    uint64_t order;   // of the record that began it; 0 if there was none
    int64_t elapsed_ns;
    int64_t wall_ns;
    uint32_t thread;
    uint32_t serial;
    uint32_t voided; // equal to `serial` once another thread has released the lock
    uint32_t count;  // of recursive acquisitions
    uint16_t kind;   // enum frec_object
    uint16_t flags;  // enum frec_use_flag
    uint32_t frame_count;
    uint64_t frames[FREC_USE_FRAMES]; // return addresses; only the first is certain
};

// Finished waits for one lock.
struct frec_contention {
    _Alignas(8) uint64_t object;
    uint64_t waits;
    uint64_t total_ns;
    uint64_t longest_ns;
    uint64_t longest_order;
    uint64_t kind;
};

enum frec_life { FREC_RUNNING, FREC_EXITED, FREC_CANCELLED, FREC_LEFT_IN_PARENT };

// It passes from an ended thread to a new one, with the contention and any locks left held.
struct frec_lock_table {
    _Alignas(8) uint32_t size;
    uint16_t version;
    uint16_t life; // enum frec_life
    uint32_t thread;
    uint32_t held;      // bit n: holds[n] is in use
    uint32_t untracked; // locks held beyond the table's room
    uint32_t serial;
    uint64_t handle; // pthread_t
    uint64_t start;  // the thread's function, or 0
    uint64_t evicted_contention;
    struct frec_use wait;
    struct frec_use holds[FREC_HOLDS];
    struct frec_contention contended[FREC_CONTENDED];
};

#endif
