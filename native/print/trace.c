// Prints a record while its statement is still running.
#include "trace.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../include/flightrec.h"
#include "../slow_path/slow_path.h"
#include "../store/builtins.h"
#include "../store/clock.h"
#include "../store/layout.h"
#include "../store/levels.h"
#include "../store/sites.h"
#include "../store/threads.h"
#include "../store/withheld.h"
#include "line.h"
#include "output.h"
#include "printf.h"

unsigned recorder_indent(void)
{
    const struct frec_thread *thread = frec_this_thread();
    return thread ? thread->shown_depth : 0;
}

// Blobs are shown as the record keeps them; strings come whole from the caller's pointers.
static unsigned trace_arguments(const struct frec_call *call, uint64_t *words,
                                struct frec_bytes *copies)
{
    intptr_t tweak = FREC_TWEAK(recorder_blob_size);
    size_t limit = tweak > 0 ? (size_t)tweak : 0;
    unsigned copied = 0;
    for (unsigned i = 0; i < call->site->arg_count; i++) {
        words[i] = call->args[i];
        if (words[i] && frec_is_withheld(call->site, call->args, i)) {
            copies[i] = (struct frec_bytes){frec_withheld_text, FREC_WITHHELD_LENGTH, false};
            copied |= 1U << i;
            continue;
        }
        bool is_text = frec_kind(call->site, i) == FLIGHTREC_KIND_TEXT;
        if ((frec_kind(call->site, i) != FLIGHTREC_KIND_BLOB && !is_text) || !words[i])
            continue;
        const struct flightrec_blob *blob = (const void *)(uintptr_t)words[i];
        size_t size = is_text || blob->size < limit ? blob->size : limit;
        words[i] = 0;
        copies[i] = (struct frec_bytes){(const void *)blob->data, size, size < blob->size};
        copied |= blob->data ? 1U << i : 0;
    }
    return copied;
}

void frec_print_trace_at(const struct frec_call *call, struct frec_time time)
{
    struct frec_readable readable = {0};
    uint64_t words[FREC_MAX_ARGS];
    struct frec_bytes copies[FREC_MAX_ARGS];
    intptr_t trace = FREC_LOAD(call->info->trace, RELAXED);
    if (frec_is_below_trace(call->site, trace))
        return;

    struct frec_line line;
    frec_line_start(&line, &readable);
    frec_line_set_site(&line, call->site);
    line.name = call->info->name;
    line.order = call->order;
    line.suborder = call->suborder;
    line.time = time;
    line.message.words = words;
    line.message.copies = copies;
    line.message.copied = trace_arguments(call, words, copies);
    line.message.error = call->error;
    line.message.trace = trace ? trace : 1; // it may have been switched off a moment ago

    struct frec_thread *thread = frec_this_thread();
    uint8_t mark = call->site->mark;
    if (thread && (mark == '=' || (mark == '<' && thread->shown_depth)))
        thread->shown_depth = mark == '=' ? 0 : thread->shown_depth - 1;
    line.depth = thread ? thread->shown_depth : 0;

    struct frec_hooks hooks = frec_configured_hooks();
    int cancel_state = frec_hold_cancellation(); // the program's hooks may write too
    frec_line_print(&hooks, &line);
    frec_allow_cancellation(cancel_state);
    if (thread && mark == '>' && thread->shown_depth < FREC_MAX_DEPTH)
        thread->shown_depth++;
}

void frec_print_trace(const struct frec_call *call)
{
    const struct frec_segment *hint = NULL;
    frec_print_trace_at(call, frec_time_of(call->ticks, &hint));
}
