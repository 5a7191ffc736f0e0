// Ties the program's recorders and tweaks to entries in the store, which outlive their modules.
#include "registry.h"
#include "../base/amounts.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../include/flightrec.h"
#include "../store/arena.h"
#include "../store/builtins.h"
#include "../store/common.h"
#include "../store/events.h"
#include "../store/incident_rules.h"
#include "../store/lanes.h"
#include "../store/layout.h"
#include "../store/prepare.h"
#include "../store/ring_file.h"
#include "../store/store_users.h"
#include "../store/withheld.h"
#include "modules.h"

#include <errno.h>
#include <string.h>

// Several modules may define one name, and the loader then gives them all the same object.
enum { ONE_DEFINITION = 0x100, ENTRY_FLAGS = ONE_DEFINITION - 1 };

struct registry {
    uint32_t lock; // for the list, the counts of definitions and the rooms for strings
    uint32_t recorder_count;
    uint32_t unloaded_count;
    uint32_t default_scheme;
    recorder_info *list;
};

static struct registry *registry(void)
{
    return frec_common(FREC_PART_REGISTRY, sizeof(struct registry));
}

static bool is_same_text(const char *kept, const char *given)
{
    return strcmp(kept, given ? given : "") == 0;
}

// While one thread is in a slow span, the others would overwrite its beginning in a common lane.
uint32_t frec_resolve_scheme(uint32_t scheme, const char *name)
{
    if (scheme >= FLIGHTREC_ADAPTIVE && scheme <= FLIGHTREC_PER_THREAD)
        return scheme;
    bool times_spans = frec_times_spans(frec_rule_flags_of_recorder(name));
    return times_spans && frec_rules->may_choose_scheme ? FLIGHTREC_PER_THREAD
                                                        : registry()->default_scheme;
}

// A plugin that is loaded again goes on with its history, so reloading costs no memory.
static struct frec_recorder *adopt_recorder(recorder_info *info, uint64_t size)
{
    if (!FREC_LOAD(registry()->unloaded_count, RELAXED))
        return NULL;
    FREC_FOR_EACH_RECORDER (entry, frec_store()) {
        intptr_t *nobody = NULL;
        if (!FREC_LOAD(entry->value, RELAXED) &&
            (entry->flags & ENTRY_FLAGS) == (info->flightrec_flags & ENTRY_FLAGS) &&
            entry->size == size &&
            entry->scheme == frec_resolve_scheme(info->flightrec_scheme, info->name) &&
            is_same_text(entry->name, info->name) &&
            is_same_text(entry->description, info->description) &&
            FREC_SWAP_IF(entry->value, nobody, &info->trace))
            return entry;
    }
    return NULL;
}

void frec_add_recorder(struct frec_recorder *recorder)
{
    struct frec_store *store = frec_store();
    FREC_PUSH(store->recorders, recorder, next);
    *(recorder->next ? &recorder->next->newer : &store->oldest_recorder) = recorder;
}

void frec_publish_recorder(struct frec_recorder *recorder, recorder_info *info)
{
    uint32_t index = FREC_ADD(registry()->recorder_count, 1, RELAXED) % FREC_LANE_CACHE;
    FREC_STORE(info->flightrec_cache_index, index, RELAXED);
    // A full disk must show now, and a real-time program wants no page fault later.
    if (frec_has_ring_file() || FREC_TWEAK(recorder_lock_memory))
        frec_prepare_lane(recorder);
    frec_prepare_recorder(recorder);
}

struct frec_recorder *frec_entry_of(recorder_info *info)
{
    // Pairs with the swap below.
    void *known = FREC_LOAD(info->flightrec_entry, ACQUIRE);
    if (known || !frec_control())
        return known;
    uint64_t size = info->ring.size ? info->ring.size : 1;
    struct frec_recorder *entry = adopt_recorder(info, size);
    bool adopted = entry != NULL;
    if (!adopted) {
        entry = frec_allocate(sizeof *entry);
        if (!entry)
            return NULL;
        *entry = (struct frec_recorder){.value = &info->trace,
                                        .last_value = FREC_LOAD(info->trace, RELAXED),
                                        .name = frec_keep_text(info->name),
                                        .description = frec_keep_text(info->description),
                                        .size = size,
                                        .scheme =
                                            frec_resolve_scheme(info->flightrec_scheme, info->name),
                                        .flags = info->flightrec_flags & ENTRY_FLAGS,
                                        .extras = frec_extras_for(info->flightrec_flags)};
        if (!entry->name || !entry->description)
            return NULL;
        if (!(entry->flags & FREC_RECORDER_BUILTIN))
            entry->flags |= frec_rule_flags_of_recorder(entry->name);
    }
    if (!FREC_SWAP_IF(info->flightrec_entry, known, entry)) {
        FREC_STORE(entry->value, NULL, RELAXED);
        return known;
    }
    if (!adopted)
        frec_add_recorder(entry);
    frec_publish_recorder(entry, info);
    frec_events.new_name(entry->name, &info->trace, entry, entry->flags);
    return entry;
}

