// What flightrec adds to the interface of recorder.h. docs/reference/c-interface.md is the manual.

// Variadic macros are an extension in C++98, and no other pragma keeps GCC from saying so.
#if defined(__cplusplus) && __cplusplus < 201103L
#pragma GCC system_header
#endif

#ifndef FLIGHTREC_H
#define FLIGHTREC_H

#include "recorder.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---------------------------------------------------------------- order numbers

// Takes a record and returns its order number, to print in the program's own log.
uint64_t flightrec_order(void);
RECORDER_DECLARE(recorder_marks);

// ---------------------------------------------------------------- sandboxes and real time

// After this, the calling thread's records make no system call. Call it again to have a new name
// of the thread noted. Not for signal handlers. Returns 0, or EAGAIN if the thread has no entry.
int flightrec_prepare_thread(void);

// ---------------------------------------------------------------- the kernel's events

// From now on, context switches and page faults of all threads, and of children of fork, go to the
// recorder `kernel`, as with FLIGHTREC_KERNEL=1. Not for signal handlers. Returns 0, or an errno.
int flightrec_record_kernel_events(void);

// ---------------------------------------------------------------- from a log function

// These are as safe as `record`, and nothing that they are given need outlast the call. `recorder`
// and `file` may be null. The text has no indentation mark, and one final newline is left out.

// Takes a record of what vprintf would print, without formatting it. `arguments` stays unread, so
// the caller can still pass it on.
FLIGHTREC_ENTRY_ void flightrec_logv(recorder_info *recorder, enum flightrec_level level,
                                     const char *file, int line, const char *format,
                                     va_list arguments) __attribute__((format(__printf__, 5, 0)));
FLIGHTREC_ENTRY_ void flightrec_logf(recorder_info *recorder, enum flightrec_level level,
                                     const char *file, int line, const char *format, ...)
    __attribute__((format(__printf__, 5, 6)));
// Takes a record of finished text, which may hold any bytes and needs no terminator.
FLIGHTREC_ENTRY_ void flightrec_log_text(recorder_info *recorder, enum flightrec_level level,
                                         const char *file, int line, const char *text,
                                         size_t length);

// They keep a text or string whole up to this, or half the recorder's room for strings if less.
enum { FLIGHTREC_LONGEST_TEXT = 65536 };

// ---------------------------------------------------------------- structs and arrays

