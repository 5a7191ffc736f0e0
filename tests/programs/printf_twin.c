// The C renderer behind a flat interface, for cffi. It is linked without the recording core.
#include "print/printf.h"
#include "store/common.h"
#include "store/sites.h"

#include <stdlib.h>

static struct frec_store store;

struct frec_store *frec_store(void)
{
    return &store;
}

void twin_set_custom_letters(const char *letters)
{
    memset(store.custom_letters, 0, sizeof store.custom_letters);
    for (; *letters; letters++)
        store.custom_letters[*letters / 8] |= (unsigned char)(1 << (*letters % 8));
}

static size_t hand_over(struct frec_text *text, char *out, size_t room)
{
    memcpy(out, text->bytes, text->length < room ? text->length : room);
    frec_text_release(text);
    return text->length;
}

size_t twin_render(char *out, size_t room, const char *format, unsigned count, uint64_t kinds,
                   const uint64_t *words, unsigned copied, const struct frec_bytes *copies,
                   int error)
{
    char small[48]; // so that texts often outgrow it
    struct frec_text text = FREC_TEXT_IN(small);
    struct frec_readable readable = {0};
    frec_render(&text, &(struct frec_message){.format = format,
                                              .words = words,
                                              .kinds = kinds,
                                              .count = count,
                                              .copied = copied,
                                              .copies = copies,
                                              .error = error,
                                              .custom_letters = store.custom_letters,
                                              .readable = &readable});
    return hand_over(&text, out, room);
}

size_t twin_escape(char *out, size_t room, const char *raw, size_t size)
{
    char small[48];
    struct frec_text text = FREC_TEXT_IN(small);
    frec_text_add(&text, raw, size);
    frec_text_escape(&text, 0, false);
    return hand_over(&text, out, room);
}

// Gives `copied`, `wide` and `flags`, then each argument's precision.
void twin_plan(int32_t *out, const char *format, unsigned count, uint64_t kinds)
{
    struct frec_site *site = calloc(1, sizeof *site + strlen(format) + 1);
    strcpy(site->text, format);
    site->arg_count = (uint8_t)count;
    site->kinds = kinds;
    frec_plan_site(site, 0);
    out[0] = site->copied;
    out[1] = site->wide;
    out[2] = site->flags;
    memcpy(out + 3, site->precision, sizeof site->precision);
    free(site);
}
