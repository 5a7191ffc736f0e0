// Turns a format and its recorded arguments into text: what each conversion makes of each kind.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/printf_parse.h"
#include "../base/text.h"
#include "../include/flightrec.h"
#include "../store/withheld.h"
#include "braces.h"
#include "printf.h"

#include <string.h>

enum {
    RENDER_CUSTOM_ROOM = 256, // at least what the original offers a callback
    RENDER_CUSTOM_SPELLING = 64,
};

struct render_value {
    uint64_t word;
    enum flightrec_kind kind;
};

static void render_label(struct frec_text *text, const char *label, struct frec_field field)
{
    size_t start = text->length;
    frec_text_string(text, label);
    frec_pad(text, start, field);
}

static bool render_star(const struct frec_message *message, int argument, int64_t *value)
{
    if ((unsigned)argument >= message->count || (message->copied >> argument & 1) ||
        (message->kinds >> (4 * argument) & 15) == FLIGHTREC_KIND_DOUBLE)
        return false;
    *value = (int32_t)message->words[argument];
    return true;
}

static int render_bounded(int64_t amount)
{
    return amount > FREC_MAX_NUMBER ? FREC_MAX_NUMBER : (int)amount;
}

// A * that has no number counts as absent.
static struct frec_field render_field(const struct frec_message *message,
                                      const struct frec_conversion *conversion)
{
    struct frec_field field = conversion->field;
    int64_t value;
    if (render_star(message, conversion->width_argument, &value)) {
        field.flags |= value < 0 ? FREC_FLAG_LEFT : 0;
        field.width = render_bounded(value < 0 ? -value : value);
    }
    if (render_star(message, conversion->precision_argument, &value) && value >= 0)
        field.precision = render_bounded(value);
    if (field.width > FREC_MAX_FIELD)
        field.width = FREC_MAX_FIELD;
    if (field.precision > FREC_MAX_FIELD && conversion->meaning != FREC_MEANS_STRING)
        field.precision = FREC_MAX_FIELD;
    return field;
}

static bool render_is_signed(enum flightrec_kind kind)
{
    return kind == FLIGHTREC_KIND_INT32 || kind == FLIGHTREC_KIND_INT64;
}

static bool render_is_address(enum flightrec_kind kind)
{
    return kind == FLIGHTREC_KIND_POINTER || kind == FLIGHTREC_KIND_WORD ||
           kind == FLIGHTREC_KIND_BLOB;
}

// An integer is converted; a word of unknown type holds the bits, as in the original.
static uint64_t render_real_bits(struct render_value value)
{
    if (value.kind == FLIGHTREC_KIND_WORD && !RECORDER_64BIT) {
        uint32_t bits = (uint32_t)value.word;
        float single;
        memcpy(&single, &bits, sizeof single);
        return flightrec_double_bits_(single);
    }
    if (value.kind == FLIGHTREC_KIND_WORD || value.kind == FLIGHTREC_KIND_DOUBLE)
        return value.word;
    return flightrec_double_bits_(render_is_signed(value.kind) ? (double)(int64_t)value.word
                                                               : (double)value.word);
}

static void render_signed(struct frec_text *text, int64_t number, struct frec_field field)
{
    frec_put_integer(text, number < 0 ? -(uint64_t)number : (uint64_t)number, number < 0, 'd',
                     field);
}

static void render_integer(struct frec_text *text, const struct frec_conversion *conversion,
                           struct render_value value, struct frec_field field)
{
    bool is_long = value.kind == FLIGHTREC_KIND_INT64 || value.kind == FLIGHTREC_KIND_UINT64 ||
                   (value.kind == FLIGHTREC_KIND_POINTER && RECORDER_64BIT);
    unsigned unused = is_long && conversion->bits == 32 ? 0 : 64 - conversion->bits;
    if (conversion->meaning == FREC_MEANS_UNSIGNED) {
        frec_put_integer(text, value.word << unused >> unused, false, conversion->letter, field);
        return;
    }
    if (value.kind == FLIGHTREC_KIND_WORD && value.word == (uintptr_t)value.word)
        value.word = (uint64_t)(intptr_t)value.word;
    render_signed(text, (int64_t)(value.word << unused) >> unused, field);
}