// Arguments for %s that copy an object into the record; a debugger shows it by its type.
#define FLIGHTREC_VALUE(type, object) FLIGHTREC_BLOB_(&(object), sizeof(object), #type)
#define FLIGHTREC_ARRAY(type, first, count)                                                        \
    FLIGHTREC_BLOB_(first, (count) * sizeof *(first), #type "[]")

// ---------------------------------------------------------------- secrets

// In place of an argument that must never be kept: the record shows <withheld>. The value is
// evaluated and then dropped, and what is left is that text, so any log function can take it.
#ifdef __cplusplus
#define FLIGHTREC_SECRET(...) (static_cast<void>(__VA_ARGS__), ::flightrec_withheld_())
#else
#define FLIGHTREC_SECRET(...) ((void)(__VA_ARGS__), flightrec_withheld_())
#endif
const char *flightrec_withheld_(void) __attribute__((__const__));

// Like RECORDER. Its records keep their numbers, and show <withheld> for each string and blob.
#define FLIGHTREC_RECORDER_WITHOUT_STRINGS(name, size, text)                                       \
    FLIGHTREC_DEFINE_(FLIGHTREC_OBJECT_(recorder_info_for_##name, name),                           \
                      FLIGHTREC_NAME_(#name, name), size, text, 0, FLIGHTREC_NO_STRINGS_)
enum { FLIGHTREC_NO_STRINGS_ = 4 };

// ---------------------------------------------------------------- buffer schemes

enum flightrec_scheme {
    FLIGHTREC_DEFAULT,   // as FLIGHTREC_SCHEME says, else adaptive
    FLIGHTREC_ADAPTIVE,  // one ring, and more only while threads collide
    FLIGHTREC_SHARED,    // one ring for all threads, always
    FLIGHTREC_PER_CPU,   // a ring for each processor that records
    FLIGHTREC_PER_THREAD // each thread keeps its own last records
};

#define FLIGHTREC_RECORDER(name, size, text, scheme)                                               \
    FLIGHTREC_DEFINE_(FLIGHTREC_OBJECT_(recorder_info_for_##name, name),                           \
                      FLIGHTREC_NAME_(#name, name), size, text, scheme, 0)

// ---------------------------------------------------------------- room for strings

// Gives each of the recorder's lanes at least that many bytes for copied strings, up to 1 GB. What
// it holds stays. Not for signal handlers. Returns 0, or an errno.
int flightrec_reserve_strings(recorder_info *recorder, size_t bytes);

// The same before main, for a line beside the recorder's definition.
#define FLIGHTREC_STRING_ROOM(name, bytes)                                                         \
    __attribute__((constructor(103),                                                               \
                   no_instrument_function)) static void flightrec_room_for_##name(void)            \
    {                                                                                              \
        flightrec_reserve_strings(&FLIGHTREC_OBJECT_(recorder_info_for_##name, name), bytes);      \
    }                                                                                              \
    struct flightrec_room_for_##name##_

// ---------------------------------------------------------------- recorders made at run time

// Null when there is no memory. The texts are copied.
recorder_info *flightrec_create(const char *name, size_t size, const char *description,
                                enum flightrec_scheme scheme);
// The same for one like FLIGHTREC_RECORDER_WITHOUT_STRINGS.
recorder_info *flightrec_create_without_strings(const char *name, size_t size,
                                                const char *description,
                                                enum flightrec_scheme scheme);
// No thread may record into it any more. Its records stay readable until its memory is needed.
void flightrec_destroy(recorder_info *recorder);

// ---------------------------------------------------------------- the last records

// Write records of the recorders that match to a descriptor, and return how many. A null or empty
// pattern, or "all", is every recorder. Async-signal-safe; later dumps still print those records.
size_t flightrec_dump_tail(int descriptor, const char *pattern, size_t count);
size_t flightrec_dump_since(int descriptor, const char *pattern, uint64_t order);
// Later records get at least this order number, and earlier ones have less. It takes no record.
uint64_t flightrec_next_order(void);

// From now on a failed assert, abort(), a fault or a sanitizer's fatal report is followed by
// flightrec_dump_tail. Not for signal handlers. Returns 0, or an errno.
int flightrec_dump_tail_on_failure(int descriptor, const char *pattern, size_t count);

// ---------------------------------------------------------------- files

// Moves the rings into a new file in `directory`, as FLIGHTREC_DIR does. Returns 0, or an errno.
int flightrec_keep_in(const char *directory);
// Writes a snapshot. Async-signal-safe. Returns 0, or an errno.
int flightrec_save(const char *path);

// ---------------------------------------------------------------- incidents

// Takes a record of `why`, and returns at once. With FLIGHTREC_INCIDENTS, the history up to that
// record is saved there in the background. It is as safe as `record`.
void flightrec_incident(const char *why);
void flightrec_incident_at_(struct flightrec_site *site, const char *why);
// Waits up to ten seconds for an incident that is being saved. `exit` does that itself; call this
// before _exit, exec or abort. Async-signal-safe.
void flightrec_await_incident(void);

#ifdef __cplusplus
}
#endif

#include "flightrec_spans.h"

#endif

// Outside the guard, as in recorder.h.
#if !defined(FLIGHTREC_NO_LOWER_CASE_) && !defined(flightrec_record)
#include "recorder.h"

#define flightrec_order()                                                                          \
    __extension__({                                                                                \
        FLIGHTREC_SITE_(0, 0, 0, "mark");                                                          \
        uint64_t FLIGHTREC_OWN_(order) = flightrec_record_numbered(                                \
            RECORDER_INFO(recorder_marks), &flightrec_site_, FLIGHTREC_NULL_);                     \
        __asm__ volatile("");                                                                      \
        flightrec_order_;                                                                          \
    })

#define flightrec_incident(why)                                                                    \
    __extension__({                                                                                \
        FLIGHTREC_SITE_(FLIGHTREC_SITE_WHOLE, 1, FLIGHTREC_KIND_POINTER, "incident: %s");          \
        flightrec_incident_at_(&flightrec_site_, why);                                             \
        __asm__ volatile("");                                                                      \
    })

// Like `record`, for a pointer. A null recorder records nothing.
#define flightrec_record(recorder, ...)                                                            \
    __extension__({                                                                                \
        recorder_info *FLIGHTREC_OWN_(info) = (recorder);                                          \
        flightrec_info_ ? FLIGHTREC_STATEMENT_(0, flightrec_info_, __VA_ARGS__) : __UINTPTR_MAX__; \
    })
#endif
