// The thread tracer's recorders, and the text of each operation's record.
// py/flightrec/report/analysis/operations.py knows a record by its first and third words.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "operations.h"

FREC_TRACER_RECORDER(frec_threads, "threads", 16384, "Creation, exit and joining of threads");
FREC_TRACER_RECORDER(frec_locks, "locks", 65536, "Mutexes, conditions, barriers and semaphores");
FREC_TRACER_FOLLOWS_PLUGINS()

// From the static library, a program gets all wrappers or none: libstdc++ may call those that the
// program does not, and half of the operations would give a false picture.
__attribute__((used)) static void (*const every_wrapper_file[])(void) = {
    (void (*)(void))frec_lock_mutex,
    (void (*)(void))frec_wait_for_condition,
    (void (*)(void))frec_create_thread,
};

#define SITE(count, kinds, format)                                                                 \
    {0, 0, count, kinds, format, "flightrec-threads", "pthread", __LINE__, NULL}
#define ADDRESS(position) ((uint64_t)FLIGHTREC_KIND_POINTER << 4 * (position))
#define NUMBER(position) ((uint64_t)FLIGHTREC_KIND_INT32 << 4 * (position))

#define PLAIN(noun, text) SITE(2, ADDRESS(0) | ADDRESS(1), noun " %p " text " from %p")
#define COUNTED(noun, text)                                                                        \
    SITE(3, ADDRESS(0) | NUMBER(1) | ADDRESS(2), noun " %p " text " %d from %p")
#define WITH_MUTEX(text)                                                                           \
    SITE(3, ADDRESS(0) | ADDRESS(1) | ADDRESS(2), "condition %p " text " with mutex %p from %p")

#define FAILURES(noun)                                                                             \
    [FREC_FAIL] = COUNTED(noun, "failed with error"), [FREC_REFUSE] =                              \
                                                          COUNTED(noun, "refused that with error")
#define ATTEMPTS(noun)                                                                             \
    [FREC_BUSY] = PLAIN(noun, "busy"), [FREC_TIMEOUT] = PLAIN(noun, "timeout"),                    \
    [FREC_ABANDON] = PLAIN(noun, "abandoned"), FAILURES(noun)

struct flightrec_site frec_operation_sites[FREC_OBJECT_KINDS][FREC_ACTIONS] =
    {
        [FREC_MUTEX] =
            {
                [FREC_INIT] = PLAIN("mutex", "init"),
                [FREC_DESTROY] = PLAIN("mutex", "destroy"),
                [FREC_WAIT] = PLAIN("mutex", "wait"),
                [FREC_ACQUIRE] = PLAIN("mutex", "lock"),
                [FREC_INHERIT] = PLAIN("mutex", "lock after its owner died"),
                [FREC_REPAIR] = PLAIN("mutex", "consistent"),
                [FREC_RELEASE] = PLAIN("mutex", "unlock"),
                ATTEMPTS("mutex"),
            },
        [FREC_READ_LOCK] =
            {
                [FREC_WAIT] = PLAIN("rwlock", "wait to read"),
                [FREC_ACQUIRE] = PLAIN("rwlock", "read-lock"),
                ATTEMPTS("rwlock"),
            },
        [FREC_WRITE_LOCK] =
            {
                [FREC_INIT] = PLAIN("rwlock", "init"),
                [FREC_DESTROY] = PLAIN("rwlock", "destroy"),
                [FREC_WAIT] = PLAIN("rwlock", "wait to write"),
                [FREC_ACQUIRE] = PLAIN("rwlock", "write-lock"),
                [FREC_RELEASE] = PLAIN("rwlock", "unlock"),
                ATTEMPTS("rwlock"),
            },
        [FREC_CONDITION] =
            {
                [FREC_INIT] = PLAIN("condition", "init"),
                [FREC_DESTROY] = PLAIN("condition", "destroy"),
                [FREC_WAIT] = WITH_MUTEX("wait"),
                [FREC_ACQUIRE] = WITH_MUTEX("wake"),
                [FREC_INHERIT] = WITH_MUTEX("wake after an owner died"),
                [FREC_TIMEOUT] = WITH_MUTEX("timeout"),
                [FREC_ABANDON] = WITH_MUTEX("abandoned"),
                [FREC_RELEASE] = PLAIN("condition", "signal"),
                [FREC_BROADCAST] = PLAIN("condition", "broadcast"),
                FAILURES("condition"),
            },
        [FREC_BARRIER] =
            {
                [FREC_INIT] = COUNTED("barrier", "init for"),
                [FREC_DESTROY] = PLAIN("barrier", "destroy"),
                [FREC_WAIT] = PLAIN("barrier", "wait"),
                [FREC_ACQUIRE] = PLAIN("barrier", "pass"),
                ATTEMPTS("barrier"),
            },
        [FREC_SEMAPHORE] =
            {
                [FREC_INIT] = COUNTED("semaphore", "init to"),
                [FREC_DESTROY] = PLAIN("semaphore", "destroy"),
                [FREC_OPEN] = COUNTED("semaphore", "open at"),
                [FREC_CLOSE] = PLAIN("semaphore", "close"),
                [FREC_WAIT] = PLAIN("semaphore", "wait"),
                [FREC_ACQUIRE] = PLAIN("semaphore", "take"),
                [FREC_RELEASE] = PLAIN("semaphore", "post"),
                ATTEMPTS("semaphore"),
            },
        [FREC_THREAD] =
            {
                [FREC_WAIT] = PLAIN("thread", "wait to join"),
                [FREC_ACQUIRE] = PLAIN("thread", "join"),
                [FREC_RELEASE] = PLAIN("thread", "exit"),
                [FREC_DETACH] = PLAIN("thread", "detach"),
                [FREC_CANCEL] = PLAIN("thread", "cancel"),
                ATTEMPTS("thread"),
            },
};
