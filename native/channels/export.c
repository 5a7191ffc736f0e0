// Exports: the arguments of a recorder's records, copied into channels as they are recorded.
//
// A record finds its channels in recorder_info.exported and takes no lock. So an exported channel
// is freed only with its recorder: when it ends, its addresses are left to memory that nobody
// reads.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "export.h"
#include "../base/atomics.h"
#include "../base/compiler.h"
#include "../base/manners.h"
#include "../base/printf_parse.h"
#include "../include/flightrec.h"
#include "../slow_path/asides.h"
#include "../slow_path/slow_path.h"
#include "../store/arena.h"
#include "../store/builtins.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/sites.h"
#include "../store/store_users.h"
#include "../store/thread_state.h"
#include "../store/values.h"
#include "channel.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#ifndef RECORDER_STANDALONE
#define EXPORT_TRACE ((intptr_t)RECORDER_CHAN_MAGIC)
// A line lasts a hundredth of the program's age, or of this: the clock's rate is rough at first.
enum { EXPORT_YOUNG_NS = 50000000 };
enum { EXPORT_DYNAMIC_BYTES = 1 << 28 };
enum { EXPORT_NS_PER_TICK = RECORDER_HZ < 1000000000 ? 1000000000 / RECORDER_HZ : 1 };

// ---------------------------------------------------------------- records

static recorder_type export_type_of(const struct frec_site *site, int argument)
{
    struct frec_format_reader reader = {.custom_letters = frec_store()->custom_letters};
    struct frec_conversion conversion;
    for (const char *at = site->text; (at = strchr(at, '%')); at = conversion.end) {
        frec_read_conversion(&reader, at, &conversion);
        if (conversion.width_argument == argument || conversion.precision_argument == argument)
            return RECORDER_SIGNED;
        if (conversion.argument != argument)
            continue;
        switch (conversion.meaning) {
        case FREC_MEANS_SIGNED:
            return RECORDER_SIGNED;
        case FREC_MEANS_UNSIGNED:
            return conversion.letter == 'b' ? RECORDER_SIGNED : RECORDER_UNSIGNED; // the original's
        case FREC_MEANS_CHARACTER:
        case FREC_MEANS_STRING:
        case FREC_MEANS_POINTER:
            return RECORDER_UNSIGNED;
        case FREC_MEANS_REAL:
            return RECORDER_REAL;
        default:
            return RECORDER_INVALID;
        }
    }
    return RECORDER_INVALID;
}

// One bit for each kind of argument that export_value leaves as it is.
static uint32_t export_plain_kinds(uint32_t type)
{
    if (type == RECORDER_REAL)
        return 1U << FLIGHTREC_KIND_WORD | (RECORDER_64BIT ? 1U << FLIGHTREC_KIND_DOUBLE : 0);
    unsigned other_sign = type == RECORDER_SIGNED ? FLIGHTREC_KIND_UINT32 : FLIGHTREC_KIND_INT32;
    return ~(1U << FLIGHTREC_KIND_DOUBLE | 1U << other_sign);
}

// The first statement that has a fitting conversion gives a channel its type.
__attribute__((noinline, cold)) static void export_find_types(recorder_info *info,
                                                              const struct frec_site *site)
{
    for (unsigned i = 0; i < FREC_MAX_ARGS; i++) {
        struct recorder_chan *channel = FREC_LOAD(info->exported[i], ACQUIRE);
        uint32_t old = channel ? FREC_LOAD(channel->type, RELAXED) : RECORDER_REAL;
        if (old > RECORDER_INVALID)
            continue;
        uint32_t type = i < site->arg_count ? export_type_of(site, (int)i) : RECORDER_INVALID;
        FREC_STORE(channel->untyped_site, site, RELAXED);
        if (!FREC_SWAP_IF(channel->type, old, type))
            continue;
        uint32_t none = RECORDER_NONE;
        if (type == RECORDER_INVALID) {
            FREC_SWAP_IF(channel->shared->type, none, type);
            continue;
        }
        FREC_STORE(channel->shared->type, type, RELAXED); // published by the next `commit`
        if (!(channel->size & (channel->size - 1)))
            FREC_STORE(channel->plain_kinds, export_plain_kinds(type), RELAXED);
    }
}