static void render_character(struct frec_text *text, uint64_t word, bool wide,
                             struct frec_field field)
{
    size_t start = text->length;
    if (wide)
        frec_put_wide_character(text, (uint32_t)word);
    else
        frec_text_byte(text, (char)word);
    frec_pad(text, start, field);
}

// Only the width and its side, for a value that does not fit its conversion.
static struct frec_field render_plain(struct frec_field field)
{
    return (struct frec_field){field.flags & FREC_FLAG_LEFT, field.width, FREC_ABSENT};
}

static void render_by_kind(struct frec_text *text, struct render_value value,
                           struct frec_field field)
{
    field = render_plain(field);
    if (value.kind == FLIGHTREC_KIND_DOUBLE)
        frec_put_real(text, value.word, 'g', (struct frec_field){field.flags, field.width, 15});
    else if (render_is_address(value.kind))
        frec_put_pointer(text, (uintptr_t)value.word, field);
    else if (render_is_signed(value.kind))
        render_signed(text, (int64_t)value.word, field);
    else
        frec_put_integer(text, value.word, false, 'u', field);
}

static void render_uncopied_string(struct frec_text *text, const struct frec_message *message,
                                   const struct frec_conversion *conversion,
                                   struct render_value value, struct frec_field field)
{
    uintptr_t address = (uintptr_t)value.word;
    if (!address && render_is_address(value.kind)) {
        render_label(text, "<NULL>", field);
        return;
    }
    bool pointer = value.kind == FLIGHTREC_KIND_POINTER || value.kind == FLIGHTREC_KIND_WORD;
    bool lasts = pointer && (field.flags & FREC_FLAG_PLUS);
    // The original's clients trace strings that they keep in a uintptr_t.
    bool fits =
        frec_may_be_string(message->kinds, (unsigned)conversion->argument, conversion->wide) ||
        (value.kind == FLIGHTREC_KIND_UINT64 && RECORDER_64BIT);
    struct frec_bytes string = {0};
    if (!conversion->odd_length && (lasts || (message->trace && fits)))
        string = frec_string_at(message->readable, address, conversion->wide, field.precision);
    if (string.bytes)
        frec_put_string(text, string, conversion->wide, field);
    else
        render_by_kind(text, value, field);
}

static void render_custom(struct frec_text *text, const struct frec_message *message,
                          const struct frec_conversion *conversion, uintptr_t word,
                          struct frec_field field)
{
    // Pairs with the exchange in recorder_configure_type: what the callback needs is set up.
    const recorder_type_fn *table = message->custom_conversions;
    recorder_type_fn convert =
        table ? FREC_LOAD(table[(unsigned char)conversion->letter], ACQUIRE) : NULL;
    char spelling[RENDER_CUSTOM_SPELLING] = {0};
    size_t spelling_size = (size_t)(conversion->end - conversion->start);
    if (!convert || spelling_size >= sizeof spelling) {
        frec_put_pointer(text, word, render_plain(field));
        return;
    }
    memcpy(spelling, conversion->start, spelling_size);
    intptr_t trace = message->trace | ((field.flags & FREC_FLAG_PLUS) != 0);

    // Like snprintf, it tells the size that it needs: a second call gets that much.
    size_t needed = RENDER_CUSTOM_ROOM;
    for (int call = 1; frec_text_has_room(text, needed + 1); call++) {
        char *buffer = text->bytes + text->length;
        size_t room = text->capacity - text->length;
        *buffer = '\0';
        needed = convert(trace, spelling, buffer, room, word);
        if (needed < room || needed > FREC_MAX_NUMBER || call == 2) {
            text->length += strnlen(buffer, needed < room ? needed : room - 1);
            if (needed >= room)
                frec_text_string(text, "...");
            return;
        }
    }
}

