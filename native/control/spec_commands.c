// The commands in a trace specification.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <string.h>
#include <unistd.h>

#include "../base/atomics.h"
#include "../channels/export.h"
#include "../include/flightrec.h"
#include "../print/output.h"
#include "../print/printf.h"
#include "../self_dump/dump.h"
#include "../slow_path/asides.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "spec_internal.h"

enum { COMMAND_NAME_COLUMNS = 20, COMMAND_LINE_ROOM = 512 };

// ---------------------------------------------------------------- help, list and traces

static void command_end_line(struct frec_text *line)
{
    frec_text_end(line, '\n');
    frec_descriptor_write(STDERR_FILENO, line->bytes, line->length);
    line->length = 0;
}

static void command_put_value(struct frec_text *line, intptr_t value)
{
    const struct frec_field plain = {.precision = FREC_ABSENT};
    frec_put_integer(line, value < 0 ? 0 - (uintptr_t)value : (uintptr_t)value, value < 0, 'd',
                     plain);
    frec_text_string(line, " (0x");
    frec_put_integer(line, (uintptr_t)value, false, 'X', plain);
    frec_text_byte(line, ')');
}

static void command_put_name(struct frec_text *line, const char *name, bool flagged,
                             const char *description)
{
    frec_text_string(line, name);
    frec_pad(line, 0, (struct frec_field){.width = COMMAND_NAME_COLUMNS});
    frec_text_string(line, flagged ? "*: " : " : ");
    frec_text_string(line, description);
}

// Each instance enters the built-in names again; only this instance's are shown.
static bool command_is_shown(const intptr_t *place, uint64_t flags)
{
#define COMMAND_VALUE_OF(name, ...) &recorder_info_for_##name.trace,
    static const intptr_t *const own[] = {FREC_BUILTIN_RECORDERS(COMMAND_VALUE_OF)
                                              FREC_BUILTIN_TWEAKS(COMMAND_VALUE_OF) NULL};
    for (const intptr_t *const *value = own; *value; value++)
        if (*value == place)
            return true;
    return place && !(flags & FREC_RECORDER_BUILTIN);
}

static void command_list_recorders(struct frec_store *store, bool described)
{
    char room[COMMAND_LINE_ROOM];
    struct frec_text line = FREC_TEXT_IN(room);
    struct frec_recorder *newest = FREC_LOAD(store->recorders, ACQUIRE);
    if (described) {
        frec_text_string(&line, "List of available recorders:");
        command_end_line(&line);
    }
    for (struct frec_recorder *recorder = newest; recorder; recorder = recorder->next) {
        intptr_t *place = FREC_LOAD(recorder->value, RELAXED);
        if (!command_is_shown(place, recorder->flags))
            continue;
        intptr_t value = FREC_LOAD(*place, RELAXED);
        if (described) {
            command_put_name(&line, recorder->name, value == 1 || value < 0, recorder->description);
            frec_text_string(&line, value > 1 ? " = " : "");
        } else {
            frec_text_string(&line, "Recorder ");
            frec_text_string(&line, recorder->name);
            frec_text_string(&line, " trace ");
        }
        if (!described || value > 1)
            command_put_value(&line, value);
        command_end_line(&line);
    }
    frec_text_release(&line);
}

static void command_list_tweaks(struct frec_store *store)
{
    char room[COMMAND_LINE_ROOM];
    struct frec_text line = FREC_TEXT_IN(room);
    struct frec_tweak *newest = FREC_LOAD(store->tweaks, ACQUIRE);
    frec_text_string(&line, "List of available tweaks:");
    command_end_line(&line);
    for (struct frec_tweak *tweak = newest; tweak; tweak = tweak->next) {
        intptr_t *place = FREC_LOAD(tweak->value, RELAXED);
        if (!command_is_shown(place, tweak->flags))
            continue;
        command_put_name(&line, tweak->name, false, tweak->description);
        frec_text_string(&line, " = ");
        command_put_value(&line, FREC_LOAD(*place, RELAXED));
        frec_text_byte(&line, ' ');
        command_end_line(&line);
    }
    frec_text_release(&line);
}

// ---------------------------------------------------------------- output and share

// A program is told only through recorder_warning, as by the original. Someone outside has no
// other way to learn that the request failed.
static void command_fail(enum frec_spec_origin origin, const char *problem,
                         struct frec_spec_text subject)
{
    if (origin == FREC_FROM_PROGRAM)
        FREC_ASIDE(recorder_warning, "%s%.*s", problem, (int)subject.length, subject.start);
    else
        frec_spec_tell(problem, subject);
}

static void command_output(const struct frec_spec_item *item, const char *path,
                           enum frec_spec_origin origin)
{
    if (!frec_show_is_default()) {
        command_fail(origin, "The program has its own show hook, so no output goes to ",
                     item->value);
        return;
    }
    // What recorder_configure_output hands back to the program should be a FILE, if there can be.
    if (!frec_output_to_file(path, !frec_spec_is(item->word, "output"),
                             frec_is_ordinary_call(origin)))
        command_fail(origin, "Cannot write output to ", item->value);
}

__attribute__((noinline)) static void command_with_file(const struct frec_spec_item *item,
                                                        enum frec_spec_origin origin)
{
    char path[FREC_PATH_SIZE];
    if (item->value.length == 0)
        command_fail(origin, "A file name must follow ", item->word);
    else if (!frec_spec_copy(item->value, path, sizeof path))
        command_fail(origin, "The file name is too long for ", item->word);
    else if (!frec_spec_is(item->word, "share"))
        command_output(item, path, origin);
    else if (!frec_export_share(path) && origin != FREC_FROM_PROGRAM)
        frec_spec_tell("Cannot share channels in ", item->value);
}

bool frec_spec_takes_file(struct frec_spec_text word)
{
    return frec_spec_is(word, "output") || frec_spec_is(word, "output_append") ||
           frec_spec_is(word, "share");
}

bool frec_spec_run_command(const struct frec_spec_item *item, enum frec_spec_origin origin)
{
    struct frec_spec_text word = item->word;
    if (frec_spec_is(word, "help") || frec_spec_is(word, "list")) {
        command_list_recorders(frec_store(), true);
        command_list_tweaks(frec_store());
    } else if (frec_spec_is(word, "traces")) {
        command_list_recorders(frec_store(), false);
    } else if (frec_spec_is(word, "dump")) {
        if (frec_is_ordinary_call(origin))
            recorder_dump();
        else
            frec_dump_after_signal(false);
    } else if (frec_spec_takes_file(word)) {
        command_with_file(item, origin);
    } else {
        return false;
    }
    return true;
}
