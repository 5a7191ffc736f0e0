// A trace specification, and then records and a dump under whatever it has set.
#include "control/spec_internal.h"
#include "flightrec.h"
#include "fuzzer.h"
#include "store/builtins.h"

RECORDER(MAIN, 8, "");
RECORDER(net, 8, "");
RECORDER_TWEAK_DEFINE(knob, 1, "");

static bool may_leave_directory(const char *text)
{
    for (struct frec_spec_item item; frec_spec_next_item(&text, &item);)
        if (item.value.start && memchr(item.value.start, '/', item.value.length))
            return true;
    return false;
}

// So that each input meets the same program, and a fault can be had again from its input alone.
static void forget_settings(void)
{
#define RESET_TWEAK(name, value, ...) recorder_info_for_##name.trace = value;
    recorder_trace_set("all=0");
    FREC_BUILTIN_TWEAKS(RESET_TWEAK)
    struct frec_spec_state *state = frec_spec_state();
    memset(state->kept, 0, state->kept_count * sizeof *state->kept);
    state->kept_text_used = state->kept_count = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    limit_files();
    char *text = take_text(&(struct input){data, size});
    if (!may_leave_directory(text)) {
        recorder_trace_set(text);
        record(MAIN, ">%d %s", 1, text);
        record(net, "%d %f", 2, 0.5);
        record(MAIN, "<done");
        recorder_info *late = flightrec_create("late", 4, "", FLIGHTREC_DEFAULT);
        flightrec_record(late, "%u", 3U);
        recorder_dump_for("MAIN|net|late");
        flightrec_destroy(late);
        forget_settings();
    }
    free(text);
    return 0;
}
