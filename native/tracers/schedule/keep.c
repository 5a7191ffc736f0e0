// `run --schedule`: threads run as they will, and each logs the order numbers that it takes. It has
// a block of the log to itself, so only a new block needs an atomic operation.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "engine.h"

#include <string.h>

enum { BLOCK_RUNS = 16, DOUBTFUL_SITES = 64 };

struct log {
    uint64_t *run, *end;
    bool is_busy;
};

static FREC_THREAD_LOCAL struct {
    struct log log;
    uint32_t number;
    bool is_numbered;
} own;
static uint32_t thread_count;

void frec_keep_as(uint32_t number)
{
    own.number = number;
    own.is_numbered = true;
}

static uint32_t new_number(uint32_t parent)
{
    // Relaxed: the numbers only have to differ, and to rise for one parent.
    uint32_t number = FREC_ADD(thread_count, 1, RELAXED);
    frec_store_birth(number, parent);
    return number;
}

static uint32_t own_number(void)
{
    if (!own.is_numbered) {
        frec_keep_as(new_number(FREC_NO_PARENT));
        frec_store_thread_id(own.number);
    }
    return own.number;
}

// Null when the log is full.
static uint64_t *new_block(void)
{
    struct frec_schedule *schedule = frec_schedule;
    const size_t size = BLOCK_RUNS * sizeof(uint64_t);
    if (FREC_LOAD(schedule->full, RELAXED))
        return NULL;
    // Relaxed: it only shares out the room.
    uint64_t offset = FREC_ADD(schedule->used, size, RELAXED);
    if (offset + size <= schedule->capacity) // after a fork, it has the parent's runs
        return memset((char *)schedule->entries + offset, 0, size);
    FREC_STORE(schedule->full, true, RELAXED);
    return NULL;
}

FREC_INLINE bool continues(uint64_t run, uint64_t order)
{
    uint64_t length = run & FREC_RUN_LONGEST;
    return (run >> FREC_RUN_ORDER_SHIFT) + length == order && length < FREC_RUN_LONGEST;
}

__attribute__((noinline)) static uintptr_t begin_run(struct log *log, uint64_t order,
                                                     uintptr_t index)
{
    uint64_t number = own_number(), outcome = frec_tracer.outcome;
    frec_tracer.outcome = 0;
    if (order >> (64 - FREC_RUN_ORDER_SHIFT) || number >= FREC_SCHEDULE_THREADS) {
        FREC_STORE(frec_schedule->full, true, RELAXED);
        return index;
    }
    struct log of_handler = {0};
    if (log->is_busy)
        log = &of_handler;
    log->is_busy = true;
    FREC_COMPILER_FENCE();
    uint64_t *run = log->run ? log->run + 1 : NULL;
    if (run == log->end && (run = new_block()))
        log->end = run + BLOCK_RUNS;
    if (run) {
        FREC_STORE(*run,
                   order << FREC_RUN_ORDER_SHIFT | number << FREC_RUN_THREAD_SHIFT |
                       outcome << FREC_RUN_OUTCOME_SHIFT | 1,
                   RELAXED);
        log->run = run;
    }
    FREC_COMPILER_FENCE();
    log->is_busy = false;
    return index;
}

uintptr_t frec_keep_order(uint64_t order, uintptr_t index)
{
    uint64_t *run = own.log.run;
    if (FREC_UNLIKELY(!run || frec_tracer.outcome || !continues(*run, order)))
        return begin_run(&own.log, order, index);
    // A signal handler cannot have changed this run: it would need the same order number.
    FREC_STORE(*run, *run + 1, RELAXED);
    return index;
}

// ---------------------------------------------------------------- beside the first release

// Its records do not say which number they took. So every record first claims the next one, and
// nobody else claims until that has been taken.
static bool by_claims;
static struct {
    _Alignas(8) uint64_t claim; // the order number above the thread's, and a bit while it is made
    const void *site;
    struct log log;
    struct doubtful_site {
        const void *address;
        bool records, does_not;
    } sites[DOUBTFUL_SITES];
} claims;

void frec_keep_by_claims(void)
{
    FREC_STORE(by_claims, true, RELAXED);
    // Pairs with the acquire in scheduler_of.
    FREC_STORE(frec_engine.control->attention.scheduled, FREC_ORDERS_STEERED, RELEASE);
}

