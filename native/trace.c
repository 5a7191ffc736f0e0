// Prints a record while its statement is still running.
#include "dump.h"
#include "events.h"
#include "line.h"

unsigned recorder_indent(void)
{
    const struct frec_thread *thread = frec_this_thread();
    return thread ? thread->shown_depth : 0;
}

// Blobs are shown as the record keeps them; strings come whole from the caller's pointers.
static unsigned trace_find_blobs(const struct frec_call *call, struct frec_copy *copies)
{
    unsigned found = 0;
    for (unsigned i = 0; i < call->site->arg_count; i++) {
        if (frec_kind(call->site, i) != FLIGHTREC_KIND_BLOB || !call->args[i])
            continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const struct flightrec_blob *blob = (const void *)(uintptr_t)call->args[i];
        intptr_t tweak = FREC_TWEAK(recorder_blob_size);
        size_t limit = tweak > 0 && blob->data ? (size_t)tweak : 0;
        copies[i] = (struct frec_copy){blob->data ? (const void *)blob->data : "",
                                       blob->size < limit ? blob->size : limit, blob->size > limit};
        found |= 1U << i;
    }
    return found;
}

void frec_print_trace_at(const struct frec_call *call, struct frec_time time)
{
    struct frec_readable readable = {0};
    struct frec_copy copies[FREC_MAX_ARGS];
    intptr_t trace = FREC_LOAD(call->info->trace, RELAXED);

    struct frec_line line;
    frec_line_start(&line, &readable);
    frec_line_set_site(&line, call->site);
    line.name = call->info->name;
    line.order = call->order;
    line.suborder = call->suborder;
    line.time = time;
    line.message.words = call->args;
    line.message.copies = copies;
    line.message.copied = trace_find_blobs(call, copies);
    line.message.error = call->error;
    line.message.trace = trace ? trace : 1; // it may have been switched off a moment ago

    struct frec_thread *thread = frec_this_thread();
    uint8_t mark = call->site->mark;
    if (thread && (mark == '=' || (mark == '<' && thread->shown_depth)))
        thread->shown_depth = mark == '=' ? 0 : thread->shown_depth - 1;
    line.depth = thread ? thread->shown_depth : 0;

    struct frec_hooks hooks = frec_configured_hooks();
    frec_line_print(&hooks, &line);
    if (thread && mark == '>' && thread->shown_depth < FREC_MAX_DEPTH)
        thread->shown_depth++;
}

void frec_print_trace(const struct frec_call *call)
{
    const struct frec_segment *hint = NULL;
    frec_print_trace_at(call, frec_time_of(call->ticks, &hint));
}
