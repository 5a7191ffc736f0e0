#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "values.h"
#include "../base/atomics.h"
#include "../include/flightrec.h"
#include "arena.h"
#include "builtins.h"
#include "common.h"
#include "lanes.h"
#include "layout.h"
#include "store_users.h"

static void mirror_value(intptr_t *const *place, int64_t *last_value)
{
    const intptr_t *value = FREC_LOAD(*place, SEQ_CST);
    if (value)
        FREC_STORE(*last_value, FREC_LOAD(*value, RELAXED), RELAXED);
}

void frec_mirror_builtin_tweaks(void)
{
    for (recorder_tweak *const *tweak = frec_builtin_tweaks; *tweak; tweak++) {
        struct frec_tweak *entry = (*tweak)->flightrec_entry;
        if (entry)
            FREC_STORE(entry->last_value, FREC_LOAD((*tweak)->trace, RELAXED), RELAXED);
    }
}

void frec_mirror_values(void)
{
    static bool locked;
    if (!frec_control() || !frec_enter_store())
        return;
    struct frec_store *store = frec_store();
    bool lock_now = FREC_TWEAK(recorder_lock_memory) && FREC_IS_FIRST(locked);
    FREC_FOR_EACH_RECORDER (entry, store) {
        mirror_value(&entry->value, &entry->last_value);
        if (lock_now)
            frec_prepare_lane(entry);
    }
    for (struct frec_tweak *entry = FREC_LOAD(store->tweaks, ACQUIRE); entry; entry = entry->next)
        mirror_value(&entry->value, &entry->last_value);
    if (lock_now)
        frec_lock_chunks();
    frec_leave_store();
}
