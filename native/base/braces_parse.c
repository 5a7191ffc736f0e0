// Reads one field: {[N][:[[fill]align][sign][#][0][width][.precision][L][letter]]}.
#include "braces_parse.h"
#include "printf_parse.h"
#include "utf8.h"

#include <string.h>

// Steps over one of `choices` and returns it; else 0.
static char braces_accept(const char **at, const char *choices)
{
    if (!**at || !strchr(choices, **at))
        return 0;
    return *(*at)++;
}

static int braces_number(const char **at)
{
    int number = FREC_ABSENT;
    for (; **at >= '0' && **at <= '9'; ++*at) {
        number = (number == FREC_ABSENT ? 0 : number * 10) + (**at - '0');
        if (number > FREC_MAX_NUMBER)
            number = FREC_MAX_NUMBER;
    }
    return number;
}

static int braces_argument(const char **at, int *next_argument)
{
    int position = braces_number(at);
    return position == FREC_ABSENT ? (*next_argument)++ : position;
}

// A number, or an argument in braces, or nothing. False if such braces do not close.
static bool braces_amount(const char **at, int *next_argument, int *amount, int *argument)
{
    if (!braces_accept(at, "{")) {
        *amount = braces_number(at);
        return true;
    }
    *argument = braces_argument(at, next_argument);
    return braces_accept(at, "}");
}

static void braces_alignment(const char **at, struct frec_replacement *found)
{
    uint32_t code;
    size_t size = frec_decode_utf8((const unsigned char *)*at, strnlen(*at, 4), &code);
    const char *after = *at + (size ? size : 1);
    if (**at && **at != '{' && **at != '}' && *after && strchr("<^>", *after)) {
        found->fill = *at;
        found->fill_size = (size_t)(after - *at);
        *at = after;
    }
    found->align = braces_accept(at, "<^>");
}

static bool braces_layout(const char **at, int *next_argument, struct frec_replacement *found)
{
    struct frec_field *field = &found->field;
    braces_alignment(at, found);
    char sign = braces_accept(at, "+- ");
    field->flags = sign == '+' ? FREC_FLAG_PLUS : sign == ' ' ? FREC_FLAG_SPACE : 0;
    if (braces_accept(at, "#"))
        field->flags |= FREC_FLAG_ALTERNATE;
    if (braces_accept(at, "0") && !found->align)
        field->flags |= FREC_FLAG_ZERO;
    if (!braces_amount(at, next_argument, &field->width, &found->width_argument))
        return false;
    if (field->width == FREC_ABSENT)
        field->width = 0;
    if (braces_accept(at, ".") &&
        !braces_amount(at, next_argument, &field->precision, &found->precision_argument))
        return false;
    braces_accept(at, "L"); // means nothing in the C locale
    found->letter = braces_accept(at, "aAbBcdeEfFgGopPsxX?");
    return true;
}

bool frec_read_replacement(int *next_argument, const char *open, struct frec_replacement *found)
{
    const char *at = open + 1;
    *found = (struct frec_replacement){.width_argument = FREC_ABSENT,
                                       .precision_argument = FREC_ABSENT,
                                       .field.precision = FREC_ABSENT,
                                       .fill = " ",
                                       .fill_size = 1};
    found->argument = braces_argument(&at, next_argument);
    if (braces_accept(&at, ":") && !braces_layout(&at, next_argument, found))
        return false;
    found->end = at + 1;
    return *at == '}';
}
