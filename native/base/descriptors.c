#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "descriptors.h"

#include <fcntl.h>
#include <unistd.h>

enum { HIGH_DESCRIPTOR = 200 };

bool frec_mark_descriptor(int descriptor, enum frec_descriptor_mark mark)
{
    return fcntl(descriptor, F_SETSIG, (int)mark) == 0;
}

bool frec_has_mark(int descriptor, enum frec_descriptor_mark mark)
{
    return fcntl(descriptor, F_GETSIG) == (int)mark;
}

int frec_raise_descriptor(int descriptor)
{
    if (descriptor >= HIGH_DESCRIPTOR)
        return descriptor;
    int raised = fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (raised < 0 && descriptor <= STDERR_FILENO)
        raised = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (raised < 0)
        return descriptor;
    close(descriptor);
    return raised;
}

int frec_adopt_descriptor(int descriptor)
{
    descriptor = frec_raise_descriptor(descriptor);
    frec_mark_descriptor(descriptor, FREC_MARK_OUTPUT);
    return descriptor;
}

void frec_close_if_adopted(int descriptor)
{
    if (frec_has_mark(descriptor, FREC_MARK_OUTPUT))
        close(descriptor);
}
