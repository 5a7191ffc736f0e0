// [file:line:][function:][ORDER TIME SECONDS] [indent]NAME: [level: ]message
#include "line.h"
#include "../base/printf_parse.h"
#include "../base/text.h"
#include "../include/flightrec.h"
#include "../store/builtins.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/levels.h"
#include "../store/sites.h"
#include "../store/thread_state.h"
#include "output.h"
#include "printf.h"

#include <errno.h>
#include <string.h>

enum {
    LINE_SECOND = 1000000000,
    LINE_TICK = LINE_SECOND / RECORDER_HZ,
    LINE_DAY = 86400,
    LINE_MAX_COLUMN = 4096,
    LINE_WITH_DATE = 2, // a value of recorder_abstime
};

// What a format hook is not told, for when it passes the line on to the default.
struct frec_line_in_hook {
    const char *message;
    size_t location_size;
    uintptr_t order;
    uint32_t suborder;
    int64_t wall_ns;
    bool keep_layout;
};

void frec_line_start(struct frec_line *line, struct frec_readable *readable)
{
    *line = (struct frec_line){
        .message = {.custom_conversions = frec_custom_conversions(), .readable = readable}};
}

void frec_line_set_site(struct frec_line *line, const struct frec_site *site)
{
    line->site = site;
    line->message.format = site->text;
    line->message.braces = frec_site_braces(site);
    line->message.custom_letters = frec_custom_letters_for(site);
    line->message.kinds = site->kinds;
    line->message.count = site->arg_count;
}

// ---------------------------------------------------------------- the fields before the message

static void line_column(struct frec_text *text, size_t start, intptr_t width)
{
    uintptr_t size = width < 0 ? -(uintptr_t)width : (uintptr_t)width;
    frec_pad(text, start,
             (struct frec_field){width < 0 ? FREC_FLAG_LEFT : 0,
                                 size > LINE_MAX_COLUMN ? LINE_MAX_COLUMN : (int)size,
                                 FREC_ABSENT});
}

static void line_location(struct frec_text *text, const struct frec_site *site)
{
    frec_text_string(text, frec_site_file(site));
    frec_text_byte(text, ':');
    frec_text_number(text, site->line, 10, 1);
    frec_text_byte(text, ':');
}

static void line_function(struct frec_text *text, const char *function)
{
    size_t start = text->length;
    frec_text_string(text, function && *function ? function : "?");
    line_column(text, start, FREC_TWEAK(recorder_function));
    frec_text_byte(text, ':');
}

// Truncated, so that a time is never shown as later than it was.
static void line_fraction(struct frec_text *text, uint32_t nanoseconds)
{
    static const uint32_t units[] = {0,     100000000, 10000000, 1000000, 100000,
                                     10000, 1000,      100,      10,      1};
    intptr_t decimals = FREC_TWEAK(recorder_time_precision);
    if (decimals <= 0)
        return;
    if (decimals > 9)
        decimals = 9;
    frec_text_byte(text, '.');
    frec_text_number(text, nanoseconds / units[decimals], 10, (size_t)decimals);
}

static void line_part(struct frec_text *text, uint64_t number, char separator)
{
    frec_text_number(text, number, 10, 2);
    frec_text_byte(text, separator);
}

// Nanoseconds in 64 bits end in 2262, so counting years and months off is quick enough.
static void line_date(struct frec_text *text, uint64_t days)
{
    static const unsigned char month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    unsigned year = 1970;
    unsigned leap = 0;
    while (days >= 365 + leap) {
        days -= 365 + leap;
        year++;
        leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
    }
    unsigned month = 0;
    for (unsigned length; days >= (length = month_days[month] + (month == 1 ? leap : 0)); month++)
        days -= length;
    line_part(text, year, '-');
    line_part(text, month + 1, '-');
    line_part(text, days + 1, 'T');
}

static void line_wall_time(struct frec_text *text, int64_t wall_ns, bool with_date)
{
    uint64_t since_1970 = wall_ns < 0 ? 0 : (uint64_t)wall_ns;
    uint64_t seconds = since_1970 / LINE_SECOND;
    if (with_date)
        line_date(text, seconds / LINE_DAY);
    line_part(text, seconds % LINE_DAY / 3600, ':');
    line_part(text, seconds / 60 % 60, ':');
    frec_text_number(text, seconds % 60, 10, 2);
    line_fraction(text, (uint32_t)(since_1970 % LINE_SECOND));
    frec_text_string(text, with_date ? "Z " : " ");
}

static void line_elapsed(struct frec_text *text, int64_t elapsed_ns)
{
    uint64_t size = elapsed_ns < 0 ? -(uint64_t)elapsed_ns : (uint64_t)elapsed_ns;
    if (elapsed_ns < 0)
        frec_text_byte(text, '-');
    frec_text_number(text, size / LINE_SECOND, 10, 1);
    line_fraction(text, (uint32_t)(size % LINE_SECOND));
    frec_text_byte(text, ' ');
}

static void line_stamp(struct frec_text *text, const struct frec_line *line)
{
    bool order = FREC_TWEAK(recorder_order);
    bool elapsed = FREC_TWEAK(recorder_reltime);
    intptr_t wall = FREC_TWEAK(recorder_abstime);
    if (!order && !elapsed && !wall)
        return;
    frec_text_byte(text, '[');
    if (order) {
        frec_text_number(text, line->order, 10, 1);
        if (line->suborder) {
            frec_text_byte(text, '.');
            frec_text_number(text, line->suborder, 10, 1);
        }
        frec_text_byte(text, ' ');
    }
    if (wall)
        line_wall_time(text, line->time.wall_ns, wall == LINE_WITH_DATE);
    if (elapsed)
        line_elapsed(text, line->time.elapsed_ns);
    if (!text->starved)
        text->length--; // the last field's space
    frec_text_add(text, "] ", 2);
}