static void register_tweak(recorder_tweak *tweak)
{
    uint64_t flags = tweak->flightrec_flags & ENTRY_FLAGS;
    bool search = FREC_LOAD(registry()->unloaded_count, RELAXED) ||
                  (flags && frec_store()->instance_count > 1);
    struct frec_tweak *entry = NULL;
    for (struct frec_tweak *old = search ? FREC_LOAD(frec_store()->tweaks, ACQUIRE) : NULL; old;
         old = old->next) {
        if (old->flags != flags || !is_same_text(old->name, tweak->name))
            continue;
        intptr_t *value = FREC_LOAD(old->value, RELAXED);
        if (flags && value) // another instance's settings hold for this one too
            tweak->trace = FREC_LOAD(*value, RELAXED);
        if (!entry && !value && is_same_text(old->description, tweak->description) &&
            FREC_SWAP_IF(old->value, value, &tweak->trace))
            entry = old;
    }
    if (!entry) {
        entry = frec_allocate(sizeof *entry);
        if (!entry)
            return;
        *entry = (struct frec_tweak){.value = &tweak->trace,
                                     .name = frec_keep_text(tweak->name),
                                     .description = frec_keep_text(tweak->description),
                                     .flags = flags};
        if (!entry->name || !entry->description)
            return;
        FREC_PUSH(frec_store()->tweaks, entry, next);
    }
    tweak->flightrec_entry = entry;
    frec_events.new_name(entry->name, &tweak->trace, NULL, (uint32_t)flags);
    entry->last_value = tweak->trace;
}

// A recorder made at run time is never unmapped, so the next in the list may keep its address, in a
// word that has no other use. It is only a hint: older instances do not keep it right.
static void hint_predecessor(recorder_info *info, const recorder_info *predecessor)
{
    bool lasts = predecessor && predecessor->flightrec_flags & FREC_RECORDER_DYNAMIC;
    if (info && info->flightrec_flags & FREC_RECORDER_DYNAMIC)
        info->ring.reader = lasts ? (uintptr_t)predecessor : 0;
}

static void unlist_recorder(struct registry *state, const recorder_info *info)
{
    bool has_hint = info->flightrec_flags & FREC_RECORDER_DYNAMIC;
    recorder_info *before = has_hint ? (recorder_info *)info->ring.reader : NULL;
    if (before && (before->flightrec_flags < ONE_DEFINITION || before->next != info))
        before = NULL;
    recorder_info **link = before ? &before->next : &state->list;
    for (; *link && *link != info; link = &before->next)
        before = *link;
    if (!*link)
        return;
    FREC_STORE(*link, info->next, RELEASE);
    hint_predecessor(info->next, before);
}

void frec_list_recorder(recorder_info *info)
{
    struct registry *state = registry();
    frec_lock(&state->lock);
    if (info->flightrec_flags < ONE_DEFINITION) {
        info->next = state->list;
        hint_predecessor(info->next, info);
        FREC_STORE(state->list, info, RELEASE);
    }
    info->flightrec_flags += ONE_DEFINITION;
    frec_unlock(&state->lock);
}

recorder_info *recorder_list(void)
{
    // Pairs with the release in frec_list_recorder.
    return frec_control() ? FREC_LOAD(registry()->list, ACQUIRE) : NULL;
}

void flightrec_activate_(recorder_info *info)
{
    int error = errno;
    frec_notice_modules();
    if (frec_await_store()) {
        if (frec_entry_of(info))
            frec_list_recorder(info);
        frec_leave_store();
    }
    errno = error;
}

void flightrec_tweak_activate_(recorder_tweak *tweak)
{
    int error = errno;
    if (frec_await_store()) {
        if (!tweak->flightrec_entry)
            register_tweak(tweak);
        tweak->flightrec_flags += ONE_DEFINITION;
        frec_leave_store();
    }
    errno = error;
}

void recorder_activate(recorder_info *info)
{
    if (!info->next && info->flightrec_flags < ONE_DEFINITION)
        flightrec_activate_(info);
}

void recorder_tweak_activate(recorder_tweak *tweak)
{
    if (!tweak->next && tweak->flightrec_flags < ONE_DEFINITION)
        flightrec_tweak_activate_(tweak);
}

