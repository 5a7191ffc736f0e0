// Records as it is loaded, and can install the signal handlers.
#include "recorder.h"

RECORDER(plug, 8, "In the plugin");
RECORDER_TWEAK_DEFINE(plug_level, 1, "In the plugin")

__attribute__((constructor)) static void loaded(void)
{
    record(plug, "loaded at level %ld", RECORDER_TWEAK(plug_level));
}

void hook_signals(void)
{
    recorder_dump_on_common_signals(0, 0);
}
