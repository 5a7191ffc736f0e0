// Chooses the next thread when no schedule says: by a seed, or else with as few switches as can be.
// The thread of the highest priority runs; the styles differ in when priorities change.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "engine.h"

#include <string.h>

enum style {
    PLAIN,       // each runs until it cannot, and then goes to the back
    FEW_CHANGES, // at a few random steps (Burckhardt and others, 2010)
    NOVELTY,     // mostly at the first visits of a place, which finds rare code in a long run
    RANDOM_WALK, // all at once, at any step
};

enum {
    MOST_CHANGES = 4,
    PLACES = 1024,
    SPINNING_LOADS = 16,
    EAGER_TIMERS = 3,
    TURNS_TO_CALM = 2048
};

// What a step takes by the logical clock.
static const int64_t ACCESS_TIME = 100, STEP_TIME = 1000, YIELD_TIME = 20000;
static const int64_t SHORTEST_SLICE = 128 * FREC_MICROSECOND, PLAIN_SLICE = 8 * FREC_MILLISECOND;
// Steps may take far longer than the logical clock assumes.
static const int64_t OVERDUE = 100 * FREC_MILLISECOND;

static struct {
    enum style style;
    uint64_t random, steps, changes[MOST_CHANGES];
    unsigned rarity; // a change comes once in 2 to this power of steps
    unsigned eager_timers;
    bool crosses_locks; // a thread that has one lock and wants another is likely to be stopped
    int64_t lowest, promotions, slice, slice_start, next_due;
    uint64_t slice_grants;
    uint64_t wanted; // a bit for each object that a thread above the holder waits for
    uintptr_t loaded;
    unsigned loads;
    bool changes_now, gives_way;
    struct frec_runner *awaited; // chosen, but its time has not really come
    uint16_t visits[PLACES];
} policy;

