// Growing text, and the digits of integers.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "text.h"
#include "memory.h"

#include <string.h>
#include <sys/mman.h>

enum { TEXT_FIRST_MAPPING = 1 << 16 };

bool frec_text_grow(struct frec_text *text, size_t more)
{
    if (text->starved || text->fixed || more > SIZE_MAX / 4 - text->length) {
        text->starved = true;
        return false;
    }
    size_t capacity = TEXT_FIRST_MAPPING;
    while (capacity < text->length + more)
        capacity *= 2;
    char *bytes = frec_map(capacity);
    if (!bytes) {
        text->starved = true;
        return false;
    }
    memcpy(bytes, text->bytes, text->length);
    frec_text_release(text);
    text->bytes = bytes;
    text->capacity = capacity;
    text->mapped = true;
    return true;
}

void frec_text_release(struct frec_text *text)
{
    if (text->mapped)
        munmap(text->bytes, text->capacity);
    text->mapped = false;
}

void frec_text_insert(struct frec_text *text, size_t at, char byte, size_t count)
{
    if (!frec_text_has_room(text, count))
        return;
    memmove(text->bytes + at + count, text->bytes + at, text->length - at);
    memset(text->bytes + at, byte, count);
    text->length += count;
}

static size_t text_digit_count(uint64_t number, unsigned base)
{
    size_t bits = 64 - (size_t)__builtin_clzll(number | 1);
    if (base != 10)
        return base == 16 ? (bits + 3) / 4 : base == 8 ? (bits + 2) / 3 : bits;
    size_t count = 1;
    for (uint64_t limit = 10; count < 20 && number >= limit; limit *= 10)
        count++;
    return count;
}

void frec_text_number(struct frec_text *text, uint64_t number, unsigned base, size_t least)
{
    size_t count = text_digit_count(number, base);
    if (count < least)
        count = least;
    if (!frec_text_has_room(text, count))
        return;
    char *first = text->bytes + text->length;
    char *digit = first + count;
    text->length += count;
    if (base != 10) {
        for (int shift = __builtin_ctz(base); digit > first; number >>= shift)
            *--digit = "0123456789abcdef"[number & (base - 1)];
        return;
    }
    // Two at a time halves the chain of divisions.
    for (; digit - first >= 2; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--digit = (char)('0' + pair % 10);
        *--digit = (char)('0' + pair / 10);
    }
    if (digit > first)
        *first = (char)('0' + number);
}

void frec_text_end(struct frec_text *text, char last)
{
    if (!frec_text_has_room(text, 1)) {
        const char mark[] = {'.', '.', '.'};
        if (text->length > text->capacity - sizeof mark - 1)
            text->length = text->capacity - sizeof mark - 1;
        memcpy(text->bytes + text->length, mark, sizeof mark);
        text->length += sizeof mark;
        text->starved = false;
    }
    text->bytes[text->length++] = last;
}