// Whether a call from there comes before a record is found out by what follows the first.
static struct doubtful_site *doubtful_site(const void *address)
{
    struct doubtful_site *site = &claims.sites[(uintptr_t)address % (DOUBTFUL_SITES - 3)];
    while (site < &claims.sites[DOUBTFUL_SITES - 1] && site->address && site->address != address)
        site++;
    return site;
}

static void settle_last_claim(bool was_used)
{
    struct doubtful_site *site = doubtful_site(claims.site);
    if (claims.site && (!site->address || site->address == claims.site))
        *site = (struct doubtful_site){claims.site, site->records || was_used,
                                       !site->records && !was_used};
    if (!was_used && claims.log.run && *claims.log.run & FREC_RUN_LONGEST)
        --*claims.log.run;
}

void frec_keep_claim(const void *call_site)
{
    enum { MAKING = 1 << 16, ORDER_SHIFT = 17, DOUBTFUL_WAITS = 400, SURE_WAITS = 20000 };
    const struct doubtful_site *site = doubtful_site(call_site);
    if (own.log.is_busy || (call_site && site->address == call_site && site->does_not))
        return;
    own.log.is_busy = true;
    uint64_t number = own_number() % FREC_SCHEDULE_THREADS, last, order;
    for (unsigned attempt = 0;; frec_give_way(attempt++)) {
        // Pairs with the release below: the last claim's entries are seen.
        last = FREC_LOAD(claims.claim, ACQUIRE);
        order = frec_coming_order();
        bool is_sure = !claims.site || doubtful_site(claims.site)->records;
        bool is_over = last >> ORDER_SHIFT != order || last % MAKING == number ||
                       attempt > (is_sure ? SURE_WAITS : DOUBTFUL_WAITS);
        if (is_over && !(last & MAKING) && FREC_SWAP_IF(claims.claim, last, last | MAKING))
            break;
    }
    order = frec_coming_order();
    settle_last_claim(last >> ORDER_SHIFT != order);
    claims.site = call_site;
    uint64_t *run = claims.log.run;
    if (run && last % MAKING == number && !frec_tracer.outcome && continues(*run, order))
        ++*run;
    else
        begin_run(&claims.log, order, 0);
    FREC_STORE(claims.claim, order << ORDER_SHIFT | number, RELEASE);
    own.log.is_busy = false;
}

// ---------------------------------------------------------------- what is called

static void before_record(const void *caller)
{
    (void)caller;
    if (FREC_LOAD(by_claims, RELAXED))
        frec_keep_claim(NULL);
}

static void after_record(uint64_t order, const struct frec_site *site)
{
    (void)site;
    if (order && !FREC_LOAD(by_claims, RELAXED))
        frec_keep_order(order, 0);
}

static unsigned conceive(struct frec_runner **runner)
{
    *runner = NULL;
    return new_number(own_number());
}

static void begin(unsigned number, struct frec_runner *runner, uintptr_t function)
{
    (void)runner, (void)function;
    frec_keep_as(number);
    frec_store_thread_id(number);
}

static bool has_passed(const struct frec_operation *operation, const struct frec_deadline *deadline)
{
    int64_t now = frec_clock_ns(deadline->names_clock ? deadline->clock
                                                      : frec_condition_clock(operation->object));
    return now / FREC_SECOND != deadline->time->tv_sec
               ? now / FREC_SECOND > deadline->time->tv_sec
               : now % FREC_SECOND >= deadline->time->tv_nsec;
}

static int wait_for_outcome(const struct frec_operation *operation, frec_blocker *block,
                            void *object, const struct frec_deadline *deadline)
{
    int result = block(operation, object, deadline);
    if (result == PTHREAD_BARRIER_SERIAL_THREAD)
        frec_tracer.outcome = FREC_OUTCOME_CHOSEN;
    else if (!result && operation->kind == FREC_CONDITION && deadline->time &&
             has_passed(operation, deadline))
        frec_tracer.outcome = FREC_OUTCOME_LATE;
    return result;
}

const struct frec_scheduler frec_keeper = {
    .conceive = conceive, .begin = begin, .wait = wait_for_outcome};
const struct frec_record_hooks frec_keeper_hooks = {before_record, after_record, frec_keep_order};

void frec_keep_start(void)
{
    own.log = claims.log = (struct log){0};
    claims.claim = 0;
    claims.site = NULL;
    thread_count = 0;
    own.is_numbered = false;
    own_number();
}
