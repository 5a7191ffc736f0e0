// Applies trace specifications to the recorders and tweaks that exist.
#include "spec.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../base/pattern.h"
#include "../channels/export.h"
#include "../include/flightrec.h"
#include "../slow_path/asides.h"
#include "../store/common.h"
#include "../store/lanes.h"
#include "../store/layout.h"
#include "../store/levels.h"
#include "../store/store_users.h"
#include "../store/values.h"
#include "signals.h"
#include "spec_internal.h"

#include <errno.h>
#include <string.h>

enum { SPEC_MAX_NAMES = 1024, SPEC_MAX_SUBJECT = 256 };

void frec_spec_tell(const char *problem, struct frec_spec_text subject)
{
    char text[SPEC_MAX_SUBJECT];
    subject.length = subject.length < sizeof text ? subject.length : sizeof text - 1;
    frec_spec_copy(subject, text, sizeof text);
    intptr_t trace = FREC_LOAD(recorder_info_for_recorder_warning.trace, RELAXED);
    FREC_ASIDE(recorder_warning, "%s%s", problem, text);
    if (trace == 0 || trace == -1 || trace == (intptr_t)RECORDER_CHAN_MAGIC)
        frec_complain(problem, text, NULL);
}

bool frec_spec_compile(struct frec_pattern *pattern, const struct frec_spec_item *item)
{
    return frec_pattern_compile_selection(pattern, item->word.start, item->word.length);
}

// A sweep over recorders must not switch the crash handlers off or upset the program's settings.
bool frec_spec_reaches_tweak(const struct frec_pattern *pattern, const char *name, bool builtin)
{
    if (!frec_pattern_matches(pattern, name) || frec_pattern_matches(pattern, "~"))
        return false;
#define SPEC_NAME_OF(recorder, ...) #recorder,
    static const char *const own[] = {FREC_BUILTIN_RECORDERS(SPEC_NAME_OF) NULL};
    for (const char *const *recorder = own; builtin && *recorder; recorder++)
        if (frec_pattern_matches(pattern, *recorder))
            return false;
    return true;
}

bool frec_spec_export(struct frec_recorder *recorder, const struct frec_spec_item *item,
                      bool several)
{
    char names[SPEC_MAX_NAMES];
    return frec_spec_copy(item->value, names, sizeof names) &&
           frec_export_recorder(recorder, names, several);
}

static bool spec_names_channels(struct frec_spec_text value)
{
    return value.length < SPEC_MAX_NAMES && *value.start != '+' && *value.start != '.';
}

// Returns how many recorders and tweaks took the number.
static unsigned spec_set(struct frec_store *store, const struct frec_pattern *pattern,
                         intptr_t number)
{
    unsigned count = 0;
    // The acquiring loads pair with the registry's publication of a new entry.
    FREC_FOR_EACH_RECORDER (recorder, store) {
        if (!frec_pattern_matches(pattern, recorder->name))
            continue;
        intptr_t *value = FREC_LOAD(recorder->value, RELAXED);
        if (value) {
            FREC_STORE(*value, number, RELAXED);
            count++;
        }
    }
    for (struct frec_tweak *tweak = FREC_LOAD(store->tweaks, ACQUIRE); tweak; tweak = tweak->next) {
        if (frec_traces_by_level(number) ||
            !frec_spec_reaches_tweak(pattern, tweak->name, tweak->flags & FREC_RECORDER_BUILTIN))
            continue;
        intptr_t *value = FREC_LOAD(tweak->value, RELAXED);
        if (value) {
            FREC_STORE(*value, number, RELAXED);
            count++;
        }
    }
    return count;
}

// Returns how many recorders matched.
static unsigned spec_export_all(struct frec_store *store, const struct frec_pattern *pattern,
                                const struct frec_spec_item *item)
{
    struct frec_recorder *newest = FREC_LOAD(store->recorders, ACQUIRE);
    const char *first_name = NULL;
    bool several = false;
    unsigned count = 0;
    for (struct frec_recorder *recorder = newest; recorder; recorder = recorder->next)
        if (frec_info_of(recorder) && frec_pattern_matches(pattern, recorder->name)) {
            first_name = count++ ? first_name : recorder->name;
            several |= strcmp(first_name, recorder->name) != 0;
        }
    if (!spec_names_channels(item->value))
        return count;
    for (struct frec_recorder *recorder = newest; recorder; recorder = recorder->next)
        if (frec_info_of(recorder) && frec_pattern_matches(pattern, recorder->name))
            frec_spec_export(recorder, item, several);
    return count;
}

// Apart, so that the pattern has left the stack before a command dumps.
__attribute__((noinline)) static unsigned
spec_apply_pattern(struct frec_store *store, const struct frec_spec_item *item, bool *valid)
{
    struct frec_pattern pattern;
    *valid = frec_spec_compile(&pattern, item);
    return item->is_number ? spec_set(store, &pattern, item->number)
                           : spec_export_all(store, &pattern, item);
}

// The text from the word to the end of the value.
static struct frec_spec_text spec_whole_item(const struct frec_spec_item *item)
{
    size_t rest = item->value.start ? 1 + item->value.length : 0;
    return (struct frec_spec_text){item->word.start, item->word.length + rest};
}