// For a statement whose argument is not of the channel's type.
__attribute__((noinline)) static uintptr_t export_convert(uint32_t type, enum flightrec_kind kind,
                                                          uint64_t word)
{
    double real;
    memcpy(&real, &word, sizeof real);
    if (kind != FLIGHTREC_KIND_DOUBLE) {
        bool has_sign = kind == FLIGHTREC_KIND_INT32 || kind == FLIGHTREC_KIND_INT64;
        real = has_sign ? (double)(int64_t)word : (double)word;
    }
    if (type == RECORDER_REAL)
        return (recorder_data){.real_value = real}.unsigned_value;
    if (type == RECORDER_UNSIGNED && real >= 0)
        return real < (double)UINTPTR_MAX ? (uintptr_t)real : UINTPTR_MAX;
    if (type == RECORDER_UNSIGNED || __builtin_isnan(real))
        return 0;
    if (real > (double)INTPTR_MIN && real < (double)INTPTR_MAX)
        return (uintptr_t)(intptr_t)real;
    return (uintptr_t)(real > 0 ? INTPTR_MAX : INTPTR_MIN);
}

static inline uintptr_t export_value(uint32_t type, enum flightrec_kind kind, uint64_t word)
{
    bool real = kind == FLIGHTREC_KIND_DOUBLE;
    if (kind != FLIGHTREC_KIND_WORD &&
        (real != (type == RECORDER_REAL) || (real && !RECORDER_64BIT)))
        return export_convert(type, kind, word);
    // An int is shown as its conversion prints it: -1 under %u, or 0xFFFFFFFF under %d.
    if (kind == FLIGHTREC_KIND_INT32 || kind == FLIGHTREC_KIND_UINT32)
        return type == RECORDER_SIGNED ? (uintptr_t)(intptr_t)(int32_t)word : (uint32_t)word;
    return (uintptr_t)word;
}

// The channels from `first` on, whatever their types and sizes.
__attribute__((noinline)) static void export_in_general(recorder_info *info,
                                                        const struct frec_site *site,
                                                        const uint64_t *args, uintptr_t time,
                                                        unsigned first)
{
    unsigned count = site->arg_count;
    // One further, so that a channel without an argument learns that it has no type.
    for (unsigned i = first; i <= count && i < FREC_MAX_ARGS; i++) {
        // Pairs with export_set_channel.
        const struct recorder_chan *channel = FREC_LOAD(info->exported[i], ACQUIRE);
        if (!channel)
            continue;
        if (FREC_LOAD(channel->type, RELAXED) <= RECORDER_INVALID &&
            FREC_LOAD(channel->untyped_site, RELAXED) != site)
            export_find_types(info, site);
        uint32_t type = FREC_LOAD(channel->type, RELAXED);
        if (type > RECORDER_INVALID && i < count)
            frec_put_sample(channel, (struct frec_sample){
                                         time, export_value(type, frec_kind(site, i), args[i])});
    }
}

// It calls nothing until it meets something unusual, and so has no registers to save.
FREC_INLINE void export_samples(recorder_info *info, const struct frec_site *site,
                                const uint64_t *args, uint64_t ns)
{
    uintptr_t time = (uintptr_t)(ns / EXPORT_NS_PER_TICK);
#pragma GCC unroll 12
    for (unsigned i = 0; i < FREC_MAX_ARGS; i++) {
        // Pairs with export_set_channel.
        const struct recorder_chan *channel = FREC_LOAD(info->exported[i], ACQUIRE);
        if (i >= site->arg_count && !channel)
            return;
        if (!channel)
            continue;
        if (FREC_UNLIKELY(i >= site->arg_count ||
                          !(FREC_LOAD(channel->plain_kinds, RELAXED) >> frec_kind(site, i) & 1))) {
            export_in_general(info, site, args, time, i);
            return;
        }
        struct frec_share_channel *shared = channel->shared;
        struct frec_sample sample = {time, (uintptr_t)args[i]};
        size_t mask = channel->size - 1;
        ringidx_t index = frec_reserve_sample(shared);
        frec_finish_sample(shared, index & mask, sample);
    }
}

