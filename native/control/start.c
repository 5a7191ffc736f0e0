// Starts this instance, alone or by joining another, and wires its folders together.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/memory.h"
#include "../channels/export.h"
#include "../fast_path.h"
#include "../include/flightrec.h"
#include "../print/trace.h"
#include "../slow_path/asides.h"
#include "../slow_path/modules.h"
#include "../slow_path/registry.h"
#include "../slow_path/slow_path.h"
#include "../store/anchor.h"
#include "../store/arena.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/core_views.h"
#include "../store/events.h"
#include "../store/identity.h"
#include "../store/instances.h"
#include "../store/layout.h"
#include "../store/ring_directory.h"
#include "../store/ring_file.h"
#include "../store/thread_place.h"
#include "../store/values.h"
#include "forks.h"
#include "incident_saver.h"
#include "incident_setup.h"
#include "kernel_watch.h"
#include "mailbox.h"
#include "signals.h"
#include "spec.h"

#include <errno.h>

static struct frec_control *begin_history(void)
{
    struct frec_control *control = frec_make_common();
    if (!control)
        return NULL;
    control->next_order = 1;
    control->stop.from = UINT64_MAX;
    struct frec_store *store = control->store = frec_allocate(sizeof *store);
    if (!store || !frec_clock_start(store))
        return NULL;
    frec_describe_process(store);
    control->identity = store->identity;
    if (store->flags & FREC_ORDER_FROM_CLOCK)
        control->next_order = FREC_MAX_THREADS - 1;
    frec_publish_common();
    return control;
}

static void start_instance(void)
{
    struct frec_control *control = frec_find_other_instance();
    bool first = !control;
    frec_join_common(control);
    if (first && !(control = begin_history()))
        return;
    FREC_ADD(control->store->instance_count, 1, RELAXED);
    FREC_ADD(control->store->newer_instances, 1, SEQ_CST);
    frec_choose_thread_place();
    frec_clock_join();
    frec_start_fast_path(control);
    if (!control->stop.hook)
        control->stop.hook = frec_stop_hook;
    if (!control->break_rules) // only a debugger touches it
        control->break_rules = frec_map(sizeof *control->break_rules);
    if (flightrec_startup.stop_at & ~FREC_STARTUP_BREAKS)
        control->stop.from = flightrec_startup.stop_at & ~FREC_STARTUP_BREAKS;
    if (flightrec_startup.stop_at & FREC_STARTUP_BREAKS)
        control->attention.breaks = 1;
    frec_set_up_incidents();
    frec_read_directory_limit();
    frec_read_wish_for_core_views();
    frec_register_builtins();
    if (first) {
        frec_ring_file_start();
        FREC_ASIDE(recorder_process, "Process %u started: %s", control->store->pid,
                   control->store->program);
    } else {
        frec_ring_file_join();
    }
    frec_spec_start(&flightrec_startup);
    // Pairs with the acquire in frec_control.
    FREC_STORE(flightrec_anchor.control, control, RELEASE);
    // Pairs with the acquire in control_behind.
    FREC_STORE(frec_entrance.control, control, RELEASE);
}

const struct frec_events frec_events = {
    .start = start_instance,
    .print_trace = frec_print_trace,
    .export_record = frec_export_record,
    .export_values = frec_export_values,
    .new_name = frec_spec_new_name,
    .apply_mailbox = frec_apply_mailbox,
    .apply_spec = frec_apply_spec,
    .prepare_thread = frec_signals_visit_thread,
    .release_channels = frec_export_release,
};

__attribute__((constructor(101))) static void on_load(void)
{
    if (!frec_control())
        return;
    int error = errno;
    // First: it wakes the allocator, whose handler for fork must run before ours starts a thread.
    frec_start_saver();
    frec_follow_forks();
    frec_notice_modules();
    frec_watch_if_asked();
    errno = error;
}

__attribute__((destructor(101))) static void on_unload(void)
{
    struct frec_control *control = flightrec_anchor.control;
    if (!control)
        return;
    frec_mirror_values();
    if (frec_is_in_program(&flightrec_anchor))
        return;
    frec_unregister_builtins();
    if (control->stop.hook == frec_stop_hook)
        control->stop.hook = NULL;
}
