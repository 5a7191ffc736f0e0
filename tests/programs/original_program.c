// Fills rings of the original's layout, then crashes, or waits, or first damages its lists.
#include "original_layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char program_padding[1 << 16] = {1};

// The tweak lies just before a recorder, where it could be taken for the start of one.
ORIGINAL_TWEAK(knob, 7, "A knob")
ORIGINAL_TWEAK(dial, -2, "A dial")
ORIGINAL_RECORDER(net, 16, "Network events")
ORIGINAL_RECORDER(wrapped, 5, "A ring that has gone round")
ORIGINAL_RECORDER(torn, 4, "A ring with a writer caught in the act")
ORIGINAL_RECORDER(idle, 8, "Never used")

static void fill(void) {
    char *heap = strdup("from the heap");
    original_set_custom('E');
    original_set_elapsed(1000);
    ORIGINAL_RECORD(net, ">sent %d bytes, %x\n", -512, -1);
    original_set_elapsed(2000);
    ORIGINAL_RECORD(net, "%+s, %+s, %s, 100%%", (uintptr_t)"literal", (uintptr_t)heap, 0x1230);
    original_set_elapsed(3000);
    ORIGINAL_RECORD(net, "<%.2f %d %d %d %d", original_real(1.5), 2, 3, 4, 5);
    for (unsigned lap = 0; lap < 4; lap++) {
        original_set_elapsed(4000 + lap);
        ORIGINAL_RECORD(wrapped, "lap %u %u %u %u %u %u %u %u %u", lap, 1, 2, 3, 4, 5, 6, 7, 8);
    }
    original_set_elapsed(5000);
    ORIGINAL_CALL(net, 3, 1, "fast");
    for (unsigned step = 0; step < 5; step++) {
        original_set_elapsed(6000 + step);
        ORIGINAL_RECORD(torn, "step %u", step);
    }
    ORIGINAL_CALL(torn, 0, 0, "never finished %u", 9);
    ORIGINAL_CALL(net, 1, 0, "half finished %d %d %d %d %d", 1, 2, 3, 4, 5);
    original_set_elapsed(7000);
    ORIGINAL_RECORD(torn, "last");
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    fill();
    // As after the crash handler's dump, which erases nothing.
    recorder_info_for_net.head.reader = recorder_info_for_net.head.writer;
    if (!strcmp(mode, "cycle")) {
        recorder_info_for_net.head.node.next = &recorder_info_for_idle.head.node;
        recorder_info_for_knob.next = &recorder_info_for_dial;
    } else if (!strcmp(mode, "dangling")) {
        recorder_info_for_torn.head.node.next = (struct original_node *)0x7000;
    } else if (!strcmp(mode, "absurd")) {
        recorder_info_for_wrapped.head.size = (uintptr_t)-1 / 4;
    } else if (!strcmp(mode, "wait")) {
        alarm(60);
        puts("ready");
        fflush(stdout);
        while (recorder_info_for_knob.value == 7) {
            usleep(1000);
        }
        printf("knob is %d\n", (int)recorder_info_for_knob.value);
        return 0;
    }
    abort();
}