// Draws the thread's next line, and sees to what is due only now and then.
__attribute__((noinline, cold)) static void export_slowly(recorder_info *info,
                                                          const struct frec_site *site,
                                                          const uint64_t *args, uint64_t ticks)
{
    int error = errno;
    struct frec_channel_state *state = frec_channel_state();
    errno = error;
    if (!state || !FREC_LOAD(state->exports, RELAXED))
        return;
    struct frec_export_line *line = &frec_thread_state()->export_line;
    const struct frec_segment *segment = NULL;
    int64_t now = frec_time_of(ticks, &segment).elapsed_ns;
    bool due = now >= line->poll_due_ns;
    if (due) {
        line->poll_due_ns = now + frec_poll_interval_ms() * 1000000;
        frec_guard_windows();
    }
    // A signal handler that records finds no line or a whole one, and draws none over ours.
    if (segment && segment->rate && !line->drawing) {
        line->drawing = true;
        FREC_COMPILER_FENCE();
        FREC_STORE(line->span, 0, RELAXED);
        FREC_COMPILER_FENCE();
        line->ticks = ticks;
        line->ns = (uint64_t)now;
        line->rate = segment->rate;
        FREC_COMPILER_FENCE();
        uint64_t line_ns = now < EXPORT_YOUNG_NS ? (uint64_t)now / 100 : EXPORT_YOUNG_NS / 100;
        FREC_STORE(line->span, (line_ns << 32) / segment->rate, RELAXED);
        FREC_COMPILER_FENCE();
        line->drawing = false;
    }
    export_samples(info, site, args, (uint64_t)now);
    if (due)
        frec_poll_without_thread();
    errno = error;
}

void frec_export_values(recorder_info *info, const struct frec_site *site, const uint64_t *args,
                        uint64_t ticks)
{
    const struct frec_export_line *line = &frec_thread_state()->export_line;
    uint64_t start = FREC_LOAD(line->ticks, RELAXED), passed = ticks - start;
    FREC_COMPILER_FENCE();
    bool on_line = passed < line->span;
    uint64_t ns = line->ns + (passed * line->rate >> 32);
    FREC_COMPILER_FENCE();
    if (FREC_LIKELY(on_line && FREC_LOAD(line->ticks, RELAXED) == start))
        export_samples(info, site, args, ns);
    else
        export_slowly(info, site, args, ticks);
}

void frec_export_record(const struct frec_call *call)
{
    frec_export_values(call->info, call->site, call->args, call->ticks);
}

// ---------------------------------------------------------------- starting and ending

static void export_set_channel(recorder_info *info, unsigned i, struct recorder_chan *channel)
{
    struct recorder_chan *old = FREC_SWAP(info->exported[i], channel, ACQ_REL);
    if (old) {
        frec_channel_unlist(old);
        frec_window_retire(old->window);
    }
}

void frec_export_release(recorder_info *info)
{
    for (unsigned i = 0; i < FREC_MAX_ARGS; i++)
        if (FREC_LOAD(info->exported[i], RELAXED))
            recorder_chan_delete(FREC_SWAP(info->exported[i], NULL, ACQ_REL));
}

static void export_swap_trace(recorder_info *info, intptr_t from, intptr_t to)
{
    FREC_SWAP_IF(info->trace, from, to);
}