static void forget_value(intptr_t **value, int64_t *last_value)
{
    if (!*value)
        return;
    FREC_STORE(*last_value, FREC_LOAD(**value, RELAXED), RELAXED);
    // Pairs with frec_enter_store: whoever enters later sees null, and we wait for the others.
    FREC_STORE(*value, NULL, SEQ_CST);
}

// The object is about to be unmapped.
static void await_unloading(void)
{
    FREC_ADD(registry()->unloaded_count, 1, RELAXED);
    int cancel_state = frec_hold_cancellation();
    frec_await_store_users();
    frec_allow_cancellation(cancel_state);
}

bool frec_retire_recorder(recorder_info *info)
{
    struct registry *state = registry();
    frec_lock(&state->lock);
    bool last = info->flightrec_flags / ONE_DEFINITION == 1;
    if (info->flightrec_flags >= ONE_DEFINITION)
        info->flightrec_flags -= ONE_DEFINITION;
    if (last)
        unlist_recorder(state, info);
    frec_unlock(&state->lock);
    if (last) {
        struct frec_recorder *entry = info->flightrec_entry;
        frec_cool_lanes(entry);
        forget_value(&entry->value, &entry->last_value);
    }
    return last;
}

// The executable's own objects last as long as the process, also after `exit` began.
void flightrec_deactivate_(recorder_info *info)
{
    if (info->flightrec_flags < ONE_DEFINITION || frec_is_in_program(info))
        return;
    frec_await_store();
    frec_retire_recorder(info);
    frec_leave_store();
    if (info->flightrec_flags < ONE_DEFINITION)
        await_unloading();
}

void flightrec_tweak_deactivate_(recorder_tweak *tweak)
{
    struct frec_tweak *entry = tweak->flightrec_entry;
    if (!entry || frec_is_in_program(tweak))
        return;
    tweak->flightrec_flags -= ONE_DEFINITION;
    if (tweak->flightrec_flags >= ONE_DEFINITION)
        return;
    frec_await_store();
    forget_value(&entry->value, &entry->last_value);
    frec_leave_store();
    await_unloading();
}

static uint32_t scheme_from_environment(void)
{
    static const char *const names[] = {"adaptive", "shared", "per-cpu", "per-thread"};
    const char *choice = frec_getenv("FLIGHTREC_SCHEME");
    for (uint32_t i = 0; choice && i < sizeof names / sizeof *names; i++)
        if (strcmp(choice, names[i]) == 0)
            return FLIGHTREC_ADAPTIVE + i;
    if (choice && *choice)
        frec_complain("FLIGHTREC_SCHEME is not adaptive, shared, per-cpu or per-thread: ", choice,
                      NULL);
    return FLIGHTREC_ADAPTIVE;
}

size_t frec_tracer_size(size_t usual)
{
    uint64_t wanted = 0;
    frec_size_from_environment("FLIGHTREC_TRACER_SIZE", &wanted);
    return wanted && wanted == (size_t)wanted ? (size_t)wanted : usual;
}

void frec_register_builtins(void)
{
    if (!registry()->default_scheme)
        registry()->default_scheme = scheme_from_environment();
    for (recorder_tweak *const *tweak = frec_builtin_tweaks; *tweak; tweak++)
        flightrec_tweak_activate_(*tweak);
    for (recorder_info *const *info = frec_builtin_recorders; *info; info++)
        if (frec_entry_of(*info))
            frec_list_recorder(*info);
}

void frec_unregister_builtins(void)
{
    for (recorder_tweak *const *tweak = frec_builtin_tweaks; *tweak; tweak++)
        flightrec_tweak_deactivate_(*tweak);
    for (recorder_info *const *info = frec_builtin_recorders; *info; info++)
        flightrec_deactivate_(*info);
}

int flightrec_reserve_strings(recorder_info *recorder, size_t bytes)
{
    if (!recorder)
        return EINVAL;
    int saved_errno = errno, error = ENOMEM;
    if (frec_await_store()) {
        struct frec_recorder *entry = frec_entry_of(recorder);
        if (entry) {
            frec_lock(&registry()->lock);
            error = frec_widen_lanes(entry, bytes);
            frec_unlock(&registry()->lock);
            frec_prepare_recorder(entry);
        }
        frec_leave_store();
    }
    errno = saved_errno;
    return error;
}

void frec_set_extras(struct frec_recorder *recorder, uint32_t extras)
{
    FREC_STORE(recorder->extras, extras | frec_extras_for(recorder->flags), SEQ_CST);
    frec_cool_lanes(recorder);
}