static void render_copy(struct frec_text *text, const struct frec_conversion *conversion,
                        enum flightrec_kind kind, struct frec_bytes copy, struct frec_field field)
{
    if (!copy.bytes) {
        render_label(text, "<overwritten>", field);
    } else if (frec_reads_withheld(copy.bytes, copy.size)) {
        render_label(text, frec_withheld_text, field);
    } else if (kind == FLIGHTREC_KIND_BLOB) {
        size_t start = text->length;
        frec_put_blob(text, copy);
        frec_pad(text, start, field);
    } else {
        bool string = conversion->meaning == FREC_MEANS_STRING;
        frec_put_string(text, copy, conversion->wide, string ? field : render_plain(field));
    }
}

// %x and its like show a real's bits, as in the original, whose clients ask for that.
static bool render_takes_real(const struct frec_conversion *conversion)
{
    return conversion->meaning == FREC_MEANS_REAL || conversion->meaning == FREC_MEANS_CUSTOM ||
           (conversion->meaning == FREC_MEANS_UNSIGNED && (conversion->letter | ' ') != 'u');
}

static void render_argument(struct frec_text *text, const struct frec_message *message,
                            const struct frec_conversion *conversion)
{
    struct frec_field field = render_field(message, conversion);
    unsigned index = (unsigned)conversion->argument;
    if (index >= message->count) {
        render_label(text, "<missing>", field);
        return;
    }
    struct render_value value = {message->words[index],
                                 (enum flightrec_kind)(message->kinds >> (4 * index) & 15)};
    if (message->copied >> index & 1) {
        render_copy(text, conversion, value.kind, message->copies[index], field);
        return;
    }
    bool fits = value.kind != FLIGHTREC_KIND_DOUBLE || render_takes_real(conversion);
    switch (fits ? conversion->meaning : FREC_MEANS_UNKNOWN) {
    case FREC_MEANS_SIGNED:
    case FREC_MEANS_UNSIGNED:
        render_integer(text, conversion, value, field);
        break;
    case FREC_MEANS_REAL:
        frec_put_real(text, render_real_bits(value), conversion->letter, field);
        break;
    case FREC_MEANS_CHARACTER:
        render_character(text, value.word, conversion->wide, field);
        break;
    case FREC_MEANS_STRING:
        render_uncopied_string(text, message, conversion, value, field);
        break;
    case FREC_MEANS_POINTER:
        frec_put_pointer(text, (uintptr_t)value.word, field);
        break;
    case FREC_MEANS_CUSTOM:
        render_custom(text, message, conversion, (uintptr_t)value.word, field);
        break;
    default:
        render_by_kind(text, value, field);
    }
}

void frec_render_conversion(struct frec_text *text, const struct frec_message *message,
                            const struct frec_conversion *conversion)
{
    if (conversion->meaning == FREC_MEANS_PERCENT)
        frec_text_byte(text, '%');
    else if (conversion->meaning == FREC_MEANS_ITSELF)
        frec_text_add(text, conversion->start, (size_t)(conversion->end - conversion->start));
    else if (conversion->meaning == FREC_MEANS_ERROR)
        frec_put_error(text, message->error, render_field(message, conversion));
    else if (conversion->meaning != FREC_MEANS_COUNT)
        render_argument(text, message, conversion);
}

void frec_render(struct frec_text *text, const struct frec_message *message)
{
    if (message->braces && frec_render_braces(text, message))
        return;
    struct frec_format_reader reader = {.custom_letters = message->custom_letters};
    struct frec_conversion conversion;
    for (const char *at = message->format; *at; at = conversion.end) {
        const char *percent = strchrnul(at, '%');
        frec_text_add(text, at, (size_t)(percent - at));
        if (!*percent)
            return;
        frec_read_conversion(&reader, percent, &conversion);
        frec_render_conversion(text, message, &conversion);
    }
}
