// Applies each argument as a specification, then prints the last result and every value.
// An argument that ends in ".so" is loaded instead, and "close" unloads it.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "recorder.h"

RECORDER(MAIN, 8, "Main events");
RECORDER(net, 8, "Network events");
RECORDER(net_error, 8, "Network errors");
RECORDER(io_warnings, 8, "Warnings");
RECORDER(help, 8, "Hides a command");
RECORDER_TWEAK_DEFINE(sleep_time, 100, "A pause")
RECORDER_TWEAK_DEFINE(net_limit, 7, "A limit")
RECORDER_TWEAK_DECLARE(recorder_location);
RECORDER_TWEAK_DECLARE(recorder_function);
RECORDER_TWEAK_DECLARE(recorder_signals_mask);

#define SHOW(name) printf(#name " %ld\n", (long)RECORDER_TRACE(name))

int main(int argc, char **argv)
{
    int result = recorder_trace_set(NULL);
    void *plugin = NULL;
    for (int i = 1; i < argc; i++) {
        if (strstr(argv[i], ".so"))
            plugin = dlopen(argv[i], RTLD_NOW);
        else if (!strcmp(argv[i], "close"))
            dlclose(plugin);
        else if (!strcmp(argv[i], "variables"))
            recorder_dump_on_common_signals(0, 0);
        else
            result = recorder_trace_set(argv[i]);
    }
    record(net, "sent %s", "text");
    printf("result %d\n", result);
    SHOW(MAIN), SHOW(net), SHOW(net_error), SHOW(io_warnings), SHOW(help);
    SHOW(sleep_time), SHOW(net_limit);
    SHOW(recorder_location), SHOW(recorder_function), SHOW(recorder_signals_mask);
    return 0;
}