// Wants the lock. The channels stay listed in the file, for whoever looks at it afterwards.
static void export_leave_file(struct frec_channel_state *state)
{
    struct recorder_chans *set = FREC_SWAP(state->exports, NULL, ACQ_REL);
    if (!set)
        return;
    state->last_path = set->path;
    bool entered = frec_enter_store(); // keeps plugins loaded
    struct frec_recorder *recorder = FREC_LOAD(frec_store()->recorders, ACQUIRE);
    for (; recorder; recorder = recorder->next) {
        recorder_info *info = frec_info_of(recorder);
        for (unsigned i = 0; info && i < FREC_MAX_ARGS; i++)
            FREC_STORE(info->exported[i], NULL, RELAXED);
        if (info)
            export_swap_trace(info, EXPORT_TRACE, 0);
    }
    if (entered)
        frec_leave_store();
    for (struct recorder_chan *channel = set->first; channel; channel = channel->next)
        frec_window_retire(channel->window);
    frec_window_retire(set->window);
}

void frec_export_end_all(void)
{
    sigset_t saved;
    if (frec_channels_lock(&saved)) {
        export_leave_file(frec_channel_state());
        frec_channels_unlock(&saved);
    }
}

struct recorder_chans *frec_export_check_file(void)
{
    struct frec_channel_state *state = frec_channel_state();
    struct recorder_chans *set = state ? FREC_LOAD(state->exports, ACQUIRE) : NULL;
    if (!set || recorder_chans_valid(set))
        return set;
    sigset_t saved;
    if (!frec_channels_lock(&saved))
        return NULL;
    bool lost = state->exports == set;
    if (lost)
        export_leave_file(state);
    frec_channels_unlock(&saved);
    if (lost)
        FREC_ASIDE(recorder_warning, "Exports have ended: %s was cut short or made anew",
                   set->path);
    return NULL;
}

static const char *export_refusal(int error)
{
    if (error == ELOOP)
        return "it is a symbolic link";
    if (error == EPERM || error == EACCES)
        return "it is another user's, or its directory is";
    if (error == EDQUOT)
        return "it has reached a quota, or the 256 MB for recorders made at run time";
    return error == EINVAL ? "it is no plain file" : NULL;
}

static void export_record_failure(const char *path, int error)
{
    const char *refusal = export_refusal(error);
    errno = error;
    if (refusal)
        FREC_ASIDE(recorder_error, "Cannot export to %s: %s", path, refusal);
    else
        FREC_ASIDE(recorder_error, "Cannot export to %s: %m", path);
}

// Nobody may be watching the asides, but somebody is waiting for the channels.
static void export_tell_failure(const char *path, int error)
{
    static int last_told;
    const char *refusal = export_refusal(error);
    if (FREC_SWAP(last_told, error, RELAXED) != error)
        frec_complain("cannot export channels to ", path, ": ",
                      refusal ? refusal : "the recorder recorder_error has the cause",
                      "; RECORDER_SHARE names another file", NULL);
    export_record_failure(path, error);
}

bool frec_export_share(const char *path)
{
    int error = errno;
    sigset_t saved;
    struct recorder_chans *set = NULL;
    if (frec_channels_lock(&saved)) {
        set = recorder_chans_new(path);
        if (set) {
            export_leave_file(frec_channel_state());
            FREC_STORE(frec_channel_state()->exports, set, RELEASE);
        }
        frec_channels_unlock(&saved);
    }
    if (!set)
        export_record_failure(path, errno);
    errno = error;
    return set != NULL;
}

static bool export_has_name(const struct recorder_chan *channel,
                            const struct frec_channel_plan *plan)
{
    const char *name = channel->name;
    if (plan->recorder) {
        size_t length = strlen(plan->recorder);
        if (strncmp(name, plan->recorder, length) != 0 || name[length] != '/')
            return false;
        name += length + 1;
    }
    return strncmp(name, plan->name, plan->name_length) == 0 && !name[plan->name_length];
}

