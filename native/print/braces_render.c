// Turns a {} format and its recorded arguments into text: what each letter makes of each type.
#include "../base/braces_parse.h"
#include "../base/text.h"
#include "../include/flightrec.h"
#include "../store/withheld.h"
#include "braces.h"
#include "printf.h"

#include <string.h>

enum { BRACES_MOST_ARGUMENTS = 12 };

// `type` is the letter that flightrec_arguments.hpp gives it. A duration also has a unit.
struct braces_value {
    uint64_t word;
    const char *unit;
    size_t unit_size;
    unsigned index;
    char type;
};

struct braces_values {
    struct braces_value each[BRACES_MOST_ARGUMENTS];
    unsigned count;
};

// False unless there is a type for each argument.
static bool braces_gather(struct braces_values *values, const struct frec_message *message)
{
    unsigned count = 0;
    for (const char *at = strchr(message->braces, '\0') + 1; *at; count++) {
        size_t size = strcspn(at, ",");
        if (!size || at[size] != ',' || count == message->count || count == BRACES_MOST_ARGUMENTS)
            return false;
        values->each[count] =
            (struct braces_value){message->words[count], at + 1, size - 1, count, *at};
        at += size + 1;
    }
    values->count = count;
    return count == message->count;
}

static bool braces_is_among(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

// A negative amount, for which std::format would throw, counts as absent.
static bool braces_take_amount(const struct braces_values *values, int argument, int *amount)
{
    if (argument == FREC_ABSENT)
        return true;
    if ((unsigned)argument >= values->count)
        return false;
    const struct braces_value *value = &values->each[argument];
    if (value->type == 'u' || (value->type == 'i' && (int64_t)value->word >= 0))
        *amount = value->word > FREC_MAX_NUMBER ? FREC_MAX_NUMBER : (int)value->word;
    return true;
}

static void braces_sign(struct frec_text *text, bool negative, unsigned flags)
{
    if (negative || (flags & (FREC_FLAG_PLUS | FREC_FLAG_SPACE)))
        frec_text_string(text, negative ? "-" : flags & FREC_FLAG_PLUS ? "+" : " ");
}

// The 0 flag puts zeros at `digits`, behind the sign and the prefix.
static void braces_zeros(struct frec_text *text, size_t start, size_t digits,
                         struct frec_field field)
{
    size_t length = text->length - start;
    if ((field.flags & FREC_FLAG_ZERO) && length < (size_t)field.width)
        frec_text_insert(text, digits, '0', (size_t)field.width - length);
}

static void braces_integer(struct frec_text *text, uint64_t word, bool is_signed, char letter,
                           struct frec_field field)
{
    size_t start = text->length;
    bool negative = is_signed && (int64_t)word < 0;
    if (!braces_is_among(letter, "bBoxX"))
        letter = 'u';
    braces_sign(text, negative, field.flags);
    if ((field.flags & FREC_FLAG_ALTERNATE) && letter != 'u')
        frec_text_add(text, (const char[]){'0', letter}, letter == 'o' ? word != 0 : 2);
    size_t digits = text->length;
    frec_put_integer(text, negative ? -word : word, false, letter,
                     (struct frec_field){.precision = FREC_ABSENT});
    braces_zeros(text, start, digits, field);
}

static void braces_address(struct frec_text *text, uint64_t word, char letter,
                           struct frec_field field)
{
    field.flags |= FREC_FLAG_ALTERNATE;
    braces_integer(text, word, false, letter == 'P' ? 'X' : 'x', field);
}

static void braces_real(struct frec_text *text, const struct braces_value *value, char letter,
                        struct frec_field field)
{
    bool finite = (value->word >> 52 & 0x7FF) != 0x7FF;
    bool plain = !braces_is_among(letter, "aAeEfFgG");
    bool has_precision = field.precision != FREC_ABSENT;
    if (plain && finite && !has_precision && !value->unit_size) {
        size_t start = text->length;
        braces_sign(text, value->word >> 63, field.flags);
        size_t digits = text->length;
        frec_put_shortest(text, value->word, value->type == 'f', field.flags & FREC_FLAG_ALTERNATE);
        braces_zeros(text, start, digits, field);
        return;
    }
    if (plain)
        letter = value->unit_size && has_precision ? 'f' : 'g';
    if (!(field.flags & FREC_FLAG_ZERO))
        field.width = 0;
    if (field.precision > FREC_MAX_FIELD)
        field.precision = FREC_MAX_FIELD;
    frec_put_real(text, value->word, letter, field);
}

// While the statement runs, a string is still where the program has it.
static void braces_uncopied(struct frec_text *text, const struct frec_message *message,
                            const struct braces_value *value, int precision, char quote)
{
    struct frec_bytes string = {0};
    if (message->trace && frec_may_be_string(message->kinds, value->index, false))
        string = frec_string_at(message->readable, (uintptr_t)value->word, false, FREC_ABSENT);
    if (string.bytes)
        frec_put_characters(text, string, precision, quote);
    else if (value->word)
        braces_address(text, value->word, 'p', (struct frec_field){0});
    else
        frec_text_string(text, "<NULL>");
}

static void braces_copy(struct frec_text *text, const struct frec_message *message,
                        const struct braces_value *value, int precision, char quote)
{
    struct frec_bytes copy = message->copies[value->index];
    if (!copy.bytes)
        frec_text_string(text, "<overwritten>");
    else if (frec_reads_withheld(copy.bytes, copy.size))
        frec_text_string(text, frec_withheld_text);
    else if (value->type == 'x')
        frec_put_blob(text, copy);
    else
        frec_put_characters(text, copy, precision, quote);
}

// Returns the side that such a value keeps to, unless the field says otherwise.
static char braces_show(struct frec_text *text, const struct frec_message *message,
                        const struct braces_value *value, char letter, struct frec_field field)
{
    char quote = *(letter != '?' ? "" : value->type == 'c' ? "'" : "\"");
    bool as_number = braces_is_among(letter, "bBdoxX");
    char byte = (char)value->word;
    if (message->copied >> value->index & 1) {
        braces_copy(text, message, value, field.precision, quote);
    } else if (braces_is_among(value->type, "sx")) {
        braces_uncopied(text, message, value, field.precision, quote);
    } else if (braces_is_among(value->type, "fd")) {
        braces_real(text, value, letter, field);
        return '>';
    } else if (value->type == 'p') {
        braces_address(text, value->word, letter, field);
        return '>';
    } else if (letter == 'c' || (value->type == 'c' && !as_number)) {
        frec_put_characters(text, (struct frec_bytes){&byte, 1, false}, FREC_ABSENT, quote);
    } else if (value->type == 'b' && !as_number) {
        frec_text_string(text, value->word ? "true" : "false");
    } else {
        braces_integer(text, value->word, value->type != 'u', letter, field);
        return '>';
    }
    return '<';
}

static bool braces_replace(struct frec_text *text, const struct frec_message *message,
                           const struct braces_values *values, struct frec_replacement *replacement)
{
    struct frec_field *field = &replacement->field;
    if ((unsigned)replacement->argument >= values->count ||
        !braces_take_amount(values, replacement->width_argument, &field->width) ||
        !braces_take_amount(values, replacement->precision_argument, &field->precision))
        return false;
    if (field->width > FREC_MAX_FIELD)
        field->width = FREC_MAX_FIELD;
    const struct braces_value *value = &values->each[replacement->argument];
    size_t start = text->length;
    char side = braces_show(text, message, value, replacement->letter, *field);
    if (value->unit_size) {
        frec_text_add(text, value->unit, value->unit_size);
        side = '<';
    }
    frec_align(text, start, replacement, side);
    return true;
}

bool frec_render_braces(struct frec_text *text, const struct frec_message *message)
{
    struct braces_values values;
    struct frec_replacement replacement;
    size_t start = text->length;
    int next_argument = 0;
    if (!braces_gather(&values, message))
        return false;
    for (const char *at = message->braces;;) {
        size_t literal = strcspn(at, "{}");
        frec_text_add(text, at, literal);
        at += literal;
        if (!*at)
            return true;
        if (at[1] == *at) {
            frec_text_byte(text, *at);
            at += 2;
        } else if (*at == '{' && frec_read_replacement(&next_argument, at, &replacement) &&
                   braces_replace(text, message, &values, &replacement)) {
            at = replacement.end;
        } else {
            text->length = start;
            return false;
        }
    }
}
