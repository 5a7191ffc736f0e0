// Points at the records of an instance of the first release, which knows of no scheduler.
//
// While attention.mailbox is set, such an instance calls getpid before each record, to see whether
// another thread is reading the mailbox. So we set it, say that one is, and stand in for getpid.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../control/spec_internal.h"
#include "../../store/events.h"
#include "engine.h"

#include <unistd.h>

static bool has_old_instance;

static void block_mailbox(struct frec_control *control)
{
    // Relaxed: a record that misses these has begun before the instance could make one.
    FREC_STORE(frec_spec_state()->mailbox_reader, control->store->pid, RELAXED);
    FREC_STORE(control->attention.mailbox, 1, RELAXED);
}

void frec_notice_old_instances(void)
{
    struct frec_control *control = frec_engine.control;
    has_old_instance = frec_scheduler && frec_spec_state() &&
                       control->store->instance_count != control->store->newer_instances;
    if (!has_old_instance)
        return;
    if (!frec_steered)
        frec_keep_by_claims();
    block_mailbox(control);
}

// What a debugger sends must still arrive.
static void read_mailbox_for_all(struct frec_control *control)
{
    static bool is_reading;
    // The swap pairs with the release below.
    if (FREC_LOAD(control->mailbox.written, RELAXED) == control->mailbox.applied ||
        FREC_SWAP(is_reading, true, ACQUIRE))
        return;
    FREC_STORE(frec_spec_state()->mailbox_reader, 0, RELAXED);
    frec_events.apply_mailbox();
    block_mailbox(control);
    FREC_STORE(is_reading, false, RELEASE);
}

// The caller may just as well be the program, or a newer instance, whose hooks follow.
static void perhaps_before_record(const void *call_site)
{
    struct frec_runner *self = frec_steerable_or_new();
    if (!frec_steered && !frec_tracer.inside)
        frec_keep_claim(call_site);
    else if (self && frec_engine.follows_runs)
        frec_await(self, FREC_FOR_TURN);
    else if (self && frec_engine.live > 1)
        frec_pass(self,
                  &(struct frec_point){FREC_AT_RECORD, FREC_INIT, &(struct frec_operation){0}});
}

FREC_EXPORT pid_t getpid(void)
{
    static FREC_THREAD_LOCAL bool is_here;
    pid_t process = FREC_REAL(getpid)();
    if (FREC_LIKELY(!has_old_instance) || is_here || (uint32_t)process != frec_store()->pid)
        return process;
    int saved = errno;
    is_here = true;
    frec_tracer_enter();
    read_mailbox_for_all(frec_engine.control);
    frec_tracer_leave();
    is_here = false;
    perhaps_before_record(__builtin_return_address(0));
    errno = saved;
    return process;
}

#ifdef __GLIBC__
// Every instance calls pthread_atfork as it is loaded, before its program can record.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
FREC_EXPORT int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);

int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void), void *module)
{
    if (frec_scheduler)
        frec_notice_old_instances();
    return FREC_REAL(__register_atfork)(before, parent, child, module);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#endif
