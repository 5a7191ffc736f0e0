// Cuts a trace specification into items. py/flightrec/control/tracing/spec.py does the same, and
// tests/native/control/test_specifications.py holds the two to one meaning.
#include <string.h>

#include "../store/levels.h"
#include "spec_internal.h"

#define SPEC_SEPARATORS ": \t\r\n"

bool frec_spec_is(struct frec_spec_text text, const char *word)
{
    if (strlen(word) != text.length)
        return false;
    for (size_t i = 0; i < text.length; i++) {
        char letter = text.start[i];
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != word[i])
            return false;
    }
    return true;
}

bool frec_spec_copy(struct frec_spec_text text, char *buffer, size_t size)
{
    if (text.length >= size)
        return false;
    memcpy(buffer, text.start, text.length);
    buffer[text.length] = '\0';
    return true;
}

static unsigned spec_digit(char character)
{
    if (character >= '0' && character <= '9')
        return (unsigned)(character - '0');
    unsigned letter = (unsigned)(character | 0x20) - 'a';
    return letter < 6 ? letter + 10 : UINT8_MAX;
}

// strtol with base 0, which POSIX does not allow in a signal handler. Returns where it stopped.
static const char *spec_read_number(const char *text, intptr_t *number)
{
    bool negative = *text == '-';
    const char *at = text + (negative || *text == '+');
    unsigned base = *at == '0' ? 8 : 10;
    if (*at == '0' && (at[1] | 0x20) == 'x' && spec_digit(at[2]) < 16) {
        base = 16;
        at += 2;
    }
    const char *digits = at;
    uintptr_t limit = (uintptr_t)INTPTR_MAX + negative;
    uintptr_t size = 0;
    for (unsigned digit; (digit = spec_digit(*at)) < base; at++)
        size = size > (limit - digit) / base ? limit : size * base + digit;
    *number = (intptr_t)(negative ? 0 - size : size);
    return at == digits ? text : at;
}

// `NAME>=LEVEL`, where no name means all. An unknown level leaves it an item with no number.
static void spec_read_level(struct frec_spec_item *item)
{
    static const char *const other_spellings[] = {[FLIGHTREC_LEVEL_WARNING] = "warn",
                                                  [FLIGHTREC_LEVEL_ERROR] = "err",
                                                  [FLIGHTREC_LEVEL_CRITICAL] = "fatal"};
    for (unsigned level = FLIGHTREC_LEVEL_TRACE; level <= FLIGHTREC_LEVEL_CRITICAL; level++) {
        if (!frec_spec_is(item->value, frec_level_name(level)) &&
            !(other_spellings[level] && frec_spec_is(item->value, other_spellings[level])))
            continue;
        item->word.length--;
        item->word = item->word.length ? item->word : (struct frec_spec_text){"all", 3};
        item->value = (struct frec_spec_text){NULL, 0};
        item->number = FREC_TRACE_FROM_LEVEL + (intptr_t)level;
        item->is_number = true;
        return;
    }
}

bool frec_spec_wants_level(const struct frec_spec_item *item)
{
    return !item->is_command && !item->is_number && item->word.length &&
           item->word.start[item->word.length - 1] == '>';
}

bool frec_spec_next_item(const char **text, struct frec_spec_item *item)
{
    const char *at = *text + strspn(*text, SPEC_SEPARATORS);
    if (!*at)
        return false;
    const char *end = at + strcspn(at, SPEC_SEPARATORS);
    *text = end;

    *item = (struct frec_spec_item){.number = 1, .is_number = true};
    if (*at == '-') {
        item->number = 0;
        at++;
    }
    if (*at == '/') {
        item->number = -1;
        at++;
    }
    if (*at == '@') {
        item->is_command = true;
        at++;
    }
    item->word = (struct frec_spec_text){at, strcspn(at, "=" SPEC_SEPARATORS)};
    at += item->word.length;
    if (at == end)
        return true;

    at++;
    item->value = (struct frec_spec_text){at, (size_t)(end - at)};
    item->is_number = *at == '-' || spec_digit(at[*at == '+']) < 10;
    if (item->is_number)
        item->has_rubbish = spec_read_number(at, &item->number) != end;
    else if (frec_spec_wants_level(item))
        spec_read_level(item);
    return true;
}
