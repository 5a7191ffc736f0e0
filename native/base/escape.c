// Keeps recorded text on one line and harmless to a terminal, as escaping.py does.
#include "text.h"
#include "utf8.h"

#include <string.h>

static bool escape_is_plain(unsigned char byte)
{
    return byte >= ' ' && byte <= '~';
}

static size_t escape_plain_length(const char *bytes, size_t size)
{
    const uint64_t ones = UINT64_MAX / 255;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if ((word | (word + ones) | (word - ones * ' ')) & (ones * 0x80))
            break;
    }
    while (at < size && escape_is_plain((unsigned char)bytes[at]))
        at++;
    return at;
}

// C1 controls, line separators, and marks that reorder text.
static bool escape_is_wide_control(uint32_t code)
{
    return code <= 0x9F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

static void escape_byte(struct frec_text *text, unsigned char byte, bool keep_layout)
{
    if (escape_is_plain(byte) || (keep_layout && (byte == '\n' || byte == '\t'))) {
        frec_text_byte(text, (char)byte);
    } else if (byte == '\n' || byte == '\r' || byte == '\t') {
        frec_text_string(text, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t");
    } else {
        frec_text_string(text, "\\x");
        frec_text_number(text, byte, 16, 2);
    }
}

void frec_text_escape(struct frec_text *text, size_t start, bool keep_layout)
{
    start += escape_plain_length(text->bytes + start, text->length - start);
    size_t end = text->length;
    if (start == end)
        return;

    // The escaped text is built behind the raw one, and then takes its place.
    for (size_t at = start; at < end && frec_text_has_room(text, sizeof "\\u0000");) {
        const unsigned char *raw = (const unsigned char *)text->bytes + at;
        uint32_t code = 0;
        size_t length = frec_decode_utf8(raw, end - at, &code);
        if (!length) {
            escape_byte(text, *raw, keep_layout);
        } else if (escape_is_wide_control(code)) {
            frec_text_string(text, "\\u");
            frec_text_number(text, code, 16, 4);
        } else {
            frec_text_add(text, raw, length);
        }
        at += length ? length : 1;
    }
    memmove(text->bytes + start, text->bytes + end, text->length - end);
    text->length -= end - start;
}
