// Reads FLIGHTREC_SCHEDULE, and starts the scheduler in this process and in each forked child:
// `keep[:BYTES]`, `seed:N`, `follow:FILE` or, leniently, `guide:FILE`.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../hidden_handler.h"
#include "engine.h"

#include <string.h>

enum { DEFAULT_SIZE = 16 << 20, LEAST_SIZE = 4096, LARGEST_SIZE = 1 << 30 };

static enum { OFF, KEEP, EXPLORE, FOLLOW, GUIDE } mode;
static uint64_t seed, lineage, forks;
static size_t size = DEFAULT_SIZE;
static const struct frec_plan *plan;

static void before_new_handler(int number)
{
    frec_expect_handler(number);
}

static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static bool read_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end;
}

// A shell or a wrapper may stand between whoever set the variable and the program.
static bool is_for_this_program(void)
{
    const char *path = frec_store()->program, *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, plan->program, sizeof plan->program) == 0;
}

static void read_wish(const char *wish)
{
    const char *rest;
    uint64_t number = DEFAULT_SIZE;
    if (!strcmp(wish, "keep") || ((rest = after(wish, "keep:")) && read_number(rest, &number) &&
                                  number >= LEAST_SIZE && number <= LARGEST_SIZE)) {
        size = (size_t)number;
        mode = KEEP;
    } else if ((rest = after(wish, "seed:")) && read_number(rest, &seed)) {
        mode = EXPLORE;
    } else if ((rest = after(wish, "follow:")) || (rest = after(wish, "guide:"))) {
        plan = frec_open_plan(rest);
        mode = !plan || !is_for_this_program() ? OFF : *wish == 'f' ? FOLLOW : GUIDE;
    } else {
        frec_complain(FREC_SCHEDULE_VARIABLE "=", wish,
                      " means nothing: use `flightrec run --schedule`, `hunt` or `replay`", NULL);
    }
    if (mode && frec_store()->flags & FREC_ORDER_FROM_CLOCK) {
        frec_complain("there is no schedule without exact order: unset FLIGHTREC_ORDER", NULL);
        mode = OFF;
    }
}

static bool begin_steering(void)
{
    if (mode == EXPLORE)
        frec_explore_from(seed ^ lineage);
    else
        frec_explore_nothing();
    if (!frec_adopt_main_thread())
        return false;
    if (plan)
        frec_follow_plan(mode == FOLLOW);
    return true;
}

static void begin_process(void)
{
    struct frec_control *control = frec_engine.control;
    if (mode == OFF || (plan && plan->lineage != lineage))
        return;
    bool serial = mode != KEEP && (!plan || plan->serial);
    if (!frec_begin_schedule(serial, size, plan ? 0 : seed, lineage) ||
        (mode != KEEP && !begin_steering())) {
        frec_complain("there is no memory for a schedule", NULL);
        return;
    }
    if (mode == KEEP)
        frec_keep_start();
    if (mode == KEEP && frec_has_ring_file()) // a core tells by itself which thread crashed
        frec_collect_at_crashes();
    frec_scheduler = mode == KEEP ? &frec_keeper : &frec_steerer;
    frec_steered = mode != KEEP;
    control->scheduler = mode == KEEP ? &frec_keeper_hooks : &frec_steerer_hooks;
    // Pairs with the acquire in scheduler_of.
    FREC_STORE(control->attention.scheduled,
               mode == KEEP ? FREC_ORDERS_LOGGED : FREC_ORDERS_STEERED, RELEASE);
    frec_notice_old_instances();
}

void frec_start_scheduler(void)
{
    static bool has_started;
    // Relaxed: it is over before there is a second thread of ours.
    if (FREC_LOAD(has_started, RELAXED) || frec_tracer.inside)
        return;
    FREC_STORE(has_started, true, RELAXED);
    const char *wish = frec_getenv(FREC_SCHEDULE_VARIABLE);
    int saved = errno;
    frec_tracer_enter();
    if (wish && *wish && (frec_engine.control = frec_control())) {
        read_wish(wish);
        begin_process();
    }
    frec_tracer_leave();
    errno = saved;
}

static void count_fork(void)
{
    FREC_ADD(forks, 1, RELAXED); // it only has to repeat where the threads do
}

// The child has one thread, and begins a schedule of its own.
static void begin_child(void)
{
    int saved = errno;
    frec_tracer_enter();
    lineage = (lineage + forks) * UINT64_C(0x9E3779B97F4A7C15) + 1;
    forks = 0;
    frec_engine.control->attention.scheduled = FREC_UNSCHEDULED;
    frec_store()->schedule = NULL;
    frec_scheduler = NULL;
    frec_steered = false;
    frec_self = NULL;
    frec_baton_forked();
    frec_watch_forked();
    begin_process();
    frec_notice_old_instances();
    frec_tracer_leave();
    errno = saved;
}

// After the core's and the tracer's constructors, so that their handlers run first in a child.
__attribute__((constructor(104))) static void start_on_load(void)
{
    frec_start_scheduler();
    if (mode != OFF)
        pthread_atfork(count_fork, NULL, begin_child);
}
