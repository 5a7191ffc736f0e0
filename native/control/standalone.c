// What stands in for what RECORDER_STANDALONE leaves out: all that needs a thread.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/manners.h"
#include "../channels/export.h"
#include "../include/flightrec.h"
#include "../slow_path/asides.h"
#include "../slow_path/slow_path.h"
#include "../store/layout.h"
#include "dump_background.h"
#include "incident_saver.h"
#include "incident_setup.h"
#include "kernel_watch.h"

#include <errno.h>
#include <signal.h>

#ifdef RECORDER_STANDALONE
static bool standalone_refuse(void)
{
    FREC_ASIDE(recorder_error, "No channels in a build with RECORDER_STANDALONE");
    return false;
}

bool frec_export_recorder(struct frec_recorder *recorder, const char *names,
                          bool prefix_with_recorder)
{
    (void)recorder, (void)names, (void)prefix_with_recorder;
    return standalone_refuse();
}

bool frec_export_share(const char *path)
{
    (void)path;
    return standalone_refuse();
}

void frec_export_record(const struct frec_call *call)
{
    (void)call;
}

void frec_export_values(recorder_info *info, const struct frec_site *site, const uint64_t *args,
                        uint64_t ticks)
{
    (void)info, (void)site, (void)args, (void)ticks;
}

bool frec_channel_absorb_fault(const siginfo_t *fault)
{
    (void)fault;
    return false;
}

bool frec_is_channel_guard(const struct sigaction *action)
{
    (void)action;
    return false;
}

void frec_export_release(recorder_info *info)
{
    (void)info;
}

void frec_export_start_poller(void)
{
}

void frec_channels_forked(void)
{
}

void frec_dump_forked(void)
{
}

void frec_watch_if_asked(void)
{
}

int flightrec_record_kernel_events(void)
{
    return ENOSYS;
}

void frec_set_up_incidents(void)
{
    const char *directory = frec_getenv("FLIGHTREC_INCIDENTS");
    if (directory && *directory)
        frec_complain("a build with RECORDER_STANDALONE has no thread to save incidents", NULL);
}

void frec_start_saver(void)
{
}

void frec_saver_forked(void)
{
}

void flightrec_await_incident(void)
{
}
#endif
