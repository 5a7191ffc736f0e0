// What the tracers have in common. They are clients of the recorder, each in a library of its own.
#ifndef FLIGHTREC_TRACER_H
#define FLIGHTREC_TRACER_H

#include "../base/manners.h"
#include "../include/flightrec.h"
#include "../slow_path/modules.h"
#include "../slow_path/registry.h"
#include "../store/common.h"
#include "../store/ring_file.h"

#include <dlfcn.h>
#include <stdlib.h>

#define FREC_EXPORT __attribute__((visibility("default")))
// Safe here: a tracer is there when the program starts, and never comes as a plugin.
#define FREC_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

// A tracer's recorder. Its symbol is private, so a program may have a recorder of the same name.
// FLIGHTREC_TRACER_SIZE replaces `slots`; this constructor runs before the one that registers it.
#define FREC_TRACER_RECORDER(object, name, slots, text)                                            \
    extern __attribute__((visibility("hidden"))) recorder_info object;                             \
    __attribute__((constructor(101))) static void object##_resize(void)                            \
    {                                                                                              \
        if (!(object).flightrec_entry)                                                             \
            (object).ring.size = frec_tracer_size(slots);                                          \
    }                                                                                              \
    FLIGHTREC_DEFINE_(object, name, slots, text, FLIGHTREC_DEFAULT, 0)

// Plugins that do not link the library load and go unnoticed, and their addresses would have no
// names. dlopen cannot be wrapped, as it searches by its caller; so look before they go, and at
// exit.
#define FREC_TRACER_FOLLOWS_PLUGINS()                                                              \
    __attribute__((destructor(103))) static void notice_modules_at_exit(void)                      \
    {                                                                                              \
        if (frec_control() && frec_has_ring_file())                                                \
            frec_notice_modules();                                                                 \
    }                                                                                              \
    FREC_EXPORT __attribute__((weak)) int dlclose(void *handle)                                    \
    {                                                                                              \
        int (*next)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "dlclose");                        \
        frec_notice_modules();                                                                     \
        int result = next ? next(handle) : 0;                                                      \
        frec_notice_modules();                                                                     \
        return result;                                                                             \
    }

#endif
