// Text of any length, built without malloc: it starts in the caller's array and moves to a mapping
// of its own when that is full. Async-signal-safe, but errno may change.
#ifndef FLIGHTREC_TEXT_H
#define FLIGHTREC_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#pragma GCC visibility push(hidden)

struct frec_text {
    char *bytes;
    size_t length;
    size_t capacity;
    bool mapped;
    bool fixed;   // it never leaves the array, and so makes no system call
    bool starved; // memory ran out, and whatever was added since is dropped
};

#define FREC_TEXT_IN(array) ((struct frec_text){.bytes = (array), .capacity = sizeof(array)})

bool frec_text_grow(struct frec_text *text, size_t more);
void frec_text_release(struct frec_text *text);
// Puts `count` times `byte` before position `at`.
void frec_text_insert(struct frec_text *text, size_t at, char byte, size_t count);
// At least `least` digits, with zeros in front. `base` is 2, 8, 10 or 16.
void frec_text_number(struct frec_text *text, uint64_t number, unsigned base, size_t least);
// Adds a last byte whatever happens, and marks a text that was starved as cut.
void frec_text_end(struct frec_text *text, char last);
// escape.c: rewrites the text from `start` on, as escaping.py does.
// `keep_layout` leaves tabs and newlines alone.
void frec_text_escape(struct frec_text *text, size_t start, bool keep_layout);

static inline bool frec_text_has_room(struct frec_text *text, size_t more)
{
    return (text->capacity - text->length >= more && !text->starved) || frec_text_grow(text, more);
}

static inline void frec_text_add(struct frec_text *text, const void *bytes, size_t size)
{
    if (!frec_text_has_room(text, size))
        return;
    memcpy(text->bytes + text->length, bytes, size);
    text->length += size;
}

static inline void frec_text_byte(struct frec_text *text, char byte)
{
    if (frec_text_has_room(text, 1))
        text->bytes[text->length++] = byte;
}

static inline void frec_text_string(struct frec_text *text, const char *string)
{
    frec_text_add(text, string, strlen(string));
}

static inline void frec_text_repeat(struct frec_text *text, char byte, size_t count)
{
    if (count)
        frec_text_insert(text, text->length, byte, count);
}

#pragma GCC visibility pop

#endif
