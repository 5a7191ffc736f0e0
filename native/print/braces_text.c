// Text in a {} field, which is measured in characters and columns where printf counts bytes.
#include "../base/braces_parse.h"
#include "../base/text.h"
#include "../base/utf8.h"
#include "braces.h"

#include <string.h>

enum { CHARACTER_INVALID = 0x110000 }; // added to a byte that is no UTF-8

// The size of the character at `at`.
static size_t character_at(const char *at, const char *end, uint32_t *code)
{
    const unsigned char *bytes = (const unsigned char *)at;
    size_t size = frec_decode_utf8(bytes, (size_t)(end - at), code);
    if (!size)
        *code = *bytes < 0x80 ? *bytes : CHARACTER_INVALID + *bytes;
    return size ? size : 1;
}

// The estimate of C++20, in [format.string.std].
static size_t character_columns(uint32_t code)
{
    static const uint32_t wide[][2] = {
        {0x1100, 0x115F},   {0x2329, 0x232A},   {0x2E80, 0x303E},   {0x3040, 0xA4CF},
        {0xAC00, 0xD7A3},   {0xF900, 0xFAFF},   {0xFE10, 0xFE19},   {0xFE30, 0xFE6F},
        {0xFF00, 0xFF60},   {0xFFE0, 0xFFE6},   {0x1F300, 0x1F64F}, {0x1F900, 0x1F9FF},
        {0x20000, 0x2FFFD}, {0x30000, 0x3FFFD},
    };
    for (size_t i = 0; i < sizeof wide / sizeof *wide && code >= wide[i][0]; i++)
        if (code <= wide[i][1])
            return 2;
    return 1;
}

// False if the character needs no escape between such quotes.
static bool character_escape(struct frec_text *text, uint32_t code, char quote)
{
    if (code == '\t' || code == '\n' || code == '\r') {
        frec_text_string(text, code == '\t' ? "\\t" : code == '\n' ? "\\n" : "\\r");
    } else if (code == '\\' || code == (uint32_t)quote) {
        frec_text_byte(text, '\\');
        frec_text_byte(text, (char)code);
    } else if (code < ' ' || (code >= 0x7F && code <= 0xA0) || code >= CHARACTER_INVALID) {
        frec_text_string(text, "\\x");
        frec_text_number(text, code & 0xFF, 16, 2);
    } else {
        return false;
    }
    return true;
}

static void character_quote(struct frec_text *text, struct frec_bytes string, char quote)
{
    const char *at = string.bytes, *end = at + string.size;
    frec_text_byte(text, quote);
    for (uint32_t code; at < end;) {
        size_t size = character_at(at, end, &code);
        if (!character_escape(text, code, quote))
            frec_text_add(text, at, size);
        at += size;
    }
    frec_text_byte(text, quote);
}

void frec_put_characters(struct frec_text *text, struct frec_bytes string, int precision,
                         char quote)
{
    size_t kept = text->length;
    if (quote)
        character_quote(text, string, quote);
    else
        frec_text_add(text, string.bytes, string.size);
    if (precision != FREC_ABSENT) {
        for (uint32_t code; kept < text->length && precision; precision--)
            kept += character_at(text->bytes + kept, text->bytes + text->length, &code);
        text->length = kept;
    }
    if (string.cut && precision)
        frec_text_string(text, "...");
}

static void character_fill(struct frec_text *text, size_t at,
                           const struct frec_replacement *replacement, size_t count)
{
    size_t size = replacement->fill_size;
    frec_text_insert(text, at, ' ', count * size);
    for (size_t i = 0; i < count && !text->starved; i++)
        memcpy(text->bytes + at + i * size, replacement->fill, size);
}

void frec_align(struct frec_text *text, size_t start, const struct frec_replacement *replacement,
                char usual_align)
{
    size_t columns = 0, width = (size_t)replacement->field.width;
    const char *at = text->bytes + start, *end = text->bytes + text->length;
    for (uint32_t code; at < end && columns < width; columns += character_columns(code))
        at += character_at(at, end, &code);
    if (columns >= width)
        return;
    int align = replacement->align ? replacement->align : usual_align;
    size_t missing = width - columns;
    size_t before = align == '>' ? missing : align == '^' ? missing / 2 : 0;
    character_fill(text, start, replacement, before);
    character_fill(text, text->length, replacement, missing - before);
}
