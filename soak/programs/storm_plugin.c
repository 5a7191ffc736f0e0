// Has its own copy of the library, which joins the program's at each dlopen.
#include "checked.h"

RECORDER(plugin, 64, "Comes and goes");

void plugin_write(uint64_t writer, uint64_t count)
{
    write_checked(RECORDER_INFO(plugin), writer, count, 0);
}
