#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "common.h"
#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../base/manners.h"
#include "../base/memory.h"
#include "../base/waiting.h"
#include "anchor.h"
#include "events.h"
#include "layout.h"
#include "store_users.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>

enum { COMMON_ROOM = 48 * 1024, SMALL_PART = COMMON_ROOM / 2 };

// What all instances in a process have in common. It is never unmapped.
struct common_block {
    struct frec_control control;
    void *parts[FREC_PART_COUNT];
    _Alignas(8) uint64_t unattributed;
    uint32_t store_users;
    uint32_t room_used;
    _Alignas(64) char room[COMMON_ROOM];
};

static struct common_block *common; // set before the start is complete
static uint32_t start_taken;
static uintptr_t starting_thread;

void *frec_common(enum frec_part part, size_t size)
{
    if (!frec_control())
        return NULL;
    // Pairs with the swap below.
    void *known = FREC_LOAD(common->parts[part], ACQUIRE);
    if (known)
        return known;
    uint32_t rounded = (uint32_t)((size + 63) & ~(size_t)63);
    uint32_t start =
        size <= SMALL_PART ? FREC_ADD(common->room_used, rounded, RELAXED) : COMMON_ROOM;
    void *made = start + size <= COMMON_ROOM ? &common->room[start] : frec_map(size);
    return !made || FREC_SWAP_IF(common->parts[part], known, made) ? made : known;
}

void frec_lock(uint32_t *lock)
{
    uint32_t pid = frec_store()->pid;
    // Pairs with the release in frec_unlock. Another pid is a holder that a fork left behind.
    for (unsigned attempt = 0; FREC_SWAP(*lock, pid, ACQUIRE) == pid; attempt++)
        frec_give_way(attempt);
}

void frec_unlock(uint32_t *lock)
{
    FREC_STORE(*lock, 0, RELEASE);
}

// Each of these parts starts with its lock.
void frec_break_locks(void)
{
    static const enum frec_part locked[] = {FREC_PART_REGISTRY, FREC_PART_DYNAMIC,
                                            FREC_PART_SIGNALS, FREC_PART_RING_FILE};
    for (size_t i = 0; i < sizeof locked / sizeof *locked; i++)
        if (common->parts[locked[i]])
            frec_unlock(common->parts[locked[i]]);
}

uint32_t *frec_store_user_count(void)
{
    return &common->store_users;
}

// While the store is being moved, the count waits outside it.
void frec_count_unattributed(void)
{
    static uint64_t before_start __attribute__((aligned(8)));
    if (!frec_control()) {
        FREC_ADD(before_start, 1, RELAXED);
        return;
    }
    FREC_ADD(common->unattributed, 1 + FREC_SWAP(before_start, 0, RELAXED), RELAXED);
    frec_settle_unattributed();
}

void frec_settle_unattributed(void)
{
    if (!frec_enter_store())
        return;
    FREC_ADD(frec_store()->unattributed, FREC_SWAP(common->unattributed, 0, RELAXED), RELAXED);
    frec_leave_store();
}

struct frec_low_addresses *frec_store_addresses(void)
{
    return frec_common(FREC_PART_LOW_ADDRESSES, sizeof(struct frec_low_addresses));
}

static size_t common_pages_size(size_t page_size)
{
    return (sizeof *common + page_size - 1) & ~(page_size - 1);
}

struct frec_control *frec_make_common(void)
{
    size_t page_size = getauxval(AT_PAGESZ);
    struct frec_low_addresses supply = frec_find_low_addresses();
    char *memory = frec_map_low(&supply, page_size + common_pages_size(page_size) + page_size);
    if (!memory)
        return NULL;
    frec_fault_in(memory, page_size + sizeof *common - COMMON_ROOM / 4);
    common = (struct common_block *)(memory + page_size);
    // LLDB takes a core's lowest file for the program, so a ring file must not lie beneath that.
    const char *ring_directory = frec_getenv("FLIGHTREC_DIR");
    if (ring_directory && *ring_directory)
        supply.ranges[FREC_BENEATH_PROGRAM].end = 0;
    *frec_store_addresses() = supply;
    return &common->control;
}

// The two pages lie apart, or the kernel would join them, and each is found as a mapping's start.
void frec_publish_common(void)
{
    size_t page_size = getauxval(AT_PAGESZ);
    frec_raise_lasting_anchor(&common->control, (char *)common - page_size,
                              (char *)common + common_pages_size(page_size));
}

void frec_join_common(struct frec_control *control)
{
    common = (struct common_block *)control;
}

// Nobody waits for the start: a record from another thread meanwhile is counted as lost.
__attribute__((noinline, cold)) static struct frec_control *start_once(void)
{
    // Relaxed: a thread finds itself here only if it wrote that itself.
    if (FREC_LOAD(starting_thread, RELAXED) == (uintptr_t)pthread_self())
        return common ? &common->control : NULL;
    int error = errno;
    sigset_t before;
    frec_hold_signals(&before);
    if (!FREC_SWAP(start_taken, 1, RELAXED)) {
        FREC_STORE(starting_thread, (uintptr_t)pthread_self(), RELAXED);
        int cancel_state = frec_hold_cancellation();
        frec_events.start();
        frec_allow_cancellation(cancel_state);
        FREC_STORE(starting_thread, 0, RELAXED);
    }
    frec_allow_signals(&before);
    errno = error;
    return FREC_LOAD(flightrec_anchor.control, ACQUIRE);
}

struct frec_control *frec_control(void)
{
    struct frec_control *control = FREC_LOAD(flightrec_anchor.control, ACQUIRE);
    return FREC_LIKELY(control) ? control : start_once();
}

struct frec_store *frec_store(void)
{
    struct frec_control *control = frec_control();
    return control ? control->store : NULL;
}
