// {} formats with any types and arguments, as a damaged site would have them.
#include "fuzzer.h"
#include "print/printf.h"

enum { MOST_ARGUMENTS = 12 };

// The format, and then the types: each of the input's next bytes chooses one.
static char *take_texts(struct input *input, unsigned *count)
{
    static const char *const types[] = {"i,", "u,", "b,",   "c,",  "f,", "d,", "p,",
                                        "s,", "x,", "ims,", "ds,", "?,", ",",  "i"};
    char *format = take_text(input), listed[4 * MOST_ARGUMENTS + 1] = "";
    *count = take_number(input, 1) % (MOST_ARGUMENTS + 1);
    for (unsigned i = 0; i < *count; i++)
        strcat(listed, types[take_number(input, 1) % (sizeof types / sizeof *types)]);
    size_t size = strlen(format) + 1;
    char *texts = realloc(format, size + strlen(listed) + 1);
    strcpy(texts + size, listed);
    return texts;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    uint64_t words[MOST_ARGUMENTS];
    struct frec_bytes copies[MOST_ARGUMENTS];
    struct frec_message message = {.format = "", .words = words, .copies = copies};
    char *texts = take_texts(&input, &message.count);
    message.braces = texts;
    for (unsigned i = 0; i < message.count; i++) {
        uint64_t choice = take_number(&input, 1);
        words[i] = take_number(&input, choice & 1 ? 1 : 8);
        message.copied |= (unsigned)(choice >> 1 & 1) << i;
        size_t length = (size_t)(words[i] % (size + 1));
        copies[i] =
            (struct frec_bytes){choice & 4 ? NULL : data + size - length, length, choice & 8};
    }

    char small[16];
    struct frec_text text = FREC_TEXT_IN(small);
    frec_render(&text, &message);
    frec_text_release(&text);
    free(texts);
    return 0;
}