// SplitMix64.
static uint64_t random_word(void)
{
    uint64_t word = policy.random += UINT64_C(0x9E3779B97F4A7C15);
    word = (word ^ word >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    word = (word ^ word >> 27) * UINT64_C(0x94D049BB133111EB);
    return word ^ word >> 31;
}

static uint64_t below(uint64_t limit)
{
    return limit >> 32 ? random_word() % limit : (random_word() >> 32) * limit >> 32;
}

void frec_explore_nothing(void)
{
    memset(&policy, 0, sizeof policy);
    policy.slice = PLAIN_SLICE;
    policy.next_due = FREC_NEVER;
}

void frec_explore_from(uint64_t seed)
{
    static const enum style styles[] = {FEW_CHANGES, FEW_CHANGES, FEW_CHANGES, NOVELTY,
                                        NOVELTY,     NOVELTY,     RANDOM_WALK, RANDOM_WALK};
    frec_explore_nothing();
    policy.random = seed;
    policy.random = random_word();
    policy.style = styles[below(sizeof styles / sizeof *styles)];
    policy.rarity = 1 + (unsigned)below(policy.style == RANDOM_WALK ? 7 : 5);
    policy.slice = SHORTEST_SLICE << below(8);
    policy.eager_timers = EAGER_TIMERS;
    policy.crosses_locks = policy.random % 3 == 0;
    // The length of the run is unknown, so every order of magnitude gets its share.
    uint64_t length = UINT64_C(16) << (below(4) ? below(6) : below(16));
    for (uint64_t i = 0, count = 1 + below(MOST_CHANGES); i < count; i++)
        policy.changes[i] = 1 + below(length);
}

static void send_to_back(struct frec_runner *runner)
{
    runner->priority = --policy.lowest;
}

void frec_rank_newcomer(struct frec_runner *runner)
{
    if (policy.style == PLAIN)
        send_to_back(runner);
    else
        runner->priority = (int64_t)(random_word() >> 2);
}

// The other threads stand still until the time is up, which costs real time. No system keeps a
// thread from running for as long as the limits that tests set against hangs.
bool frec_wants_eager_timer(int64_t duration, bool is_sleep)
{
    int64_t longest = is_sleep ? 2 * FREC_SECOND : FREC_SECOND / 2;
    int64_t odds = duration / (is_sleep ? 20 * FREC_MILLISECOND : 2 * FREC_MILLISECOND);
    int64_t worst = is_sleep || duration > 100 * FREC_MILLISECOND ? 32 : 12;
    odds = odds < 2 ? 2 : odds > worst ? worst : odds;
    uint64_t draw = random_word();
    return policy.eager_timers && duration <= longest && draw % (uint64_t)odds == 0;
}

// ---------------------------------------------------------------- at each step

// A long run switches ever less often, so that it ends and its schedule has room.
static unsigned calm(void)
{
    uint64_t level = frec_engine.grants / TURNS_TO_CALM;
    return level < 10 ? (unsigned)level : 10;
}

static bool draws_change(const struct frec_runner *self, const struct frec_point *point)
{
    policy.steps++;
    if (policy.style == FEW_CHANGES) {
        for (size_t i = 0; i < MOST_CHANGES; i++)
            if (policy.changes[i] == policy.steps)
                return true;
        return false;
    }
    uint64_t odds = UINT64_C(1) << (policy.rarity + calm());
    if (policy.style == NOVELTY) {
        // Within its page, as the rest of an address differs from run to run.
        uint32_t place = ((uintptr_t)point->operation->caller & 0xFFF) | point->kind << 12;
        uint16_t *visits = &policy.visits[(place + (self->number << 16)) * 0x9E3779B1U >> 22];
        *visits += *visits < UINT16_MAX;
        bool nests = point->kind == FREC_BEFORE_OPERATION && point->action == FREC_ACQUIRE &&
                     frec_tracer.table && frec_tracer.table->held;
        odds = (!policy.crosses_locks ? odds : nests ? UINT64_C(1) << calm() : 8 * odds) * *visits;
    }
    return policy.style != PLAIN && below(odds) == 0;
}

static bool is_spinning(const struct frec_point *point)
{
    bool repeats = (point->kind == FREC_AT_LOAD || point->kind == FREC_AT_ATOMIC) &&
                   point->operation->object == policy.loaded;
    policy.loaded = point->operation->object;
    policy.loads = repeats ? policy.loads + 1 : 0;
    return policy.loads >= (unsigned)SPINNING_LOADS << calm();
}

static uint64_t bit_of(uintptr_t address)
{
    return UINT64_C(1) << (address / 4 % 61);
}

bool frec_policy_reconsiders(struct frec_runner *self, const struct frec_point *point)
{
    bool is_access = point->kind >= FREC_AT_LOAD && point->kind <= FREC_AT_ATOMIC;
    frec_engine.clock += is_access                      ? ACCESS_TIME
                         : point->kind == FREC_AT_YIELD ? YIELD_TIME
                                                        : STEP_TIME;
    if (frec_engine.live < 2)
        return false;
    if (policy.slice_grants != frec_engine.grants) {
        policy.slice_grants = frec_engine.grants;
        policy.slice_start = frec_engine.clock;
        policy.loads = 0;
    }
    policy.gives_way = point->kind == FREC_AT_YIELD || is_spinning(point);
    // It may be polling, so the next slices are shorter.
    if (frec_engine.clock - policy.slice_start > policy.slice << calm()) {
        policy.gives_way = true;
        policy.slice -= policy.slice > SHORTEST_SLICE ? policy.slice / 2 : 0;
    }
    if (policy.gives_way) {
        policy.slice_start = frec_engine.clock;
        policy.loads = 0;
    }
    policy.changes_now = draws_change(self, point);
    bool releases = point->kind == FREC_AFTER_OPERATION || point->kind == FREC_AT_FUTEX;
    bool may_have_freed = frec_engine.clock >= policy.next_due ||
                          (releases && (point->operation->kind == FREC_THREAD ||
                                        policy.wanted & bit_of(point->operation->object)));
    return policy.gives_way || policy.changes_now ||
           (may_have_freed && (policy.style == FEW_CHANGES || policy.style == NOVELTY));
}

// ---------------------------------------------------------------- the choice

static struct frec_runner *earliest_timer(void)
{
    struct frec_runner *earliest = NULL;
    policy.next_due = FREC_NEVER;
    for (struct frec_runner *each = frec_engine.runners; each; each = each->next) {
        if (each->state != FREC_PARKED || !each->need.timed || frec_need_is_met(each))
            continue;
        if (!earliest || each->need.due < earliest->need.due)
            earliest = each;
        if (each->need.due > frec_engine.clock && each->need.due < policy.next_due)
            policy.next_due = each->need.due;
    }
    return earliest;
}

static bool can_run(const struct frec_runner *runner, const struct frec_runner *earliest,
                    int64_t now)
{
    const struct frec_need *need = &runner->need;
    return runner->state == FREC_PARKED &&
           (frec_need_is_met(runner) ||
            (need->timed && (need->due <= frec_engine.clock || now - need->deadline > OVERDUE ||
                             (runner == earliest && need->eager && policy.eager_timers))));
}

static void change_priorities(struct frec_runner *last, bool stops)
{
    if (policy.style == RANDOM_WALK && stops)
        for (struct frec_runner *each = frec_engine.runners; each; each = each->next)
            frec_rank_newcomer(each);
    if (last && (policy.gives_way || (policy.style == PLAIN ? stops : policy.changes_now)))
        send_to_back(last);
    policy.gives_way = policy.changes_now = false;
}

// Threads that wake each other, or sleep for no time, could keep the one that they wait for from
// ever running: each of their turns is too short to use up a slice.
static void promote_if_starved(struct frec_runner *runner)
{
    enum { MOST_PASSES = 512 };
    if (++runner->passed_over > MOST_PASSES)
        runner->priority = (INT64_C(1) << 62) + ++policy.promotions;
}

static struct frec_runner *choose_by_priority(struct frec_runner *last, bool *timed_out)
{
    struct frec_runner *earliest = earliest_timer(), *best = policy.awaited;
    int64_t now = earliest ? frec_clock_ns(CLOCK_MONOTONIC) : 0;
    policy.awaited = NULL;
    if (!best || best->state != FREC_PARKED || !best->need.timed) {
        bool stops = !last || policy.gives_way || policy.changes_now || !frec_need_is_met(last);
        if (!stops && (policy.style == PLAIN || policy.style == RANDOM_WALK))
            return last;
        bool is_idle = true;
        for (struct frec_runner *each = frec_engine.runners; each; each = each->next)
            is_idle &= !can_run(each, earliest, now);
        // How often nobody could run depends on the machine, so that draws no random number.
        if (last || !is_idle)
            change_priorities(last, stops);
        best = NULL;
        for (struct frec_runner *each = frec_engine.runners; each; each = each->next) {
            if (!can_run(each, earliest, now))
                continue;
            promote_if_starved(each);
            best = !best || each->priority > best->priority ? each : best;
        }
        if (best)
            best->passed_over = 0;
        if (!best && !earliest && frec_engine.live)
            frec_check_deadlock(0);
        if (!best) // meanwhile a thread may come back from outside
            return (*timed_out = earliest && now >= earliest->need.deadline) ? earliest : NULL;
        if (!frec_need_is_met(best) && best->need.due > frec_engine.clock && policy.eager_timers)
            policy.eager_timers--;
    }
    *timed_out = !frec_need_is_met(best);
    if (*timed_out && now < best->need.deadline) {
        policy.awaited = best;
        return NULL;
    }
    return best;
}

struct frec_runner *frec_policy_choice(struct frec_runner *last, bool *timed_out)
{
    struct frec_runner *chosen = choose_by_priority(last, timed_out);
    policy.wanted = 0;
    for (const struct frec_runner *each = frec_engine.runners; chosen && each; each = each->next) {
        if (each->priority <= chosen->priority || each->need.object == FREC_THREAD ||
            each->need.kind == FREC_NEEDS_TIME)
            continue;
        bool is_plain = each->need.kind != FREC_NEEDS_NOTHING &&
                        each->need.kind != FREC_NEEDS_ONCE && each->need.object != FREC_BARRIER;
        policy.wanted |= is_plain ? bit_of(each->need.address) : UINT64_MAX;
    }
    return chosen;
}
