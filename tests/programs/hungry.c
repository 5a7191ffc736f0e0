// Fills more memory than a core may have, records as it goes, and aborts.
// Usage: hungry mmap|brk [PLUGIN]
#include "flightrec.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { STEPS = 40, STEP_SIZE = 512 * 1024, CORE_LIMIT = 8 * 1024 * 1024 };

RECORDER(meals, 64, "");
static char *volatile kept;
#ifdef STATIC_DATA
static volatile char pantry[2 * CORE_LIMIT];
#endif

int main(int count, char **words)
{
    size_t piece = strcmp(words[1], "brk") == 0 ? 4096 : STEP_SIZE;
    for (int step = 0; step < STEPS; step++) {
        for (size_t done = 0; done < STEP_SIZE; done += piece)
            kept = memset(malloc(piece), 'x', piece);
        record(meals, "meal %d of %s", step, "today");
    }
#ifdef STATIC_DATA
    for (size_t i = 0; i < sizeof pantry; i += 1024)
        pantry[i] = 1;
#endif
    if (count > 2) {
        void (*snack)(void) = (void (*)(void))dlsym(dlopen(words[2], RTLD_NOW), "snack");
        assert(snack);
        snack();
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){CORE_LIMIT, CORE_LIMIT});
    abort();
}