// False if the pattern is invalid.
static bool spec_apply_item(struct frec_store *store, const struct frec_spec_item *item,
                            enum frec_spec_origin origin)
{
    if (item->word.length == 0) {
        frec_spec_tell("Ignored an item without a name: ", spec_whole_item(item));
        return true;
    }
    if (frec_spec_wants_level(item)) {
        frec_spec_tell(
            "Ignored, as the level is not trace, debug, info, warning, error or critical: ",
            spec_whole_item(item));
        return true;
    }
    // A file's name may start with a digit.
    if (item->has_rubbish && !item->is_command && !frec_spec_takes_file(item->word)) {
        // The original's function takes the part that is a number, and programs rely on that.
        bool ignored = origin == FREC_FROM_ENVIRONMENT;
        frec_spec_tell(ignored ? "Ignored, as the value is not a whole number: "
                               : "Ignored what follows the whole number in ",
                       spec_whole_item(item));
        if (ignored)
            return true;
    }
    bool valid = true;
    unsigned matched = item->is_command ? 0 : spec_apply_pattern(store, item, &valid);
    if (!matched && frec_spec_run_command(item, origin))
        return true;

    if (item->is_command) {
        if (!frec_spec_keep(item, true))
            frec_spec_tell("Nothing matched the command @", item->word);
    } else if (!valid) {
        if (!frec_spec_keep(item, true))
            frec_spec_tell("Nothing matched the invalid pattern ", item->word);
    } else if (!item->is_number && !spec_names_channels(item->value)) {
        frec_spec_tell("Neither a whole number nor names for channels: ", item->value);
    } else if (matched || origin == FREC_FROM_STARTUP) {
        frec_spec_keep(item, origin == FREC_FROM_STARTUP);
    } else if (!frec_spec_keep(item, true)) {
        frec_spec_tell("Nothing matched ", item->word);
    }
    return valid;
}

int frec_spec_apply(const char *text, enum frec_spec_origin origin)
{
    int saved_errno = errno;
    int result = RECORDER_TRACE_OK;
    if (!text || !frec_control())
        return result;
    if (!(frec_is_ordinary_call(origin) ? frec_await_store() : frec_enter_store()))
        return FREC_SPEC_BUSY;
    int cancel_state = frec_hold_cancellation();
    FREC_ASIDE(recorder_traces, "Setting traces to %s", text);
    for (struct frec_spec_item item; frec_spec_next_item(&text, &item);) {
        if (item.has_rubbish)
            result = RECORDER_TRACE_INVALID_VALUE;
        if (!spec_apply_item(frec_store(), &item, origin))
            result = RECORDER_TRACE_INVALID_NAME;
    }
    frec_leave_store();
    frec_mirror_values();
    frec_allow_cancellation(cancel_state);
    errno = saved_errno;
    return result;
}

int frec_apply_spec(const char *text)
{
    return frec_spec_apply(text, FREC_FROM_OUTSIDE);
}

// ---------------------------------------------------------------- the program's calls

static const char *const spec_variables[] = {"RECORDER_TRACES", "RECORDER_TWEAKS"};

static int spec_apply_for_program(const char *text, enum frec_spec_origin origin)
{
    int result = frec_spec_apply(text, origin);
    frec_export_start_poller();
    return result;
}

#ifndef RECORDER_STANDALONE
int recorder_trace_set(const char *specification)
{
    return spec_apply_for_program(specification, FREC_FROM_PROGRAM);
}
#endif

void frec_apply_environment(void)
{
    for (size_t i = 0; i < sizeof spec_variables / sizeof *spec_variables; i++)
        spec_apply_for_program(frec_getenv(spec_variables[i]), FREC_FROM_ENVIRONMENT);
}

// ---------------------------------------------------------------- start-up

// The variables wait for recorder_dump_on_common_signals, as in the original. Only the tweaks that
// say how a record is taken, which the original lacks, cannot wait.
__attribute__((noinline)) static void spec_apply_early_tweaks(const char *text)
{
    recorder_tweak *const early[] = {&recorder_info_for_recorder_string_size,
                                     &recorder_info_for_recorder_blob_size,
                                     &recorder_info_for_recorder_lock_memory};
    for (struct frec_spec_item item; text && frec_spec_next_item(&text, &item);) {
        struct frec_pattern pattern;
        if (item.is_command || !item.is_number || item.has_rubbish ||
            frec_traces_by_level(item.number) || !frec_spec_compile(&pattern, &item))
            continue;
        for (size_t i = 0; i < sizeof early / sizeof(recorder_tweak *); i++)
            if (frec_spec_reaches_tweak(&pattern, early[i]->name, true))
                FREC_STORE(early[i]->trace, item.number, RELAXED);
    }
}

void frec_spec_start(struct frec_startup *request)
{
    frec_signals_start();
    // Later instances inherit what the first one has set.
    struct frec_spec_state *state = frec_spec_state();
    if (!state || FREC_SWAP(state->started, 1, RELAXED))
        return;
    for (size_t i = 0; i < sizeof spec_variables / sizeof *spec_variables; i++)
        spec_apply_early_tweaks(frec_getenv(spec_variables[i]));
    frec_mirror_values();

    struct frec_mailbox *mailbox = &request->mailbox;
    while (mailbox->applied < mailbox->written && mailbox->written < FREC_MAILBOX_SIZE) {
        const char *text = mailbox->bytes + mailbox->applied;
        frec_spec_apply(text, FREC_FROM_STARTUP);
        mailbox->applied += strlen(text) + 1;
    }
}
