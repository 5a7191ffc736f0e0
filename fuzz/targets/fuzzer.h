// What the C targets have in common.
#ifndef FUZZER_H
#define FUZZER_H

#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    const uint8_t *data;
    size_t size;
};

// Up to the next NUL, in a block of just that size, so that reading on is caught. Free it.
static inline char *take_text(struct input *input)
{
    size_t length = input->size ? strnlen((const char *)input->data, input->size) : 0;
    char *text = calloc(length + 1, 1);
    memcpy(text, input->data, length);
    length += length < input->size;
    *input = (struct input){input->data + length, input->size - length};
    return text;
}

static inline uint64_t take_number(struct input *input, size_t bytes)
{
    uint64_t number = 0;
    for (; bytes && input->size; bytes--, input->size--)
        number = number << 8 | *input->data++;
    return number;
}

// An input may ask for a file of any size.
static inline void limit_files(void)
{
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){16 << 20, 16 << 20});
}

#endif
