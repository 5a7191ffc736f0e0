// The configured output and hooks.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "output.h"
#include "../base/atomics.h"
#include "../base/text.h"
#include "../include/flightrec.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "line.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

// Each setter's exchange pairs with an acquiring load, so a hook sees what was set up before it.
struct output_state {
    struct frec_hooks hooks;
    recorder_type_fn conversions[256];
};

static struct output_state *output_state(void)
{
    static struct output_state without_memory;
    struct output_state *state = frec_common(FREC_PART_OUTPUT, sizeof *state);
    return state ? state : &without_memory;
}

struct frec_hooks frec_configured_hooks(void)
{
    struct frec_hooks *hooks = &output_state()->hooks;
    return (struct frec_hooks){FREC_LOAD(hooks->format, ACQUIRE), FREC_LOAD(hooks->show, ACQUIRE),
                               FREC_LOAD(hooks->output, ACQUIRE)};
}

bool frec_show_is_default(void)
{
    return !frec_configured_hooks().show;
}

struct frec_hooks frec_given_hooks(recorder_format_fn format, recorder_show_fn show, void *output)
{
    return (struct frec_hooks){format == frec_default_format ? NULL : format,
                               show == frec_default_show ? NULL : show, output};
}

const recorder_type_fn *frec_custom_conversions(void)
{
    return output_state()->conversions;
}

void *recorder_configure_output(void *output)
{
    return FREC_SWAP(output_state()->hooks.output, output, ACQ_REL);
}

recorder_show_fn recorder_configure_show(recorder_show_fn show)
{
    show = frec_given_hooks(NULL, show, NULL).show;
    show = FREC_SWAP(output_state()->hooks.show, show, ACQ_REL);
    return show ? show : frec_default_show;
}

recorder_format_fn recorder_configure_format(recorder_format_fn format)
{
    format = frec_given_hooks(format, NULL, NULL).format;
    format = FREC_SWAP(output_state()->hooks.format, format, ACQ_REL);
    return format ? format : frec_default_format;
}

recorder_type_fn recorder_configure_type(uint8_t letter, recorder_type_fn conversion)
{
    recorder_type_fn previous = FREC_SWAP(output_state()->conversions[letter], conversion, ACQ_REL);
    struct frec_store *store = frec_store();
    unsigned char bit = (unsigned char)(1U << (letter % 8));
    if (store && conversion)
        __atomic_fetch_or(&store->custom_letters[letter / 8], bit, __ATOMIC_RELAXED);
    else if (store)
        __atomic_fetch_and(&store->custom_letters[letter / 8], ~bit, __ATOMIC_RELAXED);
    return previous;
}

int frec_output_number(void *output)
{
    if ((uintptr_t)output < FREC_OUTPUT_FIRST_STREAM)
        return output ? (int)(uintptr_t)output : STDERR_FILENO;
    return fileno_unlocked(output);
}

void frec_output_write(void *output, const char *bytes, size_t size)
{
    int descriptor = frec_output_descriptor(output);
    if (descriptor == FREC_OUTPUT_LOST)
        return;
    if (descriptor < 0) { // such as open_memstream's
        (void)fwrite(bytes, 1, size, output);
        return;
    }
    frec_descriptor_write(descriptor, bytes, size);
}

void frec_descriptor_write(int descriptor, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, bytes, size);
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (written < 0 && errno == EAGAIN) {
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (!written || errno != EINTR) {
            return;
        }
    }
}

unsigned frec_default_show(const char *text, size_t length, void *output)
{
    int saved_errno = errno;
    char room[FREC_LINE_ROOM];
    struct frec_text line = FREC_TEXT_IN(room);
    frec_text_add(&line, text, length);
    frec_text_end(&line, '\n');
    frec_output_write(output, line.bytes, line.length);
    frec_text_release(&line);
    errno = saved_errno;
    return (unsigned)length;
}
