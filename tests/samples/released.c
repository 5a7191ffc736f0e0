// Compiled with the first release (commit a06ca27), from the top of its tree:
//   cc -O2 -fPIC -Inative -c released.c -o object-1-x86_64.o
//   cc -O2 -fPIC -Inative -shared -s released.c native/*.c -o plugin-1-x86_64.so
#include "flightrec.h"

RECORDER(RELEASED, 16, "Of the first release");

void released_work(recorder_info *other, long thread, long step)
{
    record(RELEASED, "step %ld", step);
    flightrec_record(other, "%ld %ld %s", thread, step, "old");
}
