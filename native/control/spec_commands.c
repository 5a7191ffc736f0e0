// The commands in a trace specification.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "../base/atomics.h"
#include "../channels/export.h"
#include "../include/flightrec.h"
#include "../print/output.h"
#include "../read/dump.h"
#include "../slow_path/asides.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "spec_internal.h"

enum { COMMAND_NAME_COLUMNS = 20 };

static void command_print(const char *text, size_t length)
{
    while (length) {
        ssize_t written = write(STDERR_FILENO, text, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return;
        text += written;
        length -= (size_t)written;
    }
}

// ---------------------------------------------------------------- help, list and traces

struct command_line {
    size_t length;
    char text[512];
};

static void command_put(struct command_line *line, const char *text)
{
    for (; text && *text; text++) {
        line->text[line->length++] = *text;
        if (*text == '\n' || line->length == sizeof line->text) {
            command_print(line->text, line->length);
            line->length = 0;
        }
    }
}

static void command_put_digits(struct command_line *line, uintptr_t number, unsigned base)
{
    char digits[24] = "";
    char *first = digits + sizeof digits - 1;
    do
        *--first = "0123456789ABCDEF"[number % base];
    while (number /= base);
    command_put(line, first);
}

static void command_put_value(struct command_line *line, intptr_t value)
{
    command_put(line, value < 0 ? "-" : "");
    command_put_digits(line, value < 0 ? 0 - (uintptr_t)value : (uintptr_t)value, 10);
    command_put(line, " (0x");
    command_put_digits(line, (uintptr_t)value, 16);
    command_put(line, ")");
}

static void command_put_name(struct command_line *line, const char *name, bool flagged,
                             const char *description)
{
    for (size_t width = strlen(name); width < COMMAND_NAME_COLUMNS; width++)
        command_put(line, " ");
    command_put(line, name);
    command_put(line, flagged ? "*: " : " : ");
    command_put(line, description);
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
    struct command_line line = {0};
    struct frec_recorder *newest = FREC_LOAD(store->recorders, ACQUIRE);
    command_put(&line, described ? "List of available recorders:\n" : "");
    for (struct frec_recorder *recorder = newest; recorder; recorder = recorder->next) {
        intptr_t *place = FREC_LOAD(recorder->value, RELAXED);
        if (!command_is_shown(place, recorder->flags))
            continue;
        intptr_t value = FREC_LOAD(*place, RELAXED);
        if (described) {
            command_put_name(&line, recorder->name, value == 1 || value < 0, recorder->description);
            command_put(&line, value > 1 ? " = " : "");
        } else {
            command_put(&line, "Recorder ");
            command_put(&line, recorder->name);
            command_put(&line, " trace ");
        }
        if (!described || value > 1)
            command_put_value(&line, value);
        command_put(&line, "\n");
    }
}

static void command_list_tweaks(struct frec_store *store)
{
    struct command_line line = {0};
    struct frec_tweak *newest = FREC_LOAD(store->tweaks, ACQUIRE);
    command_put(&line, "List of available tweaks:\n");
    for (struct frec_tweak *tweak = newest; tweak; tweak = tweak->next) {
        intptr_t *place = FREC_LOAD(tweak->value, RELAXED);
        if (!command_is_shown(place, tweak->flags))
            continue;
        command_put_name(&line, tweak->name, false, tweak->description);
        command_put(&line, " = ");
        command_put_value(&line, FREC_LOAD(*place, RELAXED));
        command_put(&line, " \n");
    }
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
