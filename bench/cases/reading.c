// Takes COUNT records from 20 sites in 4 recorders that keep them all, then stops with SIGABRT.
#include <stdlib.h>

#include "recorder.h"

RECORDER(north, COUNT / 4, "");
RECORDER(south, COUNT / 4, "");
RECORDER(east, COUNT / 4, "");
RECORDER(west, COUNT / 4, "");

#define FOUR_SITES(format, i)                                                                      \
    record(north, format, i, 1);                                                                   \
    record(south, format, i, 22);                                                                  \
    record(east, format, i, 333);                                                                  \
    record(west, format, i, 4444)

int main(void)
{
#ifdef SPANS
    for (int i = 0; i < COUNT / 8; i++) {
        record(north, ">request %d", i), record(south, ">parsing %d", i);
        record(south, "<parsed"), record(east, ">answering %d", i);
        record(west, ">writing %d", i), record(west, "<written");
        record(east, "<answered"), record(north, "<done");
    }
    abort();
#endif
    for (int i = 0; i < COUNT / 20; i++) {
        FOUR_SITES("request %d has %d parts", i);
        FOUR_SITES("sent %d bytes to peer %d", i);
        FOUR_SITES("queue holds %d of %d", i);
        FOUR_SITES("timer %d fired after %d ms", i);
        FOUR_SITES("closed %d with status %d", i);
    }
    abort();
}
