// Records a little between two halves of 4 GB of heap, then crashes. The kernel joins the rings'
// mappings to the heap's, and writes the pages that were never touched as holes.
#include "recorder.h"

#include <stdlib.h>

RECORDER(MAIN, 65536, "The last events");

static void take_half_of_the_heap(void)
{
    for (int piece = 0; piece < 8; piece++) {
        volatile char *memory = malloc((size_t)256 << 20);
        for (size_t at = 0; memory && at < (size_t)256 << 20; at += 1 << 18)
            memory[at] = 1;
    }
}

int main(void)
{
    take_half_of_the_heap();
    for (int event = 0; event < 100000; event++)
        record(MAIN, "event %d of %s", event, "many");
    take_half_of_the_heap();
    abort();
}
