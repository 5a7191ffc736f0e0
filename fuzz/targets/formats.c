// printf formats with arguments of any kind: the plan of what to copy, rendering and escaping.
#include "fuzzer.h"
#include "print/printf.h"
#include "store/common.h"
#include "store/sites.h"

static void plan(const struct frec_message *message)
{
    size_t size = strlen(message->format) + 1;
    struct frec_site *site = calloc(1, sizeof *site + size);
    memcpy(site->text, message->format, size);
    site->arg_count = (uint8_t)message->count;
    site->kinds = message->kinds;
    frec_plan_site(site, 0);
    if (site->copied >> message->count)
        abort();
    for (unsigned i = 0; i < message->count; i++)
        if ((site->copied >> i & 1) && -2 - site->precision[i] >= (int)message->count)
            abort(); // `record` would take a precision from beyond its arguments
    free(site);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned char custom_letters[32] = {['E' / 8] = 1 << 'E' % 8,
                                                     ['t' / 8] = 1 << 't' % 8};
    struct input input = {data, size};
    uint64_t words[FREC_MAX_ARGS];
    struct frec_bytes copies[FREC_MAX_ARGS];
    struct frec_readable readable = {0};
    char *format = take_text(&input);
    struct frec_message message = {.format = format,
                                   .words = words,
                                   .copies = copies,
                                   .custom_letters = custom_letters,
                                   .readable = &readable};
    message.count = take_number(&input, 1) % (FREC_MAX_ARGS + 1);
    message.error = (int)take_number(&input, 1);
    for (unsigned i = 0; i < message.count; i++) {
        uint64_t choice = take_number(&input, 1), kind = choice & 7;
        words[i] = take_number(&input, choice & 8 ? 8 : 1);
        // Where this process has memory, its sanitizer would object to a wild `%+s`.
        if (kind != FLIGHTREC_KIND_DOUBLE && words[i] >> 16 && !(words[i] >> 48))
            words[i] |= UINT64_C(1) << 55;
        message.kinds |= kind << 4 * i;
        message.copied |= (unsigned)(choice >> 4 & 1) << i;
        size_t length = (size_t)(words[i] % (size + 1));
        copies[i] =
            (struct frec_bytes){choice & 32 ? NULL : data + size - length, length, choice & 64};
    }
    plan(&message);

    char small[16];
    struct frec_text text = FREC_TEXT_IN(small);
    frec_render(&text, &message);
    frec_text_escape(&text, 0, false);
    if (memchr(text.bytes, '\033', text.length) || memchr(text.bytes, 0, text.length))
        abort();
    frec_text_release(&text);
    free(format);
    return 0;
}
