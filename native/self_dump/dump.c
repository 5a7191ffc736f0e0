// Prints the history from inside the program. A dump takes no lock and changes no record, so any
// number may run at once, and one may interrupt another.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "dump.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../base/pattern.h"
#include "../base/text.h"
#include "../include/flightrec.h"
#include "../print/line.h"
#include "../print/output.h"
#include "../print/printf.h"
#include "../slow_path/asides.h"
#include "../slow_path/slow_path.h"
#include "../store/clock.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/threads.h"
#include "history.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DUMP_BATCH = 1 << 15, DUMP_LINE_BY_LINE = 1 };

struct dump_request {
    struct frec_hooks hooks;
    const struct frec_pattern *pattern; // null for every recorder
    bool everything;                    // also what was printed before
    uint64_t first_order;
    const int *descriptor; // in place of the hooks, if not null
    size_t last;           // only that many of the newest, if not 0
    size_t printed;        // records, once it has run
    bool after_signal;
    bool tell_losses;
};

// Lines on their way out. Each write ends with a whole line.
struct dump_printer {
    struct frec_hooks hooks;
    const int *descriptor;
    struct frec_text waiting;
    size_t batch; // most bytes in a write of several lines; 0 to pass each line on at once
    struct frec_line line;
    struct frec_readable readable; // forgotten after output, which may have taken long
    const struct frec_segment *time_hint;
};

static bool dump_wants(const struct frec_recorder *recorder, void *request)
{
    const struct frec_pattern *pattern = ((const struct dump_request *)request)->pattern;
    return !pattern || frec_pattern_matches(pattern, recorder->name);
}

static bool dump_has_custom_letters(void)
{
    const unsigned char *letters = frec_store()->custom_letters;
    for (size_t i = 0; i < sizeof frec_store()->custom_letters; i++)
        if (FREC_LOAD(letters[i], RELAXED))
            return true;
    return false;
}

static size_t dump_batch_size(const struct dump_request *request)
{
    // After a crash a custom conversion may crash too, and must not take earlier lines with it.
    if (request->hooks.format || request->hooks.show ||
        (request->after_signal && dump_has_custom_letters()))
        return request->descriptor ? DUMP_LINE_BY_LINE : 0;
    // Another thread's trace could land in the middle of a larger write to a pipe.
    struct stat status;
    bool known = fstat(request->descriptor ? *request->descriptor
                                           : frec_output_descriptor(request->hooks.output),
                       &status) == 0;
    return known && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) ? PIPE_BUF : DUMP_BATCH;
}

static void dump_flush(struct dump_printer *printer, size_t size)
{
    struct frec_text *waiting = &printer->waiting;
    if (!size)
        return;
    if (printer->descriptor)
        frec_descriptor_write(*printer->descriptor, waiting->bytes, size);
    else
        frec_output_write(printer->hooks.output, waiting->bytes, size);
    printer->readable = (struct frec_readable){0};
    waiting->length -= size;
    memmove(waiting->bytes, waiting->bytes + size, waiting->length);
}

static void dump_record(struct dump_printer *printer, const struct frec_record *record)
{
    struct frec_line *line = &printer->line;
    frec_line_set_site(line, record->site);
    line->name = record->recorder_name;
    line->order = record->order;
    line->suborder = record->suborder;
    line->depth = record->depth;
    line->time = frec_time_of(record->ticks, &printer->time_hint);
    line->message.words = record->args;
    line->message.copies = record->copies;
    line->message.copied = record->copied;
    line->message.error = record->error;
    if (!printer->batch) {
        frec_line_print(&printer->hooks, line);
        printer->readable = (struct frec_readable){0};
        return;
    }
    size_t earlier = printer->waiting.length;
    frec_line_append(&printer->waiting, line);
    if (printer->waiting.length > printer->batch)
        dump_flush(printer,
                   printer->batch == DUMP_LINE_BY_LINE ? printer->waiting.length : earlier);
}

static void dump_tell_losses(uint64_t slots)
{
    if (!slots)
        return;
    char room[128];
    struct frec_text text = FREC_TEXT_IN(room);
    frec_text_string(&text, "flightrec: overwritten before this dump: ");
    frec_text_number(&text, slots, 10, 1);
    frec_text_string(&text, slots == 1 ? " slot\n" : " slots\n");
    frec_descriptor_write(STDERR_FILENO, text.bytes, text.length);
}

// While a line is made, recorder_indent() gives its depth. Afterwards it gives the depth behind
// the last of this thread's own lines.
static unsigned dump_records(struct dump_printer *printer, struct frec_history *history,
                             struct dump_request *request)
{
    struct frec_thread *thread = frec_this_thread();
    uint32_t own_depth = thread ? thread->shown_depth : 0;
    unsigned slots = 0;
    for (const struct frec_record *record; (record = frec_history_next(history));) {
        if (thread)
            thread->shown_depth = record->depth;
        if (thread && !request->after_signal && record->thread_id == thread->id)
            own_depth = record->depth + (record->site->mark == '>');
        dump_record(printer, record);
        slots += record->slots;
        request->printed++;
    }
    dump_flush(printer, printer->waiting.length);
    if (thread)
        thread->shown_depth = own_depth;
    return slots;
}