static void line_indentation(struct frec_text *text, unsigned depth)
{
    intptr_t modulus = FREC_TWEAK(recorder_indent);
    if (!depth || modulus <= 0)
        return;
    if (depth >= (uintptr_t)modulus) {
        frec_text_byte(text, '(');
        frec_text_number(text, depth / (uintptr_t)modulus, 10, 1);
        frec_text_byte(text, ')');
    }
    frec_text_repeat(text, ' ', depth % (uintptr_t)modulus);
}

static void line_head(struct frec_text *text, const struct frec_line *line)
{
    line_stamp(text, line);
    line_indentation(text, line->depth);
    frec_text_string(text, line->name);
    frec_text_add(text, ": ", 2);
}

static void line_message(struct frec_text *text, const struct frec_line *line)
{
    const char *level = frec_level_name(frec_site_level(line->site));
    if (level) {
        frec_text_string(text, level);
        frec_text_add(text, ": ", 2);
    }
    frec_render(text, &line->message);
}

// A trace is the program's own log: it keeps the layout that the program gave it.
static void line_whole(struct frec_text *text, const struct frec_line *line, char last)
{
    size_t start = text->length;
    if (FREC_TWEAK(recorder_location)) {
        line_location(text, line->site);
        line_column(text, start, FREC_TWEAK(recorder_location));
    }
    if (FREC_TWEAK(recorder_function))
        line_function(text, frec_site_function(line->site));
    line_head(text, line);
    line_message(text, line);
    frec_text_escape(text, start, line->message.trace != 0);
    frec_text_end(text, last);
}

void frec_line_append(struct frec_text *text, const struct frec_line *line)
{
    line_whole(text, line, '\n');
}

// ---------------------------------------------------------------- hooks

// The length of the "file:line:" that a message starts with, or 0.
static size_t line_location_size(const char *message)
{
    for (const char *colon = message; (colon = strchr(colon, ':')); colon++) {
        size_t digits = strspn(colon + 1, "0123456789");
        if (digits && colon[1 + digits] == ':')
            return (size_t)(colon - message) + digits + 2;
    }
    return 0;
}

void frec_default_format(recorder_show_fn show, void *output, const char *label,
                         const char *location, uintptr_t order, uintptr_t timestamp,
                         const char *message)
{
    int saved_errno = errno;
    const struct frec_store *store = frec_store();
    const struct frec_line_in_hook *known = frec_thread_state()->line_in_hook;
    known = known && known->order == order ? known : NULL;
    struct frec_line line = {.name = label, .order = order, .depth = recorder_indent()};
    line.suborder = known ? known->suborder : 0;
    line.time.elapsed_ns = (int64_t)((uint64_t)timestamp * LINE_TICK);
    line.time.wall_ns =
        known ? known->wall_ns : (store ? store->start_ns : 0) + line.time.elapsed_ns;
    size_t location_size =
        known && known->message == message ? known->location_size : line_location_size(message);

    char room[FREC_LINE_ROOM];
    struct frec_text text = FREC_TEXT_IN(room);
    if (FREC_TWEAK(recorder_location)) {
        frec_text_add(&text, message, location_size);
        line_column(&text, 0, FREC_TWEAK(recorder_location));
    }
    if (FREC_TWEAK(recorder_function))
        line_function(&text, location);
    line_head(&text, &line);
    frec_text_string(&text, message + location_size);
    frec_text_escape(&text, 0, known && known->keep_layout);
    frec_text_end(&text, '\0');
    (show ? show : frec_default_show)(text.bytes, text.length - 1, output);
    frec_text_release(&text);
    errno = saved_errno;
}

static void line_to_format_hook(struct frec_text *text, const struct frec_hooks *hooks,
                                const struct frec_line *line)
{
    struct frec_line_in_hook known = {.order = (uintptr_t)line->order,
                                      .suborder = line->suborder,
                                      .wall_ns = line->time.wall_ns,
                                      .keep_layout = line->message.trace != 0};
    line_location(text, line->site);
    known.location_size = text->length;
    line_message(text, line);
    known.message = text->starved ? NULL : text->bytes;
    frec_text_end(text, '\0');

    struct frec_thread_state *own = frec_thread_state();
    const struct frec_line_in_hook *outer = own->line_in_hook;
    int64_t ticks = line->time.elapsed_ns < 0 ? 0 : line->time.elapsed_ns / LINE_TICK;
    own->line_in_hook = &known;
    hooks->format(hooks->show ? hooks->show : frec_default_show, hooks->output, line->name,
                  frec_site_function(line->site), known.order, (uintptr_t)ticks, text->bytes);
    own->line_in_hook = outer;
}

void frec_line_print(const struct frec_hooks *hooks, const struct frec_line *line)
{
    char room[FREC_LINE_ROOM];
    struct frec_text text = FREC_TEXT_IN(room);
    if (hooks->format) {
        line_to_format_hook(&text, hooks, line);
    } else if (hooks->show) {
        line_whole(&text, line, '\0');
        hooks->show(text.bytes, text.length - 1, hooks->output);
    } else {
        line_whole(&text, line, '\n');
        frec_output_write(hooks->output, text.bytes, text.length);
    }
    frec_text_release(&text);
}