// Wants the lock. A channel whose name and size stay the same goes on, with its samples.
static bool export_arguments(struct recorder_chans *set, recorder_info *info, const char *names,
                             struct frec_channel_plan *plan)
{
    for (unsigned i = 0; i < FREC_MAX_ARGS; i++) {
        plan->name = names;
        plan->name_length = strcspn(names, ",");
        names += plan->name_length + (names[plan->name_length] != 0);
        struct recorder_chan *channel = info->exported[i];
        if (channel && channel->size == plan->samples && export_has_name(channel, plan))
            continue;
        channel = plan->name_length ? frec_channel_add(set, plan) : NULL;
        if (plan->name_length && !channel)
            return false;
        export_set_channel(info, i, channel);
    }
    return true;
}

// Wants the lock. The file is made anew, at the same place, if somebody has removed it.
static struct recorder_chans *export_file(struct frec_channel_state *state, const char **path)
{
    if (state->exports || state->last_path)
        *path = state->exports ? state->exports->path : state->last_path;
    if (state->exports && access(*path, F_OK) != 0)
        export_leave_file(state);
    if (!state->exports)
        FREC_STORE(state->exports, recorder_chans_new(*path), RELEASE);
    return state->exports;
}

// The store frees nothing, and recorders that come and go all get the same few lists.
static const char *export_keep_names(const char *names)
{
    static const char *lately_kept[16];
    static unsigned next;
    enum { PLACES = sizeof lately_kept / sizeof *lately_kept };
    for (size_t i = 0; i < PLACES; i++) {
        const char *kept = FREC_LOAD(lately_kept[i], ACQUIRE); // pairs with the store below
        if (kept && strcmp(kept, names) == 0)
            return kept;
    }
    const char *kept = frec_keep_text(names);
    FREC_STORE(lately_kept[FREC_ADD(next, 1, RELAXED) % PLACES], kept, RELEASE);
    return kept;
}

static void export_name_arguments(struct frec_recorder *recorder, const char *names)
{
    const char *old = FREC_LOAD(recorder->argument_names, RELAXED);
    if (!names || !old || strcmp(old, names) != 0) // readers follow it without a lock
        FREC_STORE(recorder->argument_names, names ? export_keep_names(names) : NULL, RELEASE);
}

// Viewers count on newer channels lying further on, so the place of an ended one is never reused.
static bool export_has_room(const struct recorder_chans *set, const struct frec_recorder *recorder)
{
    if (!(recorder->flags & FREC_RECORDER_DYNAMIC) || set->extent < EXPORT_DYNAMIC_BYTES)
        return true;
    errno = EDQUOT;
    return false;
}

bool frec_export_recorder(struct frec_recorder *recorder, const char *names,
                          bool prefix_with_recorder)
{
    recorder_info *info = frec_info_of(recorder);
    if (!info)
        return false;
    int error = errno;
    bool any = names[strspn(names, ",")] != 0;
    export_name_arguments(recorder, any ? names : NULL);
    frec_export_check_file();

    intptr_t size = FREC_TWEAK(recorder_export_size);
    struct frec_channel_plan plan = {.samples = size > 0 ? (size_t)size : RECORDER_EXPORT_SIZE,
                                     .recorder = prefix_with_recorder ? recorder->name : NULL,
                                     .description = info->description ? info->description : "",
                                     .unit = ""};
    const char *path = recorder_export_file();
    bool done = false;
    sigset_t saved;
    if (frec_channels_lock(&saved)) {
        struct recorder_chans *set = any ? export_file(frec_channel_state(), &path) : NULL;
        done = (!any || (set && export_has_room(set, recorder))) &&
               export_arguments(set, info, names, &plan);
        if (done)
            export_swap_trace(info, any ? 0 : EXPORT_TRACE, any ? EXPORT_TRACE : 0);
        frec_channels_unlock(&saved);
    }
    if (!done)
        export_tell_failure(path, errno);
    errno = error;
    return done;
}
#endif