// A line of the library's own, which goes with the records only if their descriptor was given.
static void dump_remark(const struct dump_request *request, const char *line)
{
    frec_descriptor_write(request->descriptor ? *request->descriptor : STDERR_FILENO, line,
                          strlen(line));
}

static void dump_narrow(const struct dump_request *request, struct frec_history *history)
{
    if (request->last)
        frec_history_keep_last(history, request->last);
    else if (request->everything && frec_history_keep_since(history, request->first_order) &&
             request->descriptor)
        dump_remark(request, "flightrec: some earlier records are overwritten; a larger recorder "
                             "would keep them\n");
}

static unsigned dump_history(struct dump_request *request, struct frec_history *history)
{
    char room[FREC_LINE_ROOM];
    struct dump_printer printer = {.hooks = request->hooks,
                                   .descriptor = request->descriptor,
                                   .waiting = FREC_TEXT_IN(room),
                                   .batch = dump_batch_size(request)};
    frec_line_start(&printer.line, &printer.readable);

    // Programs compare the output of their own dumps, so that is left as the original has it.
    bool hooked = request->hooks.format || request->hooks.show || request->descriptor;
    bool tell = !hooked && !request->first_order && (request->tell_losses || isatty(STDERR_FILENO));
    uint64_t lost_at_first = frec_history_lost(history);
    dump_tell_losses(tell ? lost_at_first : 0);
    unsigned slots = dump_records(&printer, history, request);
    dump_tell_losses(tell ? frec_history_lost(history) - lost_at_first : 0);
    frec_text_release(&printer.waiting);
    return slots;
}

static unsigned dump_run(struct dump_request *request)
{
    int saved_errno = errno, cancel_state = frec_hold_cancellation();
    unsigned slots = 0;
    struct frec_history *history = frec_history_open(dump_wants, request, !request->everything);
    if (history) {
        dump_narrow(request, history);
        slots = dump_history(request, history);
        frec_history_close(history);
    } else {
        dump_remark(request, "flightrec: no memory for a dump; a debugger can still read it\n");
    }
    frec_allow_cancellation(cancel_state);
    errno = saved_errno;
    return slots;
}

static unsigned dump_matching(const char *text, struct frec_hooks hooks)
{
    struct frec_pattern pattern;
    if (text && !frec_pattern_compile(&pattern, text, strlen(text)))
        return 0;
    return dump_run(&(struct dump_request){.hooks = hooks, .pattern = text ? &pattern : NULL});
}

unsigned recorder_sort(const char *pattern, recorder_format_fn format, recorder_show_fn show,
                       void *output)
{
    return dump_matching(pattern, frec_given_hooks(format, show, output));
}

// The aside comes first, so that this dump shows it as every later reader will.
unsigned recorder_dump_for(const char *pattern)
{
    FREC_ASIDE(recorder, "Recorder dump for %s", pattern);
    return dump_matching(pattern, frec_configured_hooks());
}

unsigned recorder_dump(void)
{
    FREC_ASIDE(recorder, "Recorder dump");
    return dump_matching(NULL, frec_configured_hooks());
}

void frec_dump_after_signal(bool everything)
{
    dump_run(&(struct dump_request){.hooks = frec_configured_hooks(),
                                    .everything = everything,
                                    .after_signal = true,
                                    .tell_losses = true});
}

void frec_dump_since(uint64_t order)
{
    dump_run(&(struct dump_request){.hooks = frec_configured_hooks(),
                                    .everything = true,
                                    .first_order = order,
                                    .after_signal = true});
}

bool frec_compile_selection(struct frec_pattern *pattern, const char *text)
{
    text = text && *text ? text : "all";
    return frec_pattern_compile_selection(pattern, text, strlen(text));
}

// These may be called in a signal handler, where a hook of the program's may not.
static size_t dump_to(int descriptor, const struct frec_pattern *pattern, size_t last,
                      uint64_t first_order)
{
    struct dump_request request = {.pattern = pattern,
                                   .everything = true,
                                   .first_order = first_order,
                                   .descriptor = &descriptor,
                                   .last = last,
                                   .after_signal = true};
    dump_run(&request);
    return request.printed;
}

static bool dump_select(struct frec_pattern *pattern, const char *text)
{
    bool is_valid = frec_compile_selection(pattern, text);
    if (!is_valid)
        frec_complain("nothing is dumped, since this is no regular expression: ", text, NULL);
    return is_valid;
}

size_t frec_dump_tail(int descriptor, const struct frec_pattern *pattern, size_t count)
{
    return count ? dump_to(descriptor, pattern, count, 0) : 0;
}

size_t flightrec_dump_tail(int descriptor, const char *pattern, size_t count)
{
    struct frec_pattern compiled;
    return dump_select(&compiled, pattern) ? frec_dump_tail(descriptor, &compiled, count) : 0;
}

size_t flightrec_dump_since(int descriptor, const char *pattern, uint64_t order)
{
    struct frec_pattern compiled;
    return dump_select(&compiled, pattern) ? dump_to(descriptor, &compiled, 0, order) : 0;
}

uint64_t flightrec_next_order(void)
{
    return frec_control() ? frec_next_order() : 1;
}

unsigned frec_dump_in_background(const struct frec_pattern *pattern)
{
    return dump_run(&(struct dump_request){
        .hooks = frec_configured_hooks(), .pattern = pattern, .tell_losses = true});
}
