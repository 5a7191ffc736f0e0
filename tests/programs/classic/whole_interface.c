// Uses every macro of recorder.h, in the common subset of C99 and C++98.
#include "recorder_ring.h"

#include "recorder.h"

#include <inttypes.h>
#include <stdio.h>

RECORDER_DECLARE(main);
RECORDER(main, 64, "A name that means something else");
RECORDER_DECLARE(main);
RECORDER_DEFINE(ERROR, 5, "A size that is no power of two");
RECORDER(timed, 4, "Timing");
RECORDER(timed_loaded, 4, "One name begins another");
RECORDER_TWEAK_DECLARE(knob);
RECORDER_TWEAK_DEFINE(knob, 7, "A knob")
RECORDER_TWEAK_DEFINE(recorder_dump_symbolic, 0, "A client's own")

static intptr_t *const settings[] = {&RECORDER_TWEAK(knob), &RECORDER_TRACE(main)};

// Clients define these themselves.
#define RECORDER_RING 1
#define INFO 1
#define FAIL 1
#define TEST 1
#define VERBOSE 1
#define ASSERT 1
int recorder_count, recorder_thread, recorder_fast_thread, recorder_render, recorder_render_object,
    recorder_ignore;

#if RECORDER_CURRENT_VERSION != 0x010203 || RECORDER_64BIT != (UINTPTR_MAX > 0xFFFFFFFF)
#error "wrong constants"
#endif

#define CHECK(condition) ((condition) ? (void)0 : (void)printf("failed: %s\n", #condition))

struct flags {
    unsigned low : 3;
    volatile int high : 5;
};
enum colour { RED, GREEN };

static int constructed;
RECORDER_CONSTRUCTOR static void construct(void)
{
    constructed = record(ERROR, "in a constructor") == 0;
}

static int count(int *calls)
{
    return ++*calls;
}

static void record_arguments(void)
{
    struct flags flags = {5, -3};
    char array[] = "array";
    const volatile short small = -2;
    size_t size = 9;
    RECORD(main, "none\n");
    record(main, "%u %d %d %d", flags.low, flags.high, GREEN, small);
    record(main, "%s %+s %c %u", array, "literal", 'c', size);
    record(main, "%.1f %.2f %" PRIuPTR, 1.5f, 2.25, UINTPTR_MAX / UINTPTR_MAX);
    record(main, "missing %d %d", 1);
    record(main, "surplus %d", 1, record_arguments, &flags, NULL);
    record(main, "%d%d%d%d%d%d%d%d%d%d%d%d", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    record_fast(main, "fast %d", 1);
    RECORD_FAST(main, "fast %d", 2);
    RECORD_0(main, "numbered");
    RECORD_FAST_2(main, "numbered %d %d", 1, 2);
    recorder_append(RECORDER_INFO(main), RECORDER_SOURCE_FUNCTION,
                    RECORDER_SOURCE_LOCATION "appended %d %.1f %+s", RECORDER_ARG(-1),
                    RECORDER_ARG(0.5), RECORDER_ARG("text"), 0);
    recorder_append_fast2(RECORDER_INFO(main), "f", "a:b.c:7:appended %d %d %d %d %d", 1, 2, 3, 4,
                          5, 0, 0, 0);
}

int main(void)
{
    RECORDER_DECLARE(ERROR);
    int calls = 0;
    recorder_entry entry = {"file.c:3:entry %d", 77, 2 * RECORDER_HZ, "function", {4, 0, 0, 0}};
    recorder_info *info;

    CHECK(constructed);
    CHECK(RECORDER_VERSION_MINOR(RECORDER_CURRENT_VERSION) == 2);
    CHECK(RECORDER_TWEAK(knob) == 7 && RECORDER_TRACE(knob)++ == 7 && RECORDER_TWEAK(knob) == 8);
    CHECK(*settings[0] == 8 && settings[1] == &RECORDER_INFO(main)->trace);
    for (info = recorder_list(); info && info != RECORDER_INFO(ERROR);)
        info = info->next;
    CHECK(info && info->ring.size == 5);

    CHECK(record(ERROR, "once %d", count(&calls)) == 1 && calls == 1);
    RECORDER_TRACE(ERROR) = -1;
    CHECK(!RECORDER_ENABLED(ERROR) && RECORDER_ENABLED(main));
    CHECK(record(ERROR, "never %d", count(&calls)) + 1 == 0 && calls == 1);

    recorder_trace_entry(RECORDER_INFO(main), &entry);
    CHECK(recorder_trace_set("recorder_order=0 recorder_reltime=0") == RECORDER_TRACE_OK);
    RECORD_ALWAYS(ERROR, "always");
    RECORD_FAST_ALWAYS(ERROR, "always %d", 2);

    RECORD_TIMING_BEGIN(timed);
    record_arguments();
    RECORD_TIMING_END(timed, "Sent", "bytes", sizeof entry);
    recorder_dump_for("main");
    return 0;
}
